"""Operations that bring this device and its brain into step."""

import time
from contextlib import suppress
from typing import Any

from atlaso import hosts
from atlaso.daemon.operations.request import Request
from atlaso.daemon.status import report
from atlaso.errors import AtlasoError, Unavailable
from atlaso.notes.writer import choice
from atlaso.notes.writer.queue import Progress
from atlaso.records import Item, digest, scope_tags, timestamp
from atlaso.store import revocations
from atlaso.sync.api import HealthReply
from atlaso.system import processes

_STALLED_SECONDS = 120


def sync(request: Request, retry: bool = False) -> dict[str, int]:
    runtime, account = request.runtime, request.account
    processes.wait_for_late_hooks(request.store.folder)
    runtime.close_due(everything=True)
    runtime.brains.connection().allow_minting()
    runtime.brains.refresh_model()
    account = runtime.brains.account()  # that may have been its first sign-in
    outbox = request.store.outbox(account)
    outbox.retry_now(set_aside_too=retry)
    flush(request)
    runtime.repositories.look()
    _wait_for_index(request)
    flush(request)  # indexing may have replaced notes
    held = revocations.revoked_tools(request.store.folder)
    backlog = outbox.backlog()
    for tool in held:
        if backlog.get(tool):
            raise Unavailable(f"all else is sent, but {backlog[tool]} items are held: {revocations.error(tool)}")
    if postponed := outbox.postponed():
        raise Unavailable(f"the brain did not take {postponed} items, which will be tried again; see `atlaso status`")
    return {"memories": request.store.local_copy(account).count(), "refused": len(outbox.refusals())}


def make_chats_due(request: Request, since: float) -> int:
    """For a user who waits for the session writer. Gives the number of exchanges from `since` on that it can read."""
    _ = request.account
    request.runtime.writer.queue.make_all_due(list(choice.by_tool(request.settings)))
    return _waiting(request, since)


def write_notes(request: Request, first: bool, since: float = 0) -> Progress:
    """One call of the session writer, on a chat from `since` on. The `first` makes all that waits due."""
    _ = request.account
    if first:
        make_chats_due(request, since)
    progress = request.runtime.writer.run_for_a_command(request.settings, since)
    return {**progress, "waiting": _waiting(request, since)}


def drop_notes(request: Request, ids: list[str]) -> None:
    """Retires notes as the user. A forget would cut their chats, and bring back the notes that they replaced."""
    store, account, now = request.store, request.account, timestamp(time.time())
    with store.db.transaction():
        for note in store.local_copy(account).get(ids):
            tags, client_id = scope_tags(note["scope"], note["project"]), digest("drop", note["id"], now)
            dropped = Item(client_id=client_id, text="Dropped.", tags=tags, bank=note["bank"], captured_at=now)
            store.outbox(account).add({**dropped, "writer": "user", "retires": note["id"]}, None)
            store.writer_log(account).add_dropped(note["id"])
    request.runtime.uploader.flush()
    hosts.withdraw_notes(store.folder)


def flush(request: Request) -> None:
    """Sends and pulls, without closing open turns or waiting for the index."""
    _ = request.account
    request.runtime.brains.refresh_model()
    request.runtime.drain()


def warm_up(request: Request) -> None:
    """Has the daemon take up a new sign-in or setting now. It may fail: the daemon goes on trying."""
    request.runtime.brains.refresh_model()
    with suppress(AtlasoError, TimeoutError):
        request.runtime.uploader.run_round(timeout=10)


def health(request: Request) -> HealthReply:
    return request.brain(timeout=4).health()


def status(request: Request) -> dict[str, Any]:
    return report(request.store, request.settings, lambda: {**health(request), "name": request.brain(4).me().name})


def _waiting(request: Request, since: float) -> int:
    chosen, paused = choice.by_tool(request.settings), request.store.projects.paused()
    chats = request.store.backlog(request.account).chats(since)
    return sum(chat.episodes for chat in chats if chat.tool in chosen and not paused.cover(chat.project))


def _wait_for_index(request: Request) -> None:
    pause, last, moved_at = 0.02, None, time.monotonic()
    while pending := request.brain(timeout=30).health().get("pending"):
        if pending != last:
            last, moved_at = pending, time.monotonic()
        elif time.monotonic() - moved_at > _STALLED_SECONDS:
            raise Unavailable(f"all is sent, but the brain has stopped with {pending} memories to index; check its log")
        time.sleep(pause := min(pause * 1.5, 1))
