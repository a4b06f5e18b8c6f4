"""Server-sent events that say only "something changed" or "logged out"; the page then fetches itself.

They follow the database, so a write through any brain shows on every other.
"""

import asyncio
import time
from collections.abc import AsyncIterator

from starlette.responses import JSONResponse, Response, StreamingResponse

from atlaso.brain.accounts import logins
from atlaso.brain.memories.requests import MAX_IDS
from atlaso.brain.web.rendering import version
from atlaso.brain.web.visit import Visit, page
from atlaso.errors import AtlasoError
from atlaso.records import ID_LENGTH

POLL_SECONDS = 0.5
REPEAT_SECONDS = 5  # so that a page can tell a quiet brain from a dead connection
STREAM_SECONDS = 25  # then the browser asks anew, before any proxy gives up on it


@page("/events", public=True)
def events(visit: Visit) -> Response:
    return StreamingResponse(_changes(visit), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


@page("/versions")
def versions(visit: Visit) -> Response:
    """Tells which of the memories that have left a page still exist. A replaced one has an empty version."""
    ids = [id_ for id_ in visit.field("ids").split(",") if len(id_) == ID_LENGTH][:MAX_IDS]
    found = visit.memories.get(visit.user_id, ids, teams=True)
    return JSONResponse({record["id"]: "" if record["replaced_by"] else version(record) for record in found})


async def _changes(visit: Visit) -> AsyncIterator[str]:
    stopping, deadline = visit.request.app.state.stopping, time.monotonic() + STREAM_SECONDS
    told, repeat_at = None, 0.0
    yield "retry: 2000\n\n"
    while not stopping.is_set():
        try:
            head = await asyncio.to_thread(_head, visit)
        except AtlasoError:
            return  # the page shows "Offline", and the browser tries again
        if head is None:
            yield "event: logout\ndata:\n\n"
            return
        if head != told or time.monotonic() > repeat_at:
            told, repeat_at = head, time.monotonic() + REPEAT_SECONDS
            yield f"data: {head}\n\n"
        if time.monotonic() > deadline:
            yield "event: renew\ndata:\n\n"
            return
        await asyncio.sleep(POLL_SECONDS)


def _head(visit: Visit) -> str | None:
    """Gives None if the login has ended, or is not that of the user for whom the page was drawn."""
    user = logins.user_of(visit.database, visit.secret)
    return visit.head_of(user) if user and visit.field("user") in ("", user.id) else None
