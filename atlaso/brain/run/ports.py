"""Listening with Uvicorn: what every port of ours shares, and the embedded brain's loopback port for a browser."""

import asyncio
import math
import os
import socket
import threading
import time
from concurrent.futures import Future
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from atlaso.errors import BadInput

MAX_HEAD = 64 * 1024
IN_USE_SECONDS = 600  # after the viewer's last request


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise BadInput(f"cannot listen on {host} port {port} ({cause}); choose another --host or --port") from None
    # Connections inherit it. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def uvicorn_config(app: Any, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http="h11",  # Uvicorn's other parser puts no limit on headers
        h11_max_incomplete_event_size=MAX_HEAD,
        ws="none",
        log_config=None,
        access_log=False,  # it would hold query strings, and with them prompts and one-time links
        server_header=False,
        **options,
    )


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
        config = uvicorn_config(
            self._handle, interface="asgi3", lifespan="off", proxy_headers=False, timeout_graceful_shutdown=2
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
