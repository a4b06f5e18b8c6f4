"""The first JSON value on a stream that may be slow, cut off, or never closed."""

import json
import time
from typing import TYPE_CHECKING, Any

from atlaso.system import ipc

if TYPE_CHECKING:
    from socket import socket

MAX_BYTES = 32 << 20
_PAUSE_SECONDS = 0.02
_LARGE_BYTES = 1 << 20  # more than a pipe holds, so the host was still writing
_DECODER = json.JSONDecoder(strict=False)


class TooMuch(Exception):
    """The payload is over the limit, or is a large one that had not all arrived by the deadline."""


def read_payload(source: "socket | int", content: bytearray, deadline: float) -> dict[str, Any] | None:
    """An empty object if the stream holds none, and None if it has not said so by the deadline.

    `content` is what was already read, and receives the rest.
    """
    tried, paused = 0, False
    while len(content) <= MAX_BYTES:
        large, closed = len(content) > _LARGE_BYTES, content[-8:].rstrip().endswith(b"}")
        if large and _parse(content[:64]) == {}:  # its start shows that the rest is not worth the wait
            return {}
        # Parsing at every chunk that happens to end in a brace, or at every pause, would take quadratic time.
        if len(content) > tried and ((closed or not large) if paused else (closed and len(content) > tried * 1.5)):
            tried = len(content)
            if (payload := _parse(content)) is not None:
                return payload
        left = max(0, deadline - time.monotonic())  # what has arrived is read even after it: we were the slow one
        if paused and not left:
            if large:
                break
            return None
        chunk = ipc.read_within(source, left if paused else min(left, _PAUSE_SECONDS))
        if chunk == b"":
            return _parse(content) or {}
        content += chunk or b""
        paused = chunk is None
    raise TooMuch


def _parse(content: bytearray) -> dict[str, Any] | None:
    text = content.decode(errors="replace").lstrip("\ufeff \t\r\n")
    if text[:1] not in ("", "{") and len(content) > 8:  # a shorter one may be a byte order mark cut in two
        return {}
    try:
        value = _DECODER.raw_decode(text)[0]
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else {}
