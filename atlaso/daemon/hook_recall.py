"""Asking the brain what a hook wants to know, within the hook's deadline."""

import time
from concurrent.futures import ThreadPoolExecutor

from atlaso.context.questions import NO_ANSWERS, Answer, Answers, Question, Wanted
from atlaso.daemon.brains import Brains
from atlaso.errors import AtlasoError, ToolRevoked, Unavailable
from atlaso.store import Store, revocations
from atlaso.sync.connection import Connection, TokenNotAtHand
from atlaso.sync.loop import SyncLoop


class HookRecall:
    def __init__(self, store: Store, brains: Brains, sync_loop: SyncLoop) -> None:
        self._store, self._brains, self._sync_loop = store, brains, sync_loop
        # httpx times each read by itself and a DNS lookup not at all, so the deadline is kept from outside.
        self._pool = ThreadPoolExecutor(8, "recall")

    def answer(self, wanted: Wanted | None) -> Answers:
        if not wanted:
            return NO_ANSWERS
        waits_until = time.monotonic() + wanted.settings.recall_timeout_ms / 1000
        found = {}
        for question in wanted.questions:
            try:
                answer = self._ask_in_time(wanted, question)
            except ToolRevoked:
                self._sync_loop.wake()  # to learn since when, and of any other tool
                return Answers(tool_is_revoked=True)
            if answer:
                found[question] = answer
        account = wanted.account
        reads_local_copy = wanted.needs_local_copy or len(found) < len(wanted.questions)
        if not reads_local_copy or account.embedded or not account.signed_in:
            return Answers(found)
        was_tried = self._sync_loop.has_been_tried(account, max(waits_until - time.monotonic(), 0))
        return Answers(found, was_tried, revocations.is_revoked(self._store.folder, wanted.tool))

    def _ask_in_time(self, wanted: Wanted, question: Question) -> Answer | None:
        connection = self._brains.ready(wanted.account)
        if not connection or self._sync_loop.away:
            self._sync_loop.note_hook(wanted.tool, prepared=False)
            return None
        seconds = wanted.settings.recall_timeout_ms / 1000
        try:
            if wanted.account.embedded:  # whose transport keeps the deadline by itself
                return ask(connection, wanted, question, seconds)
            # Longer than the hook waits: a slow handshake that ends leaves a warm connection for the next one.
            asking = self._pool.submit(ask, connection, wanted, question, seconds + 2)
            try:
                return asking.result(seconds)
            finally:
                asking.cancel()
        except TokenNotAtHand:
            return None
        except ToolRevoked:
            raise
        except (AtlasoError, TimeoutError) as trouble:
            self._sync_loop.note_trouble(trouble.retry_after if isinstance(trouble, Unavailable) else 0)
            return None
        finally:
            self._sync_loop.note_hook(wanted.tool, prepared=connection.is_prepared(wanted.tool))


def ask(connection: Connection, wanted: Wanted, question: Question, seconds: float) -> Answer:
    settings, (prompt, project, bank, situation) = wanted.settings, question
    brain = connection.api(wanted.tool, bank=bank, timeout=seconds, no_wait=True)
    if prompt is None:
        return Answer(brain.briefing(project, situation, settings.recall_max_tokens), from_brain=True)
    records, held_back = brain.recall(
        prompt,
        project=project,
        **situation._asdict(),
        mode="inject",
        limit=settings.recall_limit,
        budget=settings.recall_budget,
        max_tokens=settings.recall_max_tokens,
        exclude=wanted.exclude,
        explain=True,
    )
    return Answer(records[: settings.recall_limit], held_back, from_brain=True)
