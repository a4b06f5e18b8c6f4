"""The embedded brain's loopback port, for a browser."""

import asyncio
import math
import threading
import time
from concurrent.futures import Future

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from atlaso.brain.run import http
from atlaso.brain.run.http import listen
from atlaso.errors import BadInput

IN_USE_SECONDS = 600  # after the last request


class _QuietServer(uvicorn.Server):
    """Sleeps until it is closed, where uvicorn's own main loop wakes ten times a second."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.closing = Future[None]()

    async def main_loop(self) -> None:
        await asyncio.wrap_future(self.closing)


class ViewerPort:
    def __init__(self, app: ASGIApp, preferred: int = 0) -> None:
        self._app = app
        self._last_request = -math.inf
        try:
            self._socket = listen("127.0.0.1", preferred)
        except BadInput:  # another program has taken it
            self._socket = listen("127.0.0.1", 0)
        self.number: int = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.number}"
        config = uvicorn.Config(
            self._handle,
            interface="asgi3",
            http=http.protocol(),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # it would hold the one-time link
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        self._server = _QuietServer(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), name="viewer", daemon=True)
        self._thread.start()

    @property
    def in_use(self) -> bool:
        return bool(self._server.server_state.tasks) or time.monotonic() - self._last_request < IN_USE_SECONDS

    def expect_visit(self) -> None:
        self._last_request = time.monotonic()

    def close(self) -> None:
        self._server.closing.set_result(None)
        self._thread.join()

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.expect_visit()
        await self._app(scope, receive, send)
