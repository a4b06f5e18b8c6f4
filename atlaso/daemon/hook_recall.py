"""Asking the brain on a hook's behalf, within the hook's deadline."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from atlaso.brain_client.connection import Connection, TokenNotAtHand
from atlaso.brain_client.records import records_in
from atlaso.daemon.brains import BrainConnector
from atlaso.daemon.sync_loop import SyncLoop
from atlaso.domain.records import HeldBack
from atlaso.errors import AtlasoError, ToolRevoked, Unavailable
from atlaso.hooks.context import Answer, Question


class HookRecall:
    def __init__(self, brains: BrainConnector, uploader: SyncLoop) -> None:
        self._brains, self._uploader = brains, uploader
        # httpx times each read by itself and a DNS lookup not at all, so the deadline is kept from outside.
        self._pool = ThreadPoolExecutor(8, "recall")

    def __call__(self, question: Question) -> Answer | None:
        connection = self._brains.ready(question.account)
        if not connection or self._uploader.away:
            self._uploader.note_hook(question.session.tool, prepared=False)
            return None
        seconds = question.settings.recall_timeout_ms / 1000
        asking = self._pool.submit(_ask, connection, question, seconds)
        try:
            return asking.result(seconds)
        except TokenNotAtHand:
            return None
        except ToolRevoked:
            raise
        except (AtlasoError, TimeoutError) as trouble:
            asking.cancel()
            self._uploader.note_trouble(trouble.retry_after if isinstance(trouble, Unavailable) else 0)
            return None
        finally:
            tool = question.session.tool
            self._uploader.note_hook(tool, prepared=connection.is_prepared(tool))


def _ask(connection: Connection, question: Question, seconds: float) -> Answer:
    session, settings = question.session, question.settings
    fields: dict[str, Any] = {
        "project": session.settings.project,
        "session": session.id,
        "max_tokens": settings.recall_max_tokens,
    }
    if session.settings.bank:
        fields["bank"] = session.settings.bank
    # Longer than the hook waits: a slow handshake that ends leaves a warm connection for the next one.
    options: dict[str, Any] = {"no_wait": True, "timeout": seconds + 2}
    if question.prompt is None:
        return Answer(records_in(connection.call("GET", "/v1/ambient", session.tool, params=fields, **options)))
    fields |= {"q": question.prompt, "mode": "inject", "explain": True, "exclude": question.exclude}
    fields |= {"limit": settings.recall_limit, "budget": settings.recall_budget}
    reply = connection.call("POST", "/v1/recall", session.tool, json=fields, **options)
    near = reply.get("held_back")
    held_back = [
        HeldBack(id=str(entry.get("id")), score=entry["score"], reason=str(entry.get("reason")))
        for entry in (near if isinstance(near, list) else [])
        if isinstance(entry, dict) and isinstance(entry.get("score"), int | float)
    ]
    return Answer(records_in(reply)[: settings.recall_limit], held_back)
