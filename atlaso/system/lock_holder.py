"""Which process holds the write lock of an SQLite file. Only Linux tells."""

import os
from contextlib import suppress
from typing import NamedTuple

_WRITE_LOCK_BYTE = 120  # of the -shm file: https://www.sqlite.org/walformat.html#locks


class Holder(NamedTuple):
    pid: int
    program: str
    is_stopped: bool
    is_atlaso: bool
    is_daemon: bool


def find(path: str) -> Holder | None:
    with suppress(OSError, ValueError):
        inode = os.stat(f"{path}-shm").st_ino
        for line in _read("locks").splitlines():
            *_, mode, pid, file, first, last = line.split()
            if mode == "WRITE" and file.endswith(f":{inode}") and int(first) <= _WRITE_LOCK_BYTE <= int(last):
                program, _, state = _read(f"{pid}/stat").partition("(")[2].rpartition(") ")
                command = _read(f"{pid}/cmdline")
                return Holder(int(pid), program, state[:1] in "Tt", "atlaso" in command, "atlaso.daemon" in command)
    return None


def describe(path: str, holder: Holder | None) -> str:
    """Says who has the file, what follows from that, and what the user can do."""
    who = f"process {holder.pid} ({holder.program})" if holder else "another process"
    remedy = "let it finish or end it"
    if holder and holder.is_stopped:
        who, remedy = f"{who}, which is stopped", "resume it (`fg` in its terminal) or end it"
    return f"{path} is held by {who}, so nothing new is saved there for now; {remedy}"


def _read(name: str) -> str:
    with open(f"/proc/{name}", encoding="utf-8", errors="replace") as file:
        return file.read()
