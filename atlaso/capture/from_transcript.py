"""Finding in a host's transcript the prompts and replies that no hook reported."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from atlaso import hosts
from atlaso.capture import paused_turns, roots, work
from atlaso.errors import BadInput, StorageError
from atlaso.hosts.base import transcripts
from atlaso.hosts.base.actions import touched, touched_in
from atlaso.hosts.base.events import PastTurn, ToolCall
from atlaso.hosts.base.payload import at, text
from atlaso.hosts.base.transcripts import shown_to_subagents
from atlaso.records import digest
from atlaso.scrubbing.cleaning import MAX_TURN_TEXT, clean
from atlaso.scrubbing.echoes import Echoes
from atlaso.store import Store, pauses
from atlaso.store.database import Busy
from atlaso.store.pauses import PauseReach
from atlaso.store.sessions import Session
from atlaso.store.turns import Turn, text_digest, turn_key

_TAIL_BYTES = 2 << 20
_FURTHER_BYTES = 14 << 20
_MOST_MARKS = 20  # the latest rewinds, which are looked up among those already seen
_NEVER_SAID_TWICE = 200  # characters of a reply
_STILL_RUNNING = 30  # a turn that is due later than this has had no stop yet


class PausedPast:
    def __init__(self, reach: PauseReach, tool: str, path: str, start: int = 0, since: float = 0) -> None:
        """Subagents' work before the byte offset `start`, or in a file last written before `since`, is skipped."""
        self.reach, self._host, self._path, self._start, self._since = reach, hosts.load(tool), path, start, since

    def holds(self, turn: PastTurn, folder: str) -> bool:
        """`folder` stands in where the transcript does not say where the turn took place."""
        if not self.reach:
            return False
        if self.reach.cover_any([turn.workspace or "", *touched_in(turn, folder).all]):
            return True
        return not self._by_subagents.isdisjoint((turn.turn, turn.at))

    @cached_property
    def _by_subagents(self) -> set[str | float]:
        """The turns whose subagents touched one: by id, and by the time that they began."""
        calls = list(self._subagents_calls())
        found: set[str | float] = {turn_id for turn_id, _ in calls if turn_id}
        if moments := [moment for turn_id, moment in calls if moment and not turn_id]:
            # What the user says within a turn has a slash in its id, and does not end that turn.
            turns = self._host.read_transcript(self._path)
            starts = [turn.at for turn in turns if turn.at and "/" not in (turn.turn or "")]
            found |= {max((start for start in starts if start <= moment), default=0) for moment in moments}
        return found

    def _subagents_calls(self) -> Iterator[tuple[str, float | None]]:
        for row in transcripts.subagent_rows(self._path, self._start, self._since):
            for call in transcripts.blocks(at(row, "message", "content"), None):
                if isinstance(call, transcripts.Called):
                    work = self._host.work(ToolCall(call.name, call.given))
                    if self.reach.cover_any(touched(work.actions, work.reads, "", text(row, "cwd")).all):
                        yield text(row, "promptId"), transcripts.seconds(row.get("timestamp"))


def keyed(
    store: Store, tool: str, past: Iterable[PastTurn], patterns: Sequence[str], echoes: Echoes
) -> Iterator[tuple[str, PastTurn]]:
    """Each turn, scrubbed, with the key that its hooks would have given it. Those copied by a fork are left out.

    So are the session writer's own and those that a pause kept out, though they count among the times that their
    prompt was said.
    """
    times_said: Counter[tuple[str, str]] = Counter()
    for turn in past:
        prompt = clean(turn.prompt, MAX_TURN_TEXT, patterns)
        echoes.learn(turn.prompt, prompt, patterns)
        said = text_digest(prompt)
        key = turn_key(prompt, turn.turn, times_said[turn.session, said])
        times_said[turn.session, said] += 1
        moment = turn.at or (len(turn.reply) > _NEVER_SAID_TWICE and text_digest(turn.reply))
        kept_by_a_fork = turn.turn or (moment and (moment, turn.workspace))
        is_own = not kept_by_a_fork or store.turns.claim(digest(tool, kept_by_a_fork, said), turn.session)
        if is_own and not (turn.is_the_writers or store.turns.is_the_writers(tool, turn.session, key)):
            scrubbed = turn._replace(prompt=prompt, reply=clean(turn.reply, MAX_TURN_TEXT, patterns))
            if not paused_turns.was_paused(store, tool, key, scrubbed):
                yield key, scrubbed


def catch_up(store: Store, session: Session) -> None:
    path = session.transcript
    if not path or not os.path.isfile(path) or store.sessions.is_off_the_record(session.tool, session.id):
        return
    try:
        reach = store.projects.paused()
    except Busy:
        raise
    except StorageError:  # nothing is captured while the pauses cannot be read
        return
    try:
        start = max(0, os.path.getsize(path) - _TAIL_BYTES)
        past = list(hosts.load(session.tool).read_transcript(path, start, session.id))
        _withdraw_rewound(store, session, path, start, past)
    except (OSError, BadInput):
        return
    paused = PausedPast(reach, session.tool, path, start, pauses.changed_at(store.folder))
    _withhold_paused(store, session, past, paused)
    # A message typed within a turn may have that turn's id, which then names only the first.
    firsts = {turn.turn: turn.prompt for turn in reversed(past)}
    unsure = [
        t for t in past if t.prompt != firsts[t.turn] or not _is_whole(store.turns.find(session, "host_id", t.turn))
    ]
    found = list(keyed(store, session.tool, unsure, session.settings.patterns, session.echoes))
    learn_from_tail(store, session, path, start, unsure)
    store.sessions.save_echoes(session)
    for place, (key, turn) in enumerate(found, 1):
        is_first = (
            clean(firsts[turn.turn], MAX_TURN_TEXT, session.settings.patterns) == turn.prompt if turn.turn else False
        )
        if turn.rewound or store.sessions.is_off_the_record(session.tool, turn.session):
            continue
        if paused.holds(turn, _folder(session)):
            continue
        with store.db.transaction():
            known = store.turns.find(session, "key", key) or store.turns.find(
                session, "host_id", turn.turn if is_first else None
            )
            _merge(store, session, known, key, turn, is_last=place == len(found) and unsure[-1] is past[-1])


def _folder(session: Session) -> str:
    """Gives the folder in which the chat's relative paths start."""
    return session.settings.window[0].root if session.settings.window else session.settings.root


def _withhold_paused(store: Store, session: Session, past: list[PastTurn], paused: PausedPast) -> None:
    """Some hosts show a tool call only in the transcript. A turn that was stored before the pause stays."""
    if not any(paused.holds(turn, _folder(session)) for turn in past):
        return
    for key, turn in keyed(store, session.tool, past, session.settings.patterns, session.echoes):
        if not paused.holds(turn, _folder(session)):
            continue
        with store.db.transaction():
            known = store.turns.find(session, "key", key) or store.turns.find(session, "host_id", turn.turn)
            if not known:
                paused_turns.keep_out(store, session, key, turn.turn, text_digest(turn.prompt))
            elif known.due or known.at >= pauses.changed_at(store.folder):
                paused_turns.withhold(store, session, known)


def _withdraw_rewound(store: Store, session: Session, path: str, start: int, tail: list[PastTurn]) -> None:
    """After each new rewind the whole transcript is streamed once, since the turns may lie before its tail."""
    host = hosts.load(session.tool)
    past: Iterable[PastTurn] = tail
    if not host.DELETES_REWOUND_TURNS:
        if len(tail) < 2:  # the last turn fills the tail, and a rewind would be just before it
            start = max(0, start - _FURTHER_BYTES)
        marks = [f"rewind:{mark}" for mark in host.rewinds(path, start).marks[-_MOST_MARKS:]]
        if not store.sessions.first_time(session, marks):
            return
        past = host.read_transcript(path)
    from atlaso.capture import rewinds  # most chats have none

    tallies: dict[str, rewinds.Tally] = defaultdict(rewinds.Tally)  # a chat may take back turns of the one it follows
    for key, turn in keyed(store, session.tool, past, session.settings.patterns, session.echoes):
        tallies[turn.session].add(key, turn)
    for chat, tally in tallies.items():
        known = store.sessions.find(session.account, session.tool, chat) or session
        rewinds.withdraw(store, session.account, known.origin, tally)


def _is_whole(turn: Turn | None) -> bool:
    return bool(turn and turn.reply_source == "hook" and turn.prompt_digest != text_digest(""))


def _merge(store: Store, session: Session, turn: Turn | None, key: str, past: PastTurn, *, is_last: bool) -> None:
    turns = store.turns
    if _is_whole(turn):
        return
    scripted = None if session.settings.attended_is_set else past.scripted
    if turn and scripted:  # some hosts show it only here
        turns.set_scripted(turn)
    if turn and is_last and (turn.due or 0) > time.time() + _STILL_RUNNING and not turn.reply_source:
        return  # what the transcript holds so far is not its reply
    answered = turns.find(session, "reply_digest", text_digest(past.reply)) if past.reply else None
    if not turn and answered and answered.prompt_digest == text_digest(""):
        turn = answered
    if not turn:
        shares_id = turns.find(session, "host_id", past.turn)
        settings = roots.of_whole(session.settings)
        if settings.window:
            files = touched_in(past, _folder(session))
            settings = roots.after_work(settings, files.edited, files.read)
        settings = settings if scripted is None else settings._replace(scripted=scripted)
        turn = turns.add(
            session._replace(settings=settings), key, None if shares_id else past.turn, past.prompt, past.at
        )
        if not shares_id and (past.actions or past.todos or past.plan):
            done = work.of_past(past, turns.last_work(session), settings, session.echoes)
            turns.set_work(turn, done, time.time())
        if settings.window and settings.root:
            store.sessions.refile(session, settings)
    if past.prompt and turn.prompt_digest == text_digest(""):
        turns.set_prompt(session, turn, past.prompt, key)
    is_stored = answered and answered.pk != turn.pk and past.turn and answered.host_id == past.turn
    if past.reply and turn.reply_source != "hook" and not is_stored:
        turns.set_reply(session, turn, past.reply, "transcript")
    elif not is_last or is_stored:
        turns.set_due(turn, time.time())


def learning(turns: Iterable[PastTurn], echoes: Echoes, patterns: Sequence[str]) -> Iterator[PastTurn]:
    """Passes each turn on once its secrets are known. A turn that is never stored is still before the agent."""
    for turn in turns:
        echoes.learn_from_tools(turn.shown, patterns)
        yield turn


def learn_from_tail(store: Store, session: Session, path: str, start: int, past: Sequence[PastTurn]) -> None:
    """Skips the turns whose reply is stored, since the same tail is read again after every turn."""
    patterns = session.settings.patterns

    def is_stored(reply: str) -> bool:
        return bool(store.turns.find(session, "reply_digest", text_digest(clean(reply, MAX_TURN_TEXT, patterns))))

    new = [turn for turn in past if not (turn.reply and is_stored(turn.reply))]
    if any(turn.reply for turn in new):
        session.echoes.learn_from_tools(shown_to_subagents(path, start, since=new[0].at or 0), patterns)
    session.echoes.learn_from_tools(chain.from_iterable(turn.shown for turn in new), patterns)
