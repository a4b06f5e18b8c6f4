"""The notes that go before the model: a briefing, and what bears on a prompt, a file, an error or a subagent."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple, Protocol

from atlaso.capture.handoff import latest
from atlaso.errors import StorageError
from atlaso.hosts.base.events import Event
from atlaso.language import requests
from atlaso.recall import briefing, handoff, render, threads
from atlaso.recall.eligibility import withheld
from atlaso.records import MAX_QUERY, HeldBack, Record, digest, timestamp
from atlaso.scrubbing.cleaning import clean, scrubbed
from atlaso.scrubbing.scrubber import scrub_to
from atlaso.settings import Settings
from atlaso.store import Store, local_copy, revocations
from atlaso.store.account import Account
from atlaso.store.journal import Given, Injection
from atlaso.store.local_recall import LocalRecall
from atlaso.store.sessions import BRIEFING, Session

_AFTER_A_TOOL = "(the agent used a tool)"


class Question(NamedTuple):
    account: Account
    settings: Settings
    session: Session
    prompt: str | None  # None asks for the briefing
    exclude: list[str]


class Answer(NamedTuple):
    records: list[Record]
    held_back: Sequence[HeldBack] = ()
    from_brain: bool = False


class Brain(Protocol):
    def __call__(self, question: Question, /) -> Answer | None:
        """None if the brain cannot answer in time. Raises `ToolRevoked` if that is its verdict."""

    def has_been_tried(self, account: Account, seconds: float, /) -> bool:
        """Says whether the local copy is current, or the brain was found to be away. It may wait so long to learn."""


class _CopyIsStale(Exception):
    """The tool may have been revoked, or the user removed from a team, since the brain was last tried."""


class Injector:
    """For one hook call. `given` is what its context holds."""

    def __init__(
        self, store: Store, account: Account, settings: Settings, brain: Brain | None, is_heard: Callable[[], bool]
    ) -> None:
        self._store, self._account, self._settings, self._brain = store, account, settings, brain
        self._is_heard = is_heard
        self._waits_until = time.monotonic() + settings.recall_timeout_ms / 1000
        self._may_use_copy = account.embedded or not account.signed_in
        self.given: list[Record] = []

    def context(self, session: Session, event: Event) -> str:
        try:
            return self._context(session, event)
        except _CopyIsStale:  # a briefing then comes with the next event
            return ""

    def _context(self, session: Session, event: Event) -> str:
        given = [] if event.agent else self._store.sessions.given(session)
        if event.kind == "start":
            return self._brief(session, event, given)
        if event.kind == "subagent":
            return self._give(session, event, self._for_subagent(session, event.task), "(a subagent started)")
        if event.kind == "prompt" and event.prompt:
            return self._with_prompt(session, event, given)
        return self._after_action(session, event, given) if event.kind == "action" else ""

    def _require_copy(self, session: Session) -> None:
        """Call it before reading the local copy, unless the brain has just answered this tool."""
        if self._may_use_copy:
            return
        seconds = max(self._waits_until - time.monotonic(), 0)
        was_tried = self._brain is not None and self._brain.has_been_tried(self._account, seconds)
        if not (was_tried or local_copy.may_stand_in(self._store.journal, self._account)):
            raise _CopyIsStale
        if revocations.is_revoked(self._store.folder, session.tool):
            raise revocations.error(session.tool)
        self._may_use_copy = True

    def _brief(
        self, session: Session, event: Event, given: list[str], more: Answer | None = None, occasion: str | None = None
    ) -> str:
        """Gives the briefing. One that comes late goes in one block with `more`, which its event is due."""
        answer, work = self._ask(session, None, given), self._handoff(session)
        if not work or work["id"] in given:  # this device's own may be newer than the brain's
            work = next((record for record in answer.records if record["kind"] == "summary"), None)
        whole, listed = briefing.apart(briefing.with_handoff(answer.records, work))
        due = more.records if more else []
        rules = [record for record in whole if record["kind"] == "rule"]
        listed = [note for note in listed if all(note["id"] != record["id"] for record in due)]
        answer = Answer([*rules, *due, *whole], more.held_back if more else (), answer.from_brain)
        return self._give(session, event, answer, occasion, briefing_lists=listed)

    def _lacks_briefing(self, session: Session, event: Event) -> bool:
        sessions = self._store.sessions
        return not event.agent and sessions.lacks_briefing(session, even_with_no_start=event.may_lack_a_start)

    def _with_prompt(self, session: Session, event: Event, given: list[str]) -> str:
        outdated = [] if event.agent else self._store.sessions.outdated(session)
        if outdated or event.reads or requests.asks_to_carry_on(event.prompt):
            self._require_copy(session)
        corrections = [record for record in self._corrections(session, outdated) if record["id"] not in given]
        if requests.asks_to_carry_on(event.prompt):
            answer = Answer(self._handoff_if_meant(session, event.prompt))
        else:
            answer = self._ask(session, event.prompt, given)
            found = [*answer.records, *self._on_files_and_errors(session, event, given)]
            answer = answer._replace(records=found[: self._settings.recall_limit])
        answer = answer._replace(records=[*corrections, *answer.records])
        if self._lacks_briefing(session, event):
            return self._brief(session, event, given, answer, event.prompt)
        return self._give(session, event, answer, event.prompt, outdated)

    def _corrections(self, session: Session, outdated: Sequence[str]) -> list[Record]:
        """What now stands in the place of notes that this chat was given."""
        copy = self._store.local_copy(self._account)
        with suppress(StorageError):
            current = copy.get([r["replaced_by"] or r["id"] for r in copy.get(outdated)]) if outdated else []
            notes = [r for r in current if r["kind"] in ("note", "rule") and session.settings.view.shows(r)]
            return [note for note in notes if not withheld(note, session.situation)]
        return []

    def _handoff_if_meant(self, session: Session, prompt: str) -> list[Record]:
        has_own_work = bool(self._store.turns.last_work(session))
        chat = handoff.AskingChat(session.tool, self._store.sessions.active_before(session), has_own_work)
        work = self._handoff(session, handoff.named_tools(prompt, chat))
        return [work] if work and handoff.is_meant(work, prompt, chat) else []

    def _handoff(self, session: Session, tools: Sequence[str] = ()) -> Record | None:
        with suppress(StorageError):
            capture_settings = session.settings
            return latest(self._store, self._account, capture_settings.view, capture_settings.branch, session.id, tools)
        return None

    def _for_subagent(self, session: Session, task: str) -> Answer:
        self._require_copy(session)
        task = session.echoes.hide(clean(task, MAX_QUERY, session.settings.patterns))
        answer = self._ask(session, task, []) if task else Answer([])
        notes = [record for record in answer.records if record["kind"] == "note"]
        with suppress(StorageError):
            rules = self._local_recall(session).newest(["rule"], briefing.MOST_RULES)
            notes[:0] = [rule for rule in rules if not withheld(rule, session.situation)]
        return Answer(notes)

    def _after_action(self, session: Session, event: Event, given: list[str]) -> str:
        self._require_copy(session)
        late = self._store.sessions.take_undelivered(session) if not event.agent and self._is_heard() else []
        found = self._on_files_and_errors(session, event, given)
        if late:  # they count as given already
            self._store.sessions.add_given(session, [record["id"] for record in found])
            records = [*self._as_first_given(session, late), *found]
            if BRIEFING not in late:
                return self._block(records).text
            listed = briefing.apart(self._from_copy(self._question(session, None, given)).records)[1]
            return self._block(records, self._advice(session, event, alone=not (records or listed)), listed).text
        if self._lacks_briefing(session, event):
            return self._brief(session, event, given, Answer(found), _AFTER_A_TOOL)
        return self._give(session, event, Answer(found), _AFTER_A_TOOL) if found else ""

    def _as_first_given(self, session: Session, ids: list[str]) -> Iterator[Record]:
        """Only their ids were kept, and neither a handoff nor an episode was given as it is stored."""
        work, turn = self._handoff(session), self._store.turns.last(session)
        yield from [work] if work and work["id"] in ids else []
        for record in self._local_recall(session).get([id_ for id_ in ids if not work or id_ != work["id"]]):
            if record["kind"] == "episode":
                chat = self._store.local_copy(self._account).in_session(session.settings.view, record["session"] or "")
                thread = threads.around(record, chat)
                thread = thread if threads.is_negotiated(thread) else threads.with_answers(record, thread)
                record = {**record, "text": threads.excerpt(thread, turn.prompt if turn else "")}
            yield record

    def _on_files_and_errors(self, session: Session, event: Event, given: list[str]) -> list[Record]:
        if not (event.actions or event.reads):
            return []
        from atlaso.hooks.file_and_error_notes import notes_for

        with suppress(StorageError):
            return [note for note in notes_for(self._store, session, event, given) if note["id"] not in given]
        return []

    def _ask(self, session: Session, prompt: str | None, given: list[str]) -> Answer:
        """In a window of several projects, each one's best come first, and say whose they are."""
        answer, capture_settings = self._ask_one(session, prompt, given), session.settings
        if not capture_settings.other_projects:
            return answer
        lists = [answer.records]
        for project in capture_settings.other_projects:
            bank = self._settings.bank_for(session.tool, project, session.id)
            there = capture_settings._replace(project=project, bank=bank, branch="", package="")
            lists.append(self._ask_one(session._replace(settings=there), prompt, given).records)
        mixed = {record["id"]: record for rank in zip_longest(*lists) for record in rank if record}
        return answer._replace(records=list(map(_with_project, mixed.values())))

    def _ask_one(self, session: Session, prompt: str | None, given: list[str]) -> Answer:
        prompt = scrub_to(prompt, MAX_QUERY) if prompt and len(prompt) > MAX_QUERY else prompt
        question = self._question(session, prompt, given)
        from_brain = self._brain(question) if self._brain else None
        answer = from_brain._replace(from_brain=True) if from_brain else self._from_copy(question)
        outbox = self._store.outbox(self._account)  # the brain may not have heard of a forget yet
        records = [r for r in answer.records if r["id"] not in given and not outbox.was_forgotten(r["id"])]
        return answer._replace(records=records)

    def _question(self, session: Session, prompt: str | None, given: list[str]) -> Question:
        return Question(self._account, self._settings, session, prompt, given)

    def _from_copy(self, question: Question) -> Answer:
        self._require_copy(question.session)
        local, settings, here = self._local_recall(question.session), self._settings, question.session.situation
        with suppress(StorageError):  # the daemon rebuilds a damaged copy
            if question.prompt is None:
                return Answer(local.briefing(here, settings.recall_max_tokens))
            records, held_back = local.for_prompt(question.prompt, here, question.exclude, settings.recall_limit)
            return Answer(records, held_back)
        return Answer([])

    def _give(
        self,
        session: Session,
        event: Event,
        answer: Answer,
        occasion: str | None,
        outdated: Sequence[str] = (),
        briefing_lists: Sequence[Record] | None = None,
    ) -> str:
        """Renders the records, and notes for `atlaso why` and for the next call that they were given.

        `briefing_lists` are the notes whose subjects go with a briefing, and None for any other block.
        """
        firsts: dict[str, Record] = {}
        for record in answer.records:
            firsts.setdefault(record["id"], record)
        records, listed = list(firsts.values()), briefing_lists or ()
        is_briefing = briefing_lists is not None and not event.agent
        advice = self._advice(session, event, alone=not (records or listed)) if is_briefing else ""
        block = self._block(records, advice, listed, outdated)
        with suppress(StorageError), self._store.db.transaction():  # the notes matter more than the bookkeeping
            if not self._is_heard():
                return ""
            is_unsure = event.delivery == "unsure"
            if is_briefing and not self._store.sessions.mark_briefed(session, is_unsure) and event.kind != "start":
                return ""  # tool hooks run in parallel, and another got there first
            fitting = [record for record in records if record["id"] in block.ids]
            if (new := self._mark_given(session, event, fitting)) != fitting:
                if not new:
                    return ""  # a second hook for the same event got there first
                block = self._block(new, advice, listed, outdated)
            if outdated:
                self._store.sessions.mark_told(session, outdated)
            too_long = [record for record in records if record not in fitting]
            held_back = [HeldBack(id=r["id"], score=r.get("score", 0), reason="no room") for r in too_long]
            injection = Injection(
                at=timestamp(time.time()),
                tool=session.tool,
                project=session.settings.project,
                session=session.id,
                prompt=occasion and (occasion[:300] if self._settings.auto_capture else ""),
                source="brain" if answer.from_brain else "local copy",
                given=[Given(id=record["id"], score=record.get("score")) for record in new],
                held_back=[*held_back, *answer.held_back][:10],
            )
            self._store.journal.note_injection(self._account.key, injection)
            self.given = new
        return block.text

    def _advice(self, session: Session, event: Event, *, alone: bool) -> str:
        """Says when to write a note. With no notes to go with, it comes only at a context's first start."""
        if not (self._settings.agent_notes and self._settings.auto_capture):
            return ""
        is_first_start = event.kind == "start" and self._lacks_briefing(session, event)
        return render.ADVICE if is_first_start or not alone else ""

    def _mark_given(self, session: Session, event: Event, records: list[Record]) -> list[Record]:
        """Returns those that are new to the context. A summary is new again once it has changed."""
        sessions = self._store.sessions
        own = [] if event.agent else [record["id"] for record in records]
        new_ids = sessions.add_given(session, own, unsure=event.delivery == "unsure")
        keys = {
            digest(event.agent, r["id"], r["stated_at"]): r["id"]
            for r in records
            if event.agent or r["kind"] == "summary"
        }
        new_ids += [keys[key] for key in sessions.first_time(session, list(keys))]
        return [record for record in records if record["id"] in new_ids]

    def _local_recall(self, session: Session) -> LocalRecall:
        return LocalRecall(self._store, self._account, session.settings.view)

    def _block(
        self, records: list[Record], advice: str = "", listed: Sequence[Record] = (), outdated: Sequence[str] = ()
    ) -> render.Block:
        """A record may be older than a pattern, so each is scrubbed again."""
        patterns, max_tokens = self._settings.scrub_patterns, self._settings.recall_max_tokens
        return render.block(scrubbed(records, patterns), max_tokens, outdated, advice, scrubbed(listed, patterns))


def _with_project(record: Record) -> Record:
    name = (record["project"] or "").rpartition("/")[2]
    return {**record, "package": "/".join(filter(None, [name, record.get("package")]))}
