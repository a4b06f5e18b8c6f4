"""The notes that go before the model: a briefing, and what bears on a prompt, a file, an error or a subagent."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple, Protocol

from atlaso.capture import handoff
from atlaso.domain import briefing, render, requests, threads
from atlaso.domain.eligibility import withheld
from atlaso.domain.records import MAX_QUERY, HeldBack, Record, digest, timestamp
from atlaso.domain.tags import UNFINISHED
from atlaso.domain.tools import TOOLS
from atlaso.errors import StorageError
from atlaso.hosts.base.events import Event
from atlaso.scrubbing.cleaning import clean
from atlaso.scrubbing.scrubber import scrub, scrub_to
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.journal import Given, Injection
from atlaso.store.replica_recall import ReplicaRecall
from atlaso.store.sessions import Session

_FOR_A_SUBAGENT = 3  # notes
_BARE_WORDS = 3  # as in "ok, carry on"
_ADVICE = (
    "When the user decides or corrects something lasting, or you find a trap, save it with atlaso's `remember` tool.\n"
    "If a note here has become untrue, `remember` the new fact with that note's [id] in `replaces`.\n"
)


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


class Injector:
    """For one hook call. `given` is what its context holds."""

    def __init__(
        self, store: Store, account: Account, settings: Settings, brain: Brain | None, is_heard: Callable[[], bool]
    ) -> None:
        self._store, self._account, self._settings, self._brain = store, account, settings, brain
        self._is_heard = is_heard
        self.given: list[Record] = []

    def context(self, session: Session, event: Event) -> str:
        given = [] if event.agent else self._store.sessions.given(session)
        match event.kind:
            case "start":
                return self._give(session, event, self._briefing(session, given), None)
            case "prompt" if event.prompt:
                outdated = [] if event.agent else self._store.sessions.outdated(session)
                records = [record for record in self._corrections(session, outdated) if record["id"] not in given]
                records += self._handoff_if_asked(session, event.prompt)
                records += (answer := self._ask(session, event.prompt, given)).records
                records += [record for record in self._at_need(session, event) if record["id"] not in given]
                return self._give(session, event, answer._replace(records=records), event.prompt, outdated)
            case "subagent":
                return self._give(session, event, self._for_subagent(session, event.task), "(a subagent started)")
            case "action":
                return self._after_action(session, event, given)
        return ""

    def _briefing(self, session: Session, given: list[str]) -> Answer:
        """The brain's, with the handoff from this device, which may be newer, right after the rules."""
        answer, branch = self._ask(session, None, given), session.settings.branch
        rules = [record for record in answer.records if record["kind"] == "rule"]
        rest = [r for r in answer.records if r not in rules and (r["kind"] != "summary" or handoff.is_on(branch, r))]
        work = self._handoff(session)
        if work and work["id"] not in given:
            notes = [record for record in rest if record["kind"] == "note"]
            rest = [briefing.without(briefing.apart(notes)[0], work), *notes]
        return answer._replace(records=[record for record in (*rules, *rest) if record["text"]])

    def _corrections(self, session: Session, outdated: Sequence[str]) -> list[Record]:
        """What now stands in the place of notes that this chat was given."""
        copy = self._store.copy(self._account)
        with suppress(StorageError):
            current = copy.get([r["replaced_by"] or r["id"] for r in copy.get(outdated)]) if outdated else []
            notes = [r for r in current if r["kind"] in ("note", "rule") and session.settings.view.shows(r)]
            return [note for note in notes if not withheld(note, session.situation)]
        return []

    def _handoff_if_asked(self, session: Session, prompt: str) -> list[Record]:
        """Unless the user points to another chat, "carry on" may well mean this one's own work."""
        if not requests.asks_to_carry_on(prompt):
            return []
        said = prompt.lower()
        tools = [tool for tool in TOOLS if tool.partition("-")[0] in said and tool != session.tool]
        if not (work := self._handoff(session, tools)):
            return []
        if tools or re.search(r"\b(?:(?:last|other|previous|earlier) (?:chat|session|agent|tool)|yesterday)\b", said):
            return [work]
        active_at, has_own_work = self._store.sessions.active_before(session), self._store.turns.last_work(session)
        if len(said.split()) <= _BARE_WORDS and (has_own_work or not active_at or UNFINISHED not in work["tags"]):
            return []
        means_its_own = has_own_work and re.search(r"\b(?:where|what) you\b", said)
        return [work] if work["stated_at"] > timestamp(active_at or 0) and not means_its_own else []

    def _handoff(self, session: Session, tools: Sequence[str] = ()) -> Record | None:
        with suppress(StorageError):
            filing = session.settings
            return handoff.latest(self._store, self._account, filing.view, filing.branch, session.id, tools)
        return None

    def _for_subagent(self, session: Session, task: str) -> Answer:
        task = session.echoes.hide(clean(task, MAX_QUERY, session.settings.patterns))
        answer = self._ask(session, task, []) if task else Answer([])
        notes = [record for record in answer.records if record["kind"] == "note"][:_FOR_A_SUBAGENT]
        with suppress(StorageError):
            rules = self._offline(session).newest(["rule"], briefing.MOST_RULES)
            notes[:0] = [rule for rule in rules if not withheld(rule, session.situation)]
        return Answer(notes)

    def _after_action(self, session: Session, event: Event, given: list[str]) -> str:
        late = self._store.sessions.take_undelivered(session) if not event.agent and self._is_heard() else []
        found = [record for record in self._at_need(session, event) if record["id"] not in given]
        if late:  # they count as given already
            self._store.sessions.add_given(session, [record["id"] for record in found])
            return self._block([*self._as_first_given(session, late), *found]).text
        return self._give(session, event, Answer(found), "(the agent used a tool)") if found else ""

    def _as_first_given(self, session: Session, ids: list[str]) -> Iterator[Record]:
        """Only their ids were kept, and neither a handoff nor an episode was given as it is stored."""
        work, turn = self._handoff(session), self._store.turns.last(session)
        yield from [work] if work and work["id"] in ids else []
        for record in self._offline(session).get([id_ for id_ in ids if not work or id_ != work["id"]]):
            if record["kind"] == "episode":
                chat = self._store.copy(self._account).of_session(
                    record["tool"] or "", record["session"] or "", "episode"
                )
                chat.sort(key=lambda episode: episode["stated_at"])
                thread = threads.starting_at(chat, chat.index(record)) if record in chat else [record]
                record = {**record, "text": threads.excerpt(thread, turn.prompt if turn else "")}
            yield record

    def _at_need(self, session: Session, event: Event) -> list[Record]:
        if not (event.actions or event.reads):
            return []
        from atlaso.hooks.at_need import notes_for

        with suppress(StorageError):
            return list(notes_for(self._store, session, event, lambda r: not withheld(r, session.situation)))
        return []

    def _ask(self, session: Session, prompt: str | None, given: list[str]) -> Answer:
        """In a window of several projects, each one's best come first, and say whose they are."""
        answer, filing = self._ask_one(session, prompt, given), session.settings
        if not filing.other_projects:
            return answer
        lists = [answer.records]
        for project in filing.other_projects:
            bank = self._settings.bank_for(session.tool, project, session.id)
            there = filing._replace(project=project, bank=bank, branch="", package="")
            lists.append(self._ask_one(session._replace(settings=there), prompt, given).records)
        mixed = {record["id"]: record for rank in zip_longest(*lists) for record in rank if record}
        return answer._replace(records=list(map(_with_project, mixed.values())))

    def _ask_one(self, session: Session, prompt: str | None, given: list[str]) -> Answer:
        prompt = scrub_to(prompt, MAX_QUERY) if prompt and len(prompt) > MAX_QUERY else prompt
        question = Question(self._account, self._settings, session, prompt, given)
        from_brain = self._brain(question) if self._brain else None
        answer = from_brain._replace(from_brain=True) if from_brain else self._from_copy(question)
        outbox = self._store.outbox(self._account)  # the brain may not have heard of a forget yet
        records = [r for r in answer.records if r["id"] not in given and not outbox.was_forgotten(r["id"])]
        return answer._replace(records=records)

    def _from_copy(self, question: Question) -> Answer:
        offline, settings, here = self._offline(question.session), self._settings, question.session.situation
        with suppress(StorageError):  # the daemon rebuilds a damaged copy
            if question.prompt is None:
                return Answer(offline.briefing(here, settings.recall_max_tokens))
            records, held_back, _ = offline.for_prompt(question.prompt, here, question.exclude, settings.recall_limit)
            return Answer(records, held_back)
        return Answer([])

    def _give(
        self, session: Session, event: Event, answer: Answer, occasion: str | None, outdated: Sequence[str] = ()
    ) -> str:
        """Renders the records, and notes for `atlaso why` and for the next call that they were given."""
        records = list({record["id"]: record for record in reversed(answer.records)}.values())[::-1]
        advice = self._advice(session, event, alone=not records)
        records, listed = briefing.apart(records) if event.kind == "start" else (records, [])
        block = self._block(records, advice, listed, scrubbed=answer.from_brain and not event.reads, outdated=outdated)
        with suppress(StorageError), self._store.db.transaction():  # the notes matter more than the bookkeeping
            if not self._is_heard():
                return ""
            fitting = [record for record in records if record["id"] in block.ids]
            if (new := self._mark_given(session, event, fitting)) != fitting:
                if not new:
                    return ""  # a second hook for the same event got there first
                block = self._block(new, advice, listed, outdated=outdated)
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
        """When to write a note. With no notes to go with, it comes once in a context."""
        if event.kind != "start" or event.agent or not (self._settings.agent_notes and self._settings.auto_capture):
            return ""
        with suppress(StorageError):
            if self._is_heard() and not self._store.sessions.first_time(session, [event.kind]) and alone:
                return ""
        return _ADVICE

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

    def _offline(self, session: Session) -> ReplicaRecall:
        return self._store.offline(self._account, session.settings.view)

    def _block(
        self,
        records: list[Record],
        advice: str = "",
        listed: Sequence[Record] = (),
        *,
        scrubbed: bool = False,
        outdated: Sequence[str] = (),
    ) -> render.Block:
        """A record may be older than a pattern. `scrubbed` ones have just passed all but the user's own."""
        if (patterns := self._settings.scrub_patterns) or not scrubbed:
            records = [{**record, "text": scrub(record["text"], patterns)} for record in records]
            # A subject may be the start of the text, and no pattern would match a secret that was cut in half.
            listed = [
                {**note, "text": scrub(note["text"], patterns), "subject": scrub(note.get("subject", ""), patterns)}
                for note in listed
            ]
        return render.block(records, self._settings.recall_max_tokens, outdated, advice, listed)


def _with_project(record: Record) -> Record:
    name = (record["project"] or "").rpartition("/")[2]
    return {**record, "package": "/".join(filter(None, [name, record.get("package")]))}
