"""Whether the SQLite that came with this Python will do, and which process holds a file's write lock."""

import os
import sqlite3
from contextlib import closing, suppress
from functools import cache
from typing import NamedTuple

from atlaso.errors import StorageError

OLDEST = (3, 35)  # for RETURNING; scripts/install.py asks for the same
_WRITE_LOCK_BYTE = 120  # of the -shm file: https://www.sqlite.org/walformat.html#locks
LACKS_LOG_FIX = (
    f"this Python's SQLite, {sqlite3.sqlite_version}, has a rare race that can damage a database with several writers, "
    "unless its vendor has patched it. atlaso works with it. To be rid of the race, install a Python with SQLite "
    "3.51.3 or later, such as a current one of uv's or conda-forge's, and run scripts/install again"
)


def has_log_fix(version: tuple[int, int, int] = sqlite3.sqlite_version_info) -> bool:
    """Says whether the race in resetting the write-ahead log is mended. scripts/install.py asks the same."""
    return version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)


@cache
def require() -> None:
    with closing(sqlite3.connect(":memory:")) as link:
        searches = link.execute("SELECT sqlite_compileoption_used('ENABLE_FTS5')").fetchone()[0]
    if sqlite3.sqlite_version_info < OLDEST or not searches:
        raise StorageError(
            f"this Python has SQLite {sqlite3.sqlite_version}{'' if searches else ' without FTS5'}, and atlaso needs "
            f"{OLDEST[0]}.{OLDEST[1]} or later with FTS5; run scripts/install again, which finds a Python that has it"
        )


class Holder(NamedTuple):
    pid: int
    program: str
    is_stopped: bool
    is_atlaso: bool
    is_daemon: bool


def lock_holder_of(path: str) -> Holder | None:
    """Only Linux tells."""
    with suppress(OSError, ValueError):
        inode = os.stat(f"{path}-shm").st_ino
        for line in _read("locks").splitlines():
            *_, mode, pid, file, first, last = line.split()
            if mode == "WRITE" and file.endswith(f":{inode}") and int(first) <= _WRITE_LOCK_BYTE <= int(last):
                program, _, state = _read(f"{pid}/stat").partition("(")[2].rpartition(") ")
                command = _read(f"{pid}/cmdline")
                return Holder(int(pid), program, state[:1] in "Tt", "atlaso" in command, "atlaso.daemon" in command)
    return None


def describe_lock(path: str, holder: Holder | None) -> str:
    """Says who has the file, what follows from that, and what the user can do."""
    who = f"process {holder.pid} ({holder.program})" if holder else "another process"
    remedy = "let it finish or end it"
    if holder and holder.is_stopped:
        who, remedy = f"{who}, which is stopped", "resume it (`fg` in its terminal) or end it"
    return f"{path} is held by {who}, so nothing new is saved there for now; {remedy}"


def _read(name: str) -> str:
    with open(f"/proc/{name}", encoding="utf-8", errors="replace") as file:
        return file.read()
