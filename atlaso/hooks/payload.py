"""The first JSON value on a stream that may be slow, cut off, or never closed."""

import json
import os
import select
import time
from typing import Any

MAX_BYTES = 32 << 20
_PAUSE_SECONDS = 0.02
_DECODER = json.JSONDecoder(strict=False)


def read_payload(source: int, content: bytearray, deadline: float) -> dict[str, Any] | None:
    """An empty object if the stream holds none, and None if it has not said so by the deadline.

    `content` is what was already read, and receives the rest.
    """
    tried, quiet = 0, False
    while len(content) <= MAX_BYTES:
        # Parsing at every chunk that happens to end in a brace would take quadratic time.
        looks_whole = content[-8:].rstrip().endswith(b"}") and len(content) > tried * 1.5
        if len(content) > tried and (looks_whole or quiet):
            tried = len(content)
            if (payload := _parse(content)) is not None:
                return payload
        left = max(0, deadline - time.monotonic())  # what has arrived is read even after it: we were the slow one
        try:
            quiet = not select.select([source], [], [], left if tried == len(content) else min(left, _PAUSE_SECONDS))[0]
            if quiet and tried == len(content):
                return None
            if quiet:
                continue
            chunk = os.read(source, 1 << 20)
        except OSError:
            chunk = b""
        if not chunk:
            return _parse(content) or {}
        content += chunk
    return {}


def _parse(content: bytearray) -> dict[str, Any] | None:
    text = content.decode(errors="replace").lstrip("\ufeff \t\r\n")
    if text[:1] not in ("", "{") and len(content) > 8:  # a shorter one may be a byte order mark cut in two
        return {}
    try:
        value = _DECODER.raw_decode(text)[0]
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else {}
