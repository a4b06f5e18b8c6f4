"""Uvicorn's quick HTTP parser, with the limit on headers that only its slow one has."""

import os
import socket
from importlib.util import find_spec
from typing import Any

from atlaso.errors import BadInput

MAX_HEAD = 64 * 1024


def protocol() -> Any:
    """For `uvicorn.Config.http`."""
    if not find_spec("httptools"):
        return "h11"
    from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

    class Bounded(HttpToolsProtocol):
        buffered = 0  # bytes since the parser last handed anything on

        def data_received(self, data: bytes) -> None:
            self.buffered += len(data)
            super().data_received(data)
            if self.buffered > MAX_HEAD and not self.transport.is_closing():
                self.send_400_response(f"The headers are larger than {MAX_HEAD >> 10} KiB.")

        def on_headers_complete(self) -> None:
            self.buffered = 0
            super().on_headers_complete()

        def on_body(self, body: bytes) -> None:
            self.buffered = 0
            super().on_body(body)

    return Bounded


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise BadInput(f"cannot listen on {host} port {port} ({cause}); choose another --host or --port") from None
    # Connections inherit it. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
