"""The lock beside each credential file. The kernel holds it, so it dies with its process, and it is never unlinked."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from atlaso.errors import StorageError, Unavailable
from atlaso.system import files


@contextmanager
def locked(credential_path: str, seconds: float) -> Iterator[None]:
    path = credential_path.removesuffix(".json") + ".lock"
    # One object for each path makes it re-entrant within a thread, while threads still exclude each other.
    lock = FileLock(path, mode=0o600, is_singleton=True, fallback_to_soft=False)
    try:
        files.make_folder(os.path.dirname(path))
        lock.acquire(timeout=seconds)
    except Timeout:
        raise Unavailable(f"another program holds {path}; try again") from None
    except OSError as error:
        raise StorageError(f"cannot lock {path}: {error.strerror}; keep the data folder on a local disk") from None
    try:
        yield
    finally:
        lock.release()
