"""The notes that go before the model: a briefing at the start, and what is relevant to each prompt."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

from atlaso.domain import render
from atlaso.domain.records import MAX_QUERY, HeldBack, Record, timestamp
from atlaso.domain.visibility import View
from atlaso.errors import StorageError
from atlaso.hosts.base.events import Event
from atlaso.scrubbing.scrubber import scrub, scrub_to
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.journal import Given, Injection
from atlaso.store.replica_recall import ReplicaRecall
from atlaso.store.sessions import Session


class Question(NamedTuple):
    account: Account
    settings: Settings
    session: Session
    prompt: str | None  # None asks for the briefing
    exclude: list[str]


class Answer(NamedTuple):
    records: list[Record]
    held_back: Sequence[HeldBack] = ()


class Brain(Protocol):
    def __call__(self, question: Question, /) -> Answer | None:
        """None if the brain cannot answer in time. Raises `ToolRevoked` if that is its verdict."""


class Injector:
    def __init__(
        self, store: Store, account: Account, settings: Settings, brain: Brain | None, is_heard: Callable[[], bool]
    ) -> None:
        self._store, self._account, self._settings, self._brain = store, account, settings, brain
        self._is_heard = is_heard

    def context(self, session: Session, event: Event) -> str:
        if event.kind == "action":
            ids = self._store.sessions.take_undelivered(session) if self._is_heard() else []
            return self._block(self._offline(session).get(ids) if ids else []).text
        if event.kind != "start" and not (event.kind == "prompt" and event.prompt):
            return ""
        prompt = scrub_to(event.prompt, MAX_QUERY) if len(event.prompt) > MAX_QUERY else event.prompt or None
        question = Question(self._account, self._settings, session, prompt, self._store.sessions.given(session))
        from_brain = self._brain(question) if self._brain else None
        records, held_back = from_brain or self._from_copy(question)
        outbox = self._store.outbox(self._account)  # the brain may not have heard of a forget yet
        records = [r for r in records if r["id"] not in question.exclude and not outbox.was_forgotten(r["id"])]
        block = self._block(records, scrubbed=from_brain is not None)
        too_long = [
            HeldBack(id=r["id"], score=r.get("score", 0), reason="no room") for r in records if r["id"] not in block.ids
        ]
        injection = Injection(
            at=timestamp(time.time()),
            tool=session.tool,
            project=session.settings.project,
            session=session.id,
            prompt=prompt and (prompt[:300] if self._settings.auto_capture else ""),
            source="brain" if from_brain else "local copy",
            given=[Given(id=r["id"], score=r.get("score")) for r in records if r["id"] in block.ids],
            held_back=[*too_long, *held_back][:10],
        )
        with suppress(StorageError), self._store.db.transaction():  # the notes matter more than the bookkeeping
            if not self._is_heard():
                return ""
            if block.ids and set(block.ids) <= set(self._store.sessions.given(session)):
                return ""  # a second hook for the same prompt got there first
            self._store.sessions.add_given(session, block.ids, unsure=event.delivery == "unsure")
            self._store.journal.note_injection(self._account.key, injection)
        return block.text

    def _from_copy(self, question: Question) -> Answer:
        offline, settings = self._offline(question.session), self._settings
        with suppress(StorageError):  # the daemon rebuilds a damaged copy
            if question.prompt is None:
                return Answer(offline.briefing(question.session.id, settings.recall_max_tokens))
            return Answer(offline.recall(question.prompt, settings.recall_limit, inject=True, exclude=question.exclude))
        return Answer([])

    def _offline(self, session: Session) -> ReplicaRecall:
        return self._store.offline(self._account, View(session.settings.bank, session.settings.project))

    def _block(self, records: list[Record], *, scrubbed: bool = False) -> render.Block:
        """A record may be older than a pattern. `scrubbed` ones have just passed all but the user's own."""
        if (patterns := self._settings.scrub_patterns) or not scrubbed:
            records = [{**record, "text": scrub(record["text"], patterns)} for record in records]
        return render.block(records, self._settings.recall_max_tokens)
