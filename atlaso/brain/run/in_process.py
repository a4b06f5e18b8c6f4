"""An httpx transport that hands each request straight to the application, with no socket between."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
from starlette.types import ASGIApp, Message

from atlaso.brain.refusal import IN_PROCESS

WORKERS = 32


class InProcessTransport(httpx.BaseTransport):
    """Any number of threads and clients may share it. It lives until `stop`, not until a client closes.

    Each request has a worker thread and that thread's event loop to itself, so a route may block on it.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._workers = ThreadPoolExecutor(WORKERS, thread_name_prefix="brain")
        self._loops: dict[int, asyncio.AbstractEventLoop] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        try:
            answer = self._workers.submit(self._answer, request, request.read())
        except RuntimeError:
            raise httpx.ConnectError("the embedded brain has stopped", request=request) from None
        try:
            return answer.result(request.extensions.get("timeout", {}).get("read"))
        except TimeoutError:
            answer.cancel()  # work that has begun goes on, as it would behind a socket
            raise httpx.ReadTimeout("the embedded brain did not answer in time", request=request) from None

    def stop(self) -> None:
        """Refuse new requests, and wait for those under way."""
        self._workers.shutdown()
        for loop in self._loops.values():
            loop.close()

    def _answer(self, request: httpx.Request, content: bytes) -> httpx.Response:
        if (thread := threading.get_ident()) not in self._loops:
            self._loops[thread] = asyncio.new_event_loop()
        return self._loops[thread].run_until_complete(self._exchange(request, content))

    async def _exchange(self, request: httpx.Request, content: bytes) -> httpx.Response:
        scope = {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.4"},
            "http_version": "1.1",
            "method": request.method,
            "scheme": request.url.scheme,
            "path": request.url.path,
            "raw_path": request.url.raw_path.partition(b"?")[0],
            "query_string": request.url.query,
            "root_path": "",
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
            "server": (request.url.host, request.url.port),
            "client": ("127.0.0.1", 0),
            IN_PROCESS: True,
        }
        unread: list[Message] = [{"type": "http.request", "body": content}]
        sent: list[Message] = []

        async def receive() -> Message:
            return unread.pop() if unread else {"type": "http.disconnect"}

        async def send(message: Message) -> None:
            sent.append(message)

        await self._app(scope, receive, send)
        start, *parts = sent
        body = httpx.ByteStream(b"".join(part.get("body", b"") for part in parts))
        return httpx.Response(start["status"], headers=start["headers"], stream=body)
