"""`ATLASO_DEBUG`: a line for each hook call. It gives sizes and no text, so `forget` has nothing to find here."""

import json
import os
import time
from contextlib import suppress

from atlaso.hosts.base.events import Event
from atlaso.records import timestamp
from atlaso.scrubbing.scrubber import scrub
from atlaso.system import files

MAX_BYTES = 1 << 20


def log(folder: str, event: Event, context: str, notices: list[str], seconds: float, by_daemon: bool) -> None:
    entry = {
        "at": timestamp(time.time()),
        "event": event.kind,
        "session": event.session,
        "by": "daemon" if by_daemon else "hook",
        "ms": round(seconds * 1000, 1),
        "characters": {"prompt": len(event.prompt), "reply": len(event.reply), "injected": len(context)},
        "notices": notices,
    }
    append(folder, event.tool, json.dumps(entry))


def append(folder: str, name: str, text: str) -> None:
    """Keeps `logs/<name>.log` and one older file."""
    path = os.path.join(folder, "logs", f"{name}.log")
    with suppress(OSError):
        files.make_folder(os.path.dirname(path))
        with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
            file.write(scrub(text).encode(errors="replace") + b"\n")
        if os.path.getsize(path) > MAX_BYTES:
            os.replace(path, f"{path}.1")
