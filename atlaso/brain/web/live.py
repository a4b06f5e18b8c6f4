"""Server-sent events that say only "something changed" or "logged out"; the page then fetches itself.

They follow the user's feed in the database, so a write through any brain shows on every other.
"""

import asyncio
import time
from collections.abc import AsyncIterator

from starlette.responses import Response, StreamingResponse

from atlaso.brain.accounts import logins
from atlaso.brain.web.visit import Visit, page
from atlaso.errors import AtlasoError

POLL_SECONDS = 0.5
STREAM_SECONDS = 25  # then the browser asks anew, before any proxy gives up on it


@page("/events", public=True)
def events(visit: Visit) -> Response:
    return StreamingResponse(_changes(visit), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


async def _changes(visit: Visit) -> AsyncIterator[str]:
    stopping, deadline, told = visit.request.app.state.stopping, time.monotonic() + STREAM_SECONDS, None
    yield "retry: 2000\n\n"
    while not stopping.is_set():
        try:
            head = await asyncio.to_thread(_head, visit)
        except AtlasoError:
            return  # the page shows "Offline", and the browser tries again
        if head is None:
            yield "event: logout\ndata:\n\n"
            return
        if head != told:
            told = head
            yield f"data: {head}\n\n"
        if time.monotonic() > deadline:
            yield "event: renew\ndata:\n\n"
            return
        await asyncio.sleep(POLL_SECONDS)


def _head(visit: Visit) -> int | None:
    user = logins.user_of(visit.database, visit.secret)
    return visit.memories.team_reports.head(user.id) if user else None
