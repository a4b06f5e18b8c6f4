"""Asking the brain on a hook's behalf, within the hook's deadline."""

from concurrent.futures import ThreadPoolExecutor

from atlaso.daemon.brains import Brains
from atlaso.errors import AtlasoError, ToolRevoked, Unavailable
from atlaso.hooks.context import Answer, Question
from atlaso.store.account import Account
from atlaso.sync.connection import Connection, TokenNotAtHand
from atlaso.sync.loop import SyncLoop


class HookRecall:
    def __init__(self, brains: Brains, uploader: SyncLoop) -> None:
        self._brains, self._uploader = brains, uploader
        # httpx times each read by itself and a DNS lookup not at all, so the deadline is kept from outside.
        self._pool = ThreadPoolExecutor(8, "recall")

    def __call__(self, question: Question) -> Answer | None:
        connection = self._brains.ready(question.account)
        if not connection or self._uploader.away:
            self._uploader.note_hook(question.session.tool, prepared=False)
            return None
        seconds = question.settings.recall_timeout_ms / 1000
        try:
            if question.account.embedded:  # whose transport keeps the deadline by itself
                return ask(connection, question, seconds)
            # Longer than the hook waits: a slow handshake that ends leaves a warm connection for the next one.
            asking = self._pool.submit(ask, connection, question, seconds + 2)
            try:
                return asking.result(seconds)
            finally:
                asking.cancel()
        except TokenNotAtHand:
            return None
        except ToolRevoked:
            self._uploader.wake()  # to learn since when, and of any other tool
            raise
        except (AtlasoError, TimeoutError) as trouble:
            self._uploader.note_trouble(trouble.retry_after if isinstance(trouble, Unavailable) else 0)
            return None
        finally:
            tool = question.session.tool
            self._uploader.note_hook(tool, prepared=connection.is_prepared(tool))

    def has_been_tried(self, account: Account, seconds: float) -> bool:
        return self._uploader.has_been_tried(account, seconds)


def ask(connection: Connection, question: Question, seconds: float) -> Answer:
    session, settings = question.session, question.settings
    project, max_tokens = session.settings.project, settings.recall_max_tokens
    brain = connection.api(session.tool, bank=session.settings.bank, timeout=seconds, no_wait=True)
    if question.prompt is None:
        return Answer(brain.briefing(project, session.situation, max_tokens))
    records, held_back = brain.recall(
        question.prompt,
        project=project,
        **session.situation._asdict(),
        mode="inject",
        limit=settings.recall_limit,
        budget=settings.recall_budget,
        max_tokens=max_tokens,
        exclude=question.exclude,
        explain=True,
    )
    return Answer(records[: settings.recall_limit], held_back)
