"""Operations that bring this device and its brain into step."""

import time
from contextlib import suppress
from typing import Any

from atlaso.daemon.operations.request import Request
from atlaso.daemon.status import report
from atlaso.errors import AtlasoError, Unavailable
from atlaso.store import revocations
from atlaso.sync.api import HealthReply
from atlaso.system import processes

_STALLED_SECONDS = 120


def sync(request: Request, retry: bool = False) -> dict[str, int]:
    request.require_access()
    runtime = request.runtime
    processes.wait_for_late_hooks(request.store.folder)
    runtime.close_due(everything=True)
    runtime.brains.connection().allow_minting()
    runtime.brains.refresh_model()
    account = runtime.brains.account()  # that may have been its first sign-in
    outbox = request.store.outbox(account)
    outbox.retry_now(set_aside_too=retry)
    flush(request)
    runtime.repositories.look()
    runtime.host_memories.look()
    flush(request)
    _wait_for_index(request)
    flush(request)  # indexing may have replaced notes
    backlog = outbox.backlog()
    for tool in revocations.revoked_tools(request.store.folder):
        if backlog.get(tool):
            raise Unavailable(f"all else is sent, but {backlog[tool]} items are held: {revocations.error(tool)}")
    if postponed := outbox.postponed():
        raise Unavailable(f"the brain did not take {postponed} items, which will be tried again; see `atlaso status`")
    return {"memories": request.store.local_copy(account).count(), "refused": len(outbox.refusals())}


def flush(request: Request) -> None:
    """Sends and pulls, without closing open turns or waiting for the index."""
    request.require_access()
    request.runtime.brains.refresh_model()
    request.runtime.drain()


def warm_up(request: Request) -> None:
    """Has the daemon take up a new sign-in or setting now. It may fail: the daemon goes on trying."""
    request.runtime.brains.refresh_model()
    with suppress(AtlasoError, TimeoutError):
        request.runtime.sync_loop.run_round(timeout=10)


def health(request: Request) -> HealthReply:
    return request.brain(timeout=4).health()


def status(request: Request) -> dict[str, Any]:
    return report(request.store, request.settings, lambda: {**health(request), "name": request.brain(4).me().name})


def _wait_for_index(request: Request) -> None:
    pause, last, moved_at = 0.02, None, time.monotonic()
    while pending := request.brain(timeout=30).health().get("pending"):
        if pending != last:
            last, moved_at = pending, time.monotonic()
        elif time.monotonic() - moved_at > _STALLED_SECONDS:
            raise Unavailable(f"all is sent, but the brain has stopped with {pending} memories to index; check its log")
        pause = min(pause * 1.5, 1)
        time.sleep(pause)
