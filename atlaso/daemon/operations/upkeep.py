"""Operations on the connection itself."""

import os
import time
from contextlib import suppress
from typing import Any

from atlaso.brain_client.records import objects_in, records_in
from atlaso.daemon.operations.request import Request
from atlaso.daemon.status import report
from atlaso.domain.records import Item, digest, record_id
from atlaso.domain.render import one_line
from atlaso.errors import AtlasoError, BadInput, Unavailable
from atlaso.store import revocations
from atlaso.system import processes

_STALLED_SECONDS = 120


def sync(request: Request, retry: bool = False) -> None:
    runtime, account = request.runtime, request.account
    processes.wait_for_late_hooks(request.store.folder)
    runtime.close_due(everything=True)
    runtime.brains.connection().allow_minting()
    runtime.brains.refresh_model()
    account = runtime.brains.account()  # that may have been its first sign-in
    outbox = request.store.outbox(account)
    outbox.hurry(set_aside_too=retry)
    flush(request)
    _wait_for_index(request)
    flush(request)  # indexing may have replaced notes
    held = revocations.revoked_tools(request.store.folder)
    backlog = outbox.backlog()
    for tool in held:
        if backlog.get(tool):
            raise Unavailable(f"all else is sent, but {backlog[tool]} items are held: {revocations.error(tool)}")
    if postponed := outbox.postponed():
        raise Unavailable(f"the brain did not take {postponed} items, which will be tried again; see `atlaso status`")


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


def health(request: Request) -> dict[str, Any]:
    return request.ask("GET", "/v1/health", timeout=4)


def status(request: Request) -> dict[str, Any]:
    def ask_brain() -> dict[str, Any]:
        return health(request) | {"name": one_line(str(request.ask("GET", "/v1/me", timeout=4).get("name") or ""))}

    return report(request.store, request.settings, ask_brain)


def offers_made(request: Request, made: str | None = None) -> list[str]:
    """What `setup` has asked about, such as `history:codex`, so that it asks once. `made` adds one."""
    if made:
        request.store.journal.stamp(made)
    return list(request.store.journal.marks())


def round_trip_check(request: Request, tools: list[str]) -> None:
    """Mints each tool's credential, then stores, recalls and forgets one note in a bank of its own."""
    _ = request.account
    connection = request.runtime.brains.connection()
    request.runtime.brains.refresh_model()
    connection.allow_minting()
    for tool in tools:
        connection.call("GET", "/v1/health", tool)
    probe = Item(client_id=digest(os.urandom(16)), text="Round trip probe", tags=["manual"], bank="atlaso:probe")
    try:
        objects_in(connection.call("POST", "/v1/memories/batch", json={"items": [probe]}), "results")
        found = records_in(connection.call("POST", "/v1/recall", json={"q": probe["text"], "bank": probe["bank"]}))
    finally:
        connection.call("POST", "/v1/memories/forget", json={"ids": [record_id(probe["client_id"])]})
    if not found:
        raise Unavailable(f"{connection.account.place} stored a note but did not recall it; check the server's log")
    request.runtime.uploader.flush()


def connect_embedded(request: Request, restore_tool: str | None) -> None:
    request.runtime.brains.sign_in_embedded(restore_tool)
    request.runtime.uploader.run_round()


def gather_embedded(request: Request) -> None:
    """Before a move. It does not ask which account is meant, as ATLASO_SERVER may already name the next one."""
    request.runtime.close_due(everything=True)
    request.runtime.drain()


def viewer_link(request: Request) -> str:
    if not request.account.embedded:
        raise BadInput(f"the viewer of this brain is at {request.account.server}")
    request.runtime.uploader.run_round()
    link = request.runtime.brains.embedded().viewer_link()
    request.runtime.uploader.loop.wake()
    return link


def _wait_for_index(request: Request) -> None:
    pause, last, moved_at = 0.02, None, time.monotonic()
    while pending := request.ask("GET", "/v1/health", timeout=30).get("pending"):
        if pending != last:
            last, moved_at = pending, time.monotonic()
        elif time.monotonic() - moved_at > _STALLED_SECONDS:
            raise Unavailable(f"all is sent, but the brain has stopped with {pending} memories to index; check its log")
        time.sleep(pause := min(pause * 1.5, 1))
