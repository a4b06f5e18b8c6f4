"""How the brain listens, and how it says no."""

import math
import os
import socket

from starlette.responses import JSONResponse

from atlaso.errors import BadInput

IN_PROCESS = "atlaso.in_process"  # a key of the ASGI scope, which nothing that arrives over TCP can set


class Refusal(Exception):
    """Raise it anywhere in a request. The cause is for programs; the message is for people."""

    def __init__(self, status: int, cause: str, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status, self.cause, self.message, self.retry_after = status, cause, message, retry_after

    def response(self) -> JSONResponse:
        headers = {"X-Atlaso-Error": self.cause}
        if self.retry_after is not None:
            headers["Retry-After"] = str(max(1, math.ceil(self.retry_after)))
        if self.status == 401:
            headers["WWW-Authenticate"] = f'Bearer error="{self.cause}"'
        message = self.message.encode(errors="replace").decode()  # it may quote half a surrogate pair
        return JSONResponse({"error": self.cause, "message": message}, self.status, headers)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise BadInput(f"cannot listen on {host} port {port} ({cause}); choose another --host or --port") from None
    # Connections inherit it. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
