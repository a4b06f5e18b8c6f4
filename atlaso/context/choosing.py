"""Chooses what one event is due: a briefing, or what bears on a prompt, a file, an error or a subagent."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple

from atlaso.capture import roots
from atlaso.capture.handoff import latest
from atlaso.context.questions import NO_ANSWERS, Answer, Answers, Question, Wanted
from atlaso.errors import StorageError
from atlaso.hosts.base.events import Event
from atlaso.language import requests
from atlaso.recall import briefing, handoff, threads
from atlaso.recall.eligibility import withheld
from atlaso.records import MAX_QUERY, HeldBack, Record
from atlaso.records.visibility import View
from atlaso.scrubbing.cleaning import clean
from atlaso.scrubbing.scrubber import scrub_to
from atlaso.settings import Settings
from atlaso.store import Store, local_copy
from atlaso.store.account import Account
from atlaso.store.local_recall import LocalRecall
from atlaso.store.sessions import BRIEFING, OUTDATED, Session, WindowRoot

_MOST_ROOTS = 5  # of a window, whose notes are given


class Choice(NamedTuple):
    records: Sequence[Record] = ()
    held_back: Sequence[HeldBack] = ()
    from_brain: bool = False
    is_briefing: bool = False
    listed: Sequence[Record] = ()  # a briefing names only the subjects of these
    outdated: Sequence[str] = ()  # ids that the chat was given, and that have since changed
    repeated: Sequence[Record] | None = None  # what was given before by a way that the host may have dropped


class _CopyIsStale(Exception):
    """The tool may have been revoked, or the user removed from a team, since the brain was last tried."""


class Chooser:
    """Make one for each event, whose prompt is scrubbed. `wanted` says what to ask the brain before `choose`."""

    def __init__(self, store: Store, account: Account, settings: Settings, session: Session, event: Event) -> None:
        self._store, self._account, self._settings, self.event = store, account, settings, event
        self.session = self._in_its_window(session)
        self._answers = NO_ANSWERS
        self._has_prompt = event.kind == "prompt" and bool(event.prompt)
        self._carries_on = self._has_prompt and requests.asks_to_carry_on(event.prompt)
        self._query = self._words_to_look_up()
        self._given: list[str] = []
        self._outdated: list[str] = []
        self._undelivered: list[str] = []
        self._is_briefing = event.kind == "start"
        if event.agent:  # a subagent's context is not the chat's
            return
        self._given = store.sessions.given(session)
        if self._has_prompt:
            self._outdated = store.sessions.outdated(session)
        if event.kind == "action" or (event.replaces_start and event.delivery == "sure"):
            self._undelivered = store.sessions.undelivered(session)
        if event.replaces_start:  # the model loses what the last start gave
            self._given = []
        if self._has_prompt or (event.kind == "action" and not self._undelivered):
            self._is_briefing = store.sessions.lacks_briefing(session, even_with_no_start=event.may_lack_a_start)

    def wanted(self) -> Wanted:
        questions = self._questions(self._query) if self._query else []
        if self._is_briefing:
            questions += self._questions(None)
        return Wanted(self._account, self._settings, self.event.tool, questions, self._given, self._needs_local_copy())

    def choose(self, answers: Answers) -> Choice | None:
        self._answers = answers
        try:
            if self._needs_local_copy():
                self._require_current_copy()
            choice = self._for_event()
            return self._with_briefing(choice or Choice()) if self._is_briefing else choice
        except _CopyIsStale:  # a briefing then comes with the next event
            return None

    def _in_its_window(self, session: Session) -> Session:
        """In a window of several projects, a new chat takes up the work that was last done in any of them."""
        settings = session.settings
        if not settings.window:
            return session

        def last_work_at(place: WindowRoot) -> str:
            with suppress(StorageError):
                local = LocalRecall(self._store, self._account, View(place.bank, place.project))
                others = [each for each in local.newest(["summary"], 2) if each["session"] != session.id]
                return others[0]["stated_at"] if others else ""
            return ""

        *own_roots, whole_window = settings.window
        places = [*own_roots[:_MOST_ROOTS], whole_window]
        if not settings.root:
            settings = roots.under(settings, max(places, key=last_work_at))
        others = dict.fromkeys(each.project for each in places if each.project != settings.project)
        return session._replace(settings=settings._replace(other_projects=tuple(others)))

    def _words_to_look_up(self) -> str:
        event, session = self.event, self.session
        if event.kind == "subagent":
            return session.echoes.hide(clean(event.task, MAX_QUERY, session.settings.patterns))
        if not self._has_prompt or self._carries_on:
            return ""
        return scrub_to(event.prompt, MAX_QUERY) if len(event.prompt) > MAX_QUERY else event.prompt

    def _questions(self, prompt: str | None) -> list[Question]:
        """Gives one for each project of the chat's window."""
        session = self.session
        questions = [Question(prompt, session.settings.project, session.settings.bank, session.situation)]
        elsewhere = session._replace(settings=session.settings._replace(branch="", package="")).situation
        for project in session.settings.other_projects:
            bank = self._settings.bank_for(session.tool, project, session.id)
            questions.append(Question(prompt, project, bank, elsewhere))
        return questions

    def _needs_local_copy(self) -> bool:
        if self._has_prompt:
            return bool(self._outdated or self.event.reads or self._carries_on)
        return self.event.kind in ("subagent", "before", "action") or bool(self._undelivered)

    def _require_current_copy(self) -> None:
        account = self._account
        if account.embedded or not account.signed_in or self._answers.brain_was_tried:
            return
        if not local_copy.may_stand_in(self._store.journal, account):
            raise _CopyIsStale

    def _for_event(self) -> Choice | None:
        if self._has_prompt:
            return self._for_prompt()
        if self.event.kind == "subagent":
            return self._for_subagent()
        if self.event.kind in ("before", "action"):
            return self._for_action()
        if self._undelivered:  # the last turn called no tool
            return Choice(self._as_first_given(self._undelivered), outdated=self._undelivered_changes())
        return None

    def _for_prompt(self) -> Choice:
        corrections = self._corrections()
        if self._carries_on:
            return Choice([*corrections, *self._handoff_if_meant()], outdated=self._outdated)
        answer = self._answer(self._query)
        found = [*answer.records, *self._on_files_and_errors()][: self._settings.recall_limit]
        return Choice([*corrections, *found], answer.held_back, answer.from_brain, outdated=self._outdated)

    def _for_subagent(self) -> Choice:
        found = self._answer(self._query).records if self._query else []
        rules: list[Record] = []
        with suppress(StorageError):
            rules = self._local().newest(["rule"], briefing.MOST_RULES)
        rules = [rule for rule in rules if not withheld(rule, self.session.situation)]
        return Choice([*rules, *(record for record in found if record["kind"] == "note")])

    def _for_action(self) -> Choice | None:
        choice = Choice(self._on_files_and_errors())
        if not self._undelivered:
            return choice if choice.records else None
        choice = choice._replace(repeated=self._as_first_given(self._undelivered), outdated=self._undelivered_changes())
        if BRIEFING not in self._undelivered:
            return choice
        _, listed = briefing.apart(self._from_local_copy(self._questions(None)[0]).records)
        return choice._replace(is_briefing=True, listed=listed)

    def _undelivered_changes(self) -> list[str]:
        return [key.removeprefix(OUTDATED) for key in self._undelivered if key.startswith(OUTDATED)]

    def _with_briefing(self, due: Choice) -> Choice:
        """A briefing that comes late goes in one block with what its event is due."""
        answer, work = self._answer(None), self._handoff()
        if not work or work["id"] in self._given:  # this device's own may be newer than the brain's
            work = next((record for record in answer.records if record["kind"] == "summary"), None)
        whole, listed = briefing.apart(briefing.with_handoff(answer.records, work))
        rules = [record for record in whole if record["kind"] == "rule"]
        due_ids = {record["id"] for record in due.records}
        listed = [note for note in listed if note["id"] not in due_ids]
        records = [*rules, *due.records, *whole]
        return due._replace(records=records, from_brain=answer.from_brain, is_briefing=True, listed=listed)

    def _corrections(self) -> list[Record]:
        """Gives what now stands in the place of notes that this chat was given."""
        session, copy = self.session, self._store.local_copy(self._account)
        current: list[Record] = []
        if self._outdated:
            with suppress(StorageError):
                current = copy.get([old["replaced_by"] or old["id"] for old in copy.get(self._outdated)])
        notes = [each for each in current if each["kind"] in ("note", "rule") and session.settings.view.shows(each)]
        return [note for note in notes if note["id"] not in self._given and not withheld(note, session.situation)]

    def _handoff_if_meant(self) -> list[Record]:
        session, prompt = self.session, self.event.prompt
        has_own_work = bool(self._store.turns.last_work(session))
        chat = handoff.AskingChat(session.tool, self._store.sessions.active_before(session), has_own_work)
        work = self._handoff(handoff.named_tools(prompt, chat))
        return [work] if work and handoff.is_meant(work, prompt, chat) else []

    def _handoff(self, tools: Sequence[str] = ()) -> Record | None:
        session = self.session
        with suppress(StorageError):
            return latest(self._store, self._account, session.settings.view, session.settings.branch, session.id, tools)
        return None

    def _as_first_given(self, ids: list[str]) -> list[Record]:
        """Only their ids were kept, and neither a handoff nor an episode was given as it is stored."""
        work, turn = self._handoff(), self._store.turns.last(self.session)
        records = [work] if work and work["id"] in ids else []
        for record in self._local().get([id_ for id_ in ids if not work or id_ != work["id"]]):
            if record["kind"] == "episode":
                copy = self._store.local_copy(self._account)
                thread = threads.around(record, copy.in_session(self.session.settings.view, record["session"] or ""))
                if not threads.is_negotiated(thread):
                    thread = threads.with_answers(record, thread)
                record = {**record, "text": threads.excerpt(thread, turn.prompt if turn else "")}
            records.append(record)
        return records

    def _on_files_and_errors(self) -> list[Record]:
        if not (self.event.actions or self.event.reads or self.event.scripts):
            return []
        from atlaso.context.files_and_errors import notes_for

        with suppress(StorageError):
            found = notes_for(self._store, self.session, self.event, self._given)
            return [note for note in found if note["id"] not in self._given]
        return []

    def _answer(self, prompt: str | None) -> Answer:
        """In a window of several projects, each one's best come first, and say whose they are."""
        answers = [self._answers.found.get(each) or self._from_local_copy(each) for each in self._questions(prompt)]
        outbox = self._store.outbox(self._account)  # the brain may not have heard of a forget yet
        records: dict[str, Record] = {}
        for same_rank in zip_longest(*(answer.records for answer in answers)):
            for record in same_rank:
                if record and record["id"] not in self._given and not outbox.was_forgotten(record["id"]):
                    records[record["id"]] = _naming_its_project(record) if len(answers) > 1 else record
        return answers[0]._replace(records=list(records.values()))

    def _from_local_copy(self, question: Question) -> Answer:
        self._require_current_copy()
        local = LocalRecall(self._store, self._account, View(question.bank, question.project))
        settings = self._settings
        with suppress(StorageError):  # the daemon rebuilds a damaged copy
            if question.prompt is None:
                return Answer(local.briefing(question.situation, settings.recall_max_tokens))
            return Answer(*local.for_prompt(question.prompt, question.situation, self._given, settings.recall_limit))
        return Answer([])

    def _local(self) -> LocalRecall:
        return LocalRecall(self._store, self._account, self.session.settings.view)


def _naming_its_project(record: Record) -> Record:
    name = (record["project"] or "").rpartition("/")[2]
    return {**record, "package": "/".join(part for part in (name, record.get("package")) if part)}
