"""An httpx transport that hands each request straight to the application, with no socket between."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import httpx
from starlette.types import ASGIApp, Message

T = TypeVar("T")
IN_PROCESS = "atlaso.in_process"  # a key of the ASGI scope, which nothing that arrives over TCP can set


class InProcessTransport(httpx.BaseTransport):
    """Any number of threads and clients may share it. It lives until `stop`, not until a client closes."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="brain", daemon=True)
        self._thread.start()
        self._lock = threading.Lock()
        self._stopped = False

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        timeout = request.extensions.get("timeout", {}).get("read")
        try:
            return self.run(self._exchange(request, request.read()), timeout)
        except TimeoutError:  # the work goes on, as it would behind a socket
            raise httpx.ReadTimeout("the embedded brain did not answer in time", request=request) from None
        except CancelledError:
            raise httpx.ConnectError("the embedded brain has stopped", request=request) from None

    def run(self, work: Coroutine[Any, Any, T], timeout: float | None = None) -> T:
        """Run a coroutine on the application's event loop, and wait for it."""
        with self._lock:
            if self._stopped:
                work.close()
                raise CancelledError
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
        return future.result(timeout)

    def stop(self, grace: float) -> None:
        """Refuse new requests, and give those under way `grace` seconds."""
        with self._lock:
            if self._stopped:
                return
            self._stopped = True
        asyncio.run_coroutine_threadsafe(_finish_other_tasks(grace), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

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


async def _finish_other_tasks(grace: float) -> None:
    if others := asyncio.all_tasks() - {asyncio.current_task()}:
        _, late = await asyncio.wait(others, timeout=grace)
        for task in late:
            task.cancel()
        await asyncio.gather(*late, return_exceptions=True)
