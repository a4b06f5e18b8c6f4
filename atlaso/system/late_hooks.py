"""The queue of hooks that are finishing in the background.

Each has a ticket: a file in `late/` that is named by its time, and locked while its process lives. The process empties
it when its work is done, so a ticket that is free and not empty tells of work that was lost.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from atlaso.system import files
from atlaso.system.files import native

_FOLDER = "late"
_NEW_SECONDS = 10  # so new a ticket may be about to be locked


def take_ticket(folder: str) -> tuple[str, int]:
    """Gives the name of a new last ticket, and a descriptor that holds it."""
    files.make_folder(os.path.join(folder, _FOLDER))
    name = f"{time.time_ns()}-{os.getpid()}"
    while (handle := native.lock(os.path.join(folder, _FOLDER, name))) is None:
        time.sleep(0.001)  # whoever looks at the queue has it for an instant
    return name, handle


def write_ticket(handle: int, content: bytes) -> None:
    with suppress(OSError):  # a full disk must not stop the work itself
        os.ftruncate(handle, 0)
        os.lseek(handle, 0, os.SEEK_SET)
        os.write(handle, content)


def wait_for(folder: str, seconds: float, before: str | None = None) -> bool:
    """Waits for those that are in the queue now, or those ahead of one ticket. Says whether they have ended."""
    deadline = time.monotonic() + seconds
    for name in _tickets(folder):
        while (not before or name < before) and _is_held(folder, name):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.02)
    return True


def longest_wait(folder: str) -> float:
    """Gives the seconds for which the first in the queue has waited."""
    return next((_age(name) for name in _tickets(folder) if _is_held(folder, name)), 0)


def take_abandoned(folder: str) -> Iterator[bytes]:
    """Yields what each abandoned ticket says, and removes it once the caller has dealt with that."""
    for name in _tickets(folder):
        path = os.path.join(folder, _FOLDER, name)
        if (handle := _lock(folder, name)) is not None:
            with open(handle, "rb") as ticket:
                if content := ticket.read():
                    yield content
            if content or _age(name) > _NEW_SECONDS:
                with suppress(OSError):
                    files.remove(path)


def _tickets(folder: str) -> list[str]:
    with suppress(OSError):
        return sorted(name for name in os.listdir(os.path.join(folder, _FOLDER)) if name.replace("-", "").isdigit())
    return []


def _age(name: str) -> float:
    return abs(time.time() - int(name.partition("-")[0]) / 1e9)


def _lock(folder: str, name: str) -> int | None:
    with suppress(OSError):
        return native.lock(os.path.join(folder, _FOLDER, name))
    return None


def _is_held(folder: str, name: str) -> bool:
    with suppress(OSError):
        if (handle := native.lock(os.path.join(folder, _FOLDER, name))) is None:
            return True
        os.close(handle)
    return False
