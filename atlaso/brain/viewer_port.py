"""The embedded brain's loopback port, for a browser."""

import time

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from atlaso.brain.http import listen

IN_USE_SECONDS = 600  # after the last request


class ViewerPort:
    """Runs on the brain's own event loop, and without uvicorn's main loop, which wakes ten times a second."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._last_request = time.monotonic()
        self._socket = listen("127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        config = uvicorn.Config(
            self._handle,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # it would hold the one-time link
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._server.lifespan = config.lifespan_class(config)

    @property
    def in_use(self) -> bool:
        return bool(self._server.server_state.tasks) or time.monotonic() - self._last_request < IN_USE_SECONDS

    async def open(self) -> None:
        await self._server.startup([self._socket])

    async def close(self) -> None:
        await self._server.shutdown([self._socket])

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._last_request = time.monotonic()
        await self._app(scope, receive, send)
