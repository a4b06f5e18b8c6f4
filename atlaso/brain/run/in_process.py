"""An httpx transport that hands each request straight to the application, with no socket between."""

import atexit
from contextlib import ExitStack

import httpx
from anyio.from_thread import start_blocking_portal
from starlette.types import ASGIApp, Receive, Scope, Send

from atlaso.brain.accounts.address import IN_PROCESS


class InProcessTransport(httpx.BaseTransport):
    """Any number of threads and clients may share it. It lives until `stop`, not until a client closes."""

    def __init__(self, app: ASGIApp) -> None:
        async def marked_app(scope: Scope, receive: Receive, send: Send) -> None:
            await app({**scope, IN_PROCESS: True}, receive, send)

        self._transport = httpx.ASGITransport(marked_app)
        self._running = ExitStack()
        self._event_loop = self._running.enter_context(start_blocking_portal())
        atexit.register(self.stop)  # any later, the loop's thread would be frozen, and ending it would hang

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.read()
        try:
            answer = self._event_loop.start_task_soon(self._exchange, request)
        except RuntimeError:
            raise httpx.ConnectError("the embedded brain has stopped", request=request) from None
        try:
            return answer.result(request.extensions.get("timeout", {}).get("read"))
        except TimeoutError:
            answer.cancel()  # work that has begun goes on, as it would behind a socket
            raise httpx.ReadTimeout("the embedded brain did not answer in time", request=request) from None

    def stop(self) -> None:
        """Refuses new requests, and waits for those under way."""
        atexit.unregister(self.stop)
        self._running.close()

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        response = await self._transport.handle_async_request(request)
        body = httpx.ByteStream(await response.aread())
        return httpx.Response(response.status_code, headers=response.headers, stream=body)
