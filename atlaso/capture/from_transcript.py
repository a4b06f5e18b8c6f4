"""Finding in a host's transcript the prompts and replies that no hook reported."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from atlaso import hosts
from atlaso.capture import paused_turns, rewinds, roots, work
from atlaso.errors import BadInput, StorageError
from atlaso.hosts.base import transcripts
from atlaso.hosts.base.actions import named_in_plan, touched, touched_in
from atlaso.hosts.base.events import PastTurn, ToolCall
from atlaso.hosts.base.helper_chats import is_helpers_prompt
from atlaso.hosts.base.payload import at, text
from atlaso.records import digest
from atlaso.scrubbing.cleaning import MAX_TURN_TEXT, clean
from atlaso.scrubbing.echoes import Echoes
from atlaso.store import Store, pauses
from atlaso.store.database import Busy
from atlaso.store.pauses import PauseReach
from atlaso.store.sessions import Session
from atlaso.store.turns import Turn, text_digest, turn_key

TAIL_BYTES = 2 << 20
_FURTHER_BYTES = 14 << 20
_MOST_MARKS = 20  # the latest rewinds, which are looked up among those already seen
_NEVER_SAID_TWICE = 200  # characters of a reply
_STILL_RUNNING = 30  # a turn that is due later than this has had no stop yet


class PausedPast:
    """Tells which turns of a transcript touched a project that is paused now."""

    def __init__(self, reach: PauseReach, tool: str, path: str, start: int = 0, since: float = 0) -> None:
        """Subagents' work before the byte offset `start`, or in a file last written before `since`, is skipped."""
        self.reach, self._host, self._path, self._start, self._since = reach, hosts.load(tool), path, start, since

    def holds(self, turn: PastTurn, folder: str) -> bool:
        """`folder` stands in where the transcript does not say where the turn took place."""
        if not self.reach:
            return False
        files = (*touched_in(turn, folder).all, *named_in_plan(turn.plan, turn.workspace or folder))
        if self.reach.cover_any([turn.workspace or "", *turn.other_folders, *files]):
            return True
        return not self._by_subagents.isdisjoint((turn.turn, turn.at))

    @cached_property
    def _by_subagents(self) -> set[str | float]:
        """Gives the turns whose subagents touched one: by id, and by the time that they began."""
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
    """Gives each turn, scrubbed, with the key that its hooks would have given it.

    It leaves out a fork's copies, the turns of the session writer or another program's helper, and those that a
    pause kept out, though they count among the times that their prompt was said.
    """
    times_said: Counter[tuple[str, str]] = Counter()
    for turn in past:
        prompt = clean(turn.prompt, MAX_TURN_TEXT, patterns)
        echoes.learn(turn.prompt, prompt, patterns)
        said = text_digest(prompt)
        key = turn_key(prompt, turn.turn, times_said[turn.session, said])
        times_said[turn.session, said] += 1
        mark = _kept_by_a_fork(turn)  # a turn belongs to the first session in which this device saw it
        if mark and not store.turns.claim(digest(tool, mark, said), turn.session):
            continue
        if is_helpers_prompt(turn.prompt):
            continue
        if turn.is_the_writers or store.turns.is_the_writers(tool, turn.session, key):
            continue
        scrubbed = turn._replace(prompt=prompt, reply=clean(turn.reply, MAX_TURN_TEXT, patterns))
        if not paused_turns.was_paused(store, tool, key, scrubbed):
            yield key, scrubbed


def _kept_by_a_fork(turn: PastTurn) -> object:
    """Gives what a turn and a fork's copy of it have in common beside their prompt, or None."""
    if turn.turn:
        return turn.turn
    if turn.at:
        return turn.at, turn.workspace
    return (text_digest(turn.reply), turn.workspace) if len(turn.reply) > _NEVER_SAID_TWICE else None


def learning(turns: Iterable[PastTurn], echoes: Echoes, patterns: Sequence[str]) -> Iterator[PastTurn]:
    """Passes each turn on once the secrets that its tools showed are known. The agent saw even an unstored turn."""
    for turn in turns:
        echoes.learn_from_tools(turn.shown, patterns)
        yield turn


def catch_up(store: Store, session: Session) -> None:
    """Stores what the end of the chat's transcript has and its hooks did not report."""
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
        tail = _Tail(store, session, path, reach)
        tail.withdraw_rewound()
    except (OSError, BadInput):
        return
    tail.withhold_paused()
    tail.store_missing()


class _Tail:
    def __init__(self, store: Store, session: Session, path: str, reach: PauseReach) -> None:
        self._store, self._session, self._path, self._host = store, session, path, hosts.load(session.tool)
        self._start = max(0, os.path.getsize(path) - TAIL_BYTES)
        self._past = list(self._host.read_transcript(path, self._start, session.id))
        self._paused_at = pauses.changed_at(store.folder)
        self._paused = PausedPast(reach, session.tool, path, self._start, self._paused_at)
        settings = session.settings
        self._folder = settings.window[0].root if settings.window else settings.root  # where relative paths start

    def withdraw_rewound(self) -> None:
        """After each new rewind the whole transcript is streamed once, since the turns may lie before its tail."""
        store, session = self._store, self._session
        past: Iterable[PastTurn] = self._past
        if not self._host.DELETES_REWOUND_TURNS:
            # If the last turn fills the tail, a rewind would be just before it.
            start = self._start if len(self._past) > 1 else max(0, self._start - _FURTHER_BYTES)
            marks = [f"rewind:{mark}" for mark in self._host.rewinds(self._path, start).marks[-_MOST_MARKS:]]
            if not store.sessions.first_time(session, marks):
                return
            past = self._host.read_transcript(self._path)
        tallies: dict[str, rewinds.Tally] = defaultdict(rewinds.Tally)  # a chat may take back turns of its original
        for key, turn in self._keyed(past):
            tallies[turn.session].add(key, turn)
        for chat, tally in tallies.items():
            known = store.sessions.find(session.account, session.tool, chat) or session
            rewinds.withdraw(store, session.account, known.origin, tally)

    def withhold_paused(self) -> None:
        """Some hosts show a tool call only in the transcript. A turn that was stored before the pause stays."""
        store, session = self._store, self._session
        if not any(self._paused.holds(turn, self._folder) for turn in self._past):
            return
        for key, turn in self._keyed(self._past):
            if not self._paused.holds(turn, self._folder):
                continue
            with store.db.transaction():
                known = rewinds.stored_turn(store, session, key, turn.turn)
                if not known:
                    paused_turns.keep_out(store, session, key, turn.turn, text_digest(turn.prompt))
                elif known.due or known.at >= self._paused_at:
                    paused_turns.withhold(store, session, known)

    def store_missing(self) -> None:
        store, session = self._store, self._session
        # A message typed within a turn may have that turn's id, which then names only the first.
        firsts = {turn.turn: turn.prompt for turn in reversed(self._past)}
        unsure = [
            turn
            for turn in self._past
            if turn.prompt != firsts[turn.turn] or not _is_whole(store.turns.find(session, "host_id", turn.turn))
        ]
        found = list(self._keyed(unsure))
        self._learn_secrets(unsure)
        for place, (key, turn) in enumerate(found, 1):
            if turn.rewound or store.sessions.is_off_the_record(session.tool, turn.session):
                continue
            if self._paused.holds(turn, self._folder):
                continue
            host_id = turn.turn if turn.turn and self._cleaned(firsts[turn.turn]) == turn.prompt else None
            is_last = place == len(found) and unsure[-1] is self._past[-1]
            with store.db.transaction():
                self._merge(rewinds.stored_turn(store, session, key, host_id), key, turn, is_last)

    def _learn_secrets(self, past: Sequence[PastTurn]) -> None:
        """Skips the turns whose reply is stored, since the same tail is read again after every turn."""
        echoes, patterns = self._session.echoes, self._session.settings.patterns
        new = [turn for turn in past if not (turn.reply and self._with_reply(self._cleaned(turn.reply)))]
        if any(turn.reply for turn in new):
            echoes.learn_from_tools(transcripts.shown_to_subagents(self._path, self._start, new[0].at or 0), patterns)
        echoes.learn_from_tools((shown for turn in new for shown in turn.shown), patterns)
        self._store.sessions.save_echoes(self._session)

    def _merge(self, turn: Turn | None, key: str, past: PastTurn, is_last: bool) -> None:
        turns, session = self._store.turns, self._session
        if _is_whole(turn):
            return
        scripted = None if session.settings.attended_is_set else past.scripted
        if turn and scripted:  # some hosts show it only here
            turns.set_scripted(turn)
        if turn and is_last and (turn.due or 0) > time.time() + _STILL_RUNNING and not turn.reply_source:
            return  # what the transcript holds so far is not its reply
        answered = self._with_reply(past.reply) if past.reply else None
        if not turn and answered and answered.prompt_digest == text_digest(""):
            turn = answered
        turn = turn or self._add(key, past, scripted)
        if past.prompt and turn.prompt_digest == text_digest(""):
            turns.set_prompt(session, turn, past.prompt, key)
        is_stored = answered and answered.pk != turn.pk and past.turn and answered.host_id == past.turn
        if past.reply and turn.reply_source != "hook" and not is_stored:
            turns.set_reply(session, turn, past.reply, "transcript")
        elif not is_last or is_stored:
            turns.set_due(turn, time.time())

    def _add(self, key: str, past: PastTurn, scripted: bool | None) -> Turn:
        turns, session = self._store.turns, self._session
        settings = roots.of_whole(session.settings)
        if settings.window:
            files = touched_in(past, self._folder)
            settings = roots.after_work(settings, files.edited, files.read)
        if scripted is not None:
            settings = settings._replace(scripted=scripted)
        shares_id = turns.find(session, "host_id", past.turn)
        host_id = None if shares_id else past.turn
        turn = turns.add(session._replace(settings=settings), key, host_id, past.prompt, past.at)
        if not shares_id and (past.actions or past.todos or past.plan):
            turns.set_work(turn, work.of_past(past, turns.last_work(session), settings, session.echoes), time.time())
        if settings.window and settings.root:
            self._store.sessions.refile(session, settings)
        return turn

    def _keyed(self, past: Iterable[PastTurn]) -> Iterator[tuple[str, PastTurn]]:
        session = self._session
        return keyed(self._store, session.tool, past, session.settings.patterns, session.echoes)

    def _cleaned(self, said: str) -> str:
        return clean(said, MAX_TURN_TEXT, self._session.settings.patterns)

    def _with_reply(self, reply: str) -> Turn | None:
        return self._store.turns.find(self._session, "reply_digest", text_digest(reply))


def _is_whole(turn: Turn | None) -> bool:
    return bool(turn and turn.reply_source == "hook" and turn.prompt_digest != text_digest(""))
