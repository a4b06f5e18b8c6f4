"""Zeroes the one place in an SQLite file where `secure_delete` leaves old rows, without rewriting the file.

When SQLite repacks a page, the former cells stay in the page's unallocated gap, between its cell pointers and its
content (https://www.sqlite.org/fileformat2.html#b_tree_pages). No SQL reaches those bytes, and SQLite never reads them.

The first wipe searches the whole file. After that a gap can fill only in a page that is written, and the log names
each of those. So a later wipe looks at them alone, unless the log was begun anew by anything but a wipe.
"""

import os
import sqlite3
import struct
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import count
from typing import BinaryIO

LONG_LOG = 3_000_000  # bytes. SQLite would begin it anew at 1,000 pages, which are 4 MB
KEEPING_UP_SECONDS = 0.1  # the wait for readers, of a wipe that nobody asked for

_ALONE = nullcontext()
_PAGES_A_READ = 64
_HEADER_SIZE = {2: 12, 10: 8, 13: 8}  # by the first byte of the pages that hold rows or index keys
_MOST_PAGES = 2**25  # any other page starts with a page number, whose first byte is 0 or 1 below this
_LOG_HEADER, _FRAME_HEADER = 32, 24
_SALTS = slice(16, 24)  # in the log's header; they change whenever it is begun anew

Writer = AbstractContextManager[object]


class Gaps:
    """Close it only after the connections: closing any descriptor of a file drops the process's locks on it."""

    def __init__(self, path: str) -> None:
        self._path, self._log = path, f"{path}-wal"
        self._file: BinaryIO | None = None
        self._salts: bytes | None = None  # of the log that the last wipe began, if that left no gap anywhere

    def wipe(self, link: sqlite3.Connection, writer: Writer = _ALONE, seconds: float | None = None) -> bool:
        """Also empties the log. False if another connection kept it from that, and it must be tried again.

        `writer` is the caller's own lock among writers, which is not held for the long part, the search.
        `seconds` is how long to wait for readers, in place of the connection's own limit.
        """
        size, pages, has_maps = (_pragma(link, name) for name in ("page_size", "page_count", "auto_vacuum"))
        salts, self._salts = self._salts, None
        with _waiting(link, seconds):
            try:
                with writer:
                    if has_maps or pages >= _MOST_PAGES:  # a page's kind cannot be told from its first byte
                        link.execute("VACUUM")
                        _empty_log(link)
                        return True
                    was_whole, salts = self._clear(link, size, salts)
                if not was_whole:
                    # A row that is already deleted can get into no other gap meanwhile.
                    reads = range(size, os.path.getsize(self._path), size * _PAGES_A_READ)
                    suspect = [at for at in reads if _used_gaps(self._open(), at, size, _PAGES_A_READ)]
                    with writer:
                        was_whole, salts = self._clear(link, size, salts, suspect)
            except _InUse:
                return False
        self._salts = salts if was_whole else None
        return True

    def is_due(self) -> bool:
        """Whether a wipe now would spare the next one a search of the whole file."""
        with suppress(OSError):
            return self._salts is not None and os.path.getsize(self._log) > LONG_LOG
        return False

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = self._salts = None

    def _clear(
        self, link: sqlite3.Connection, size: int, salts: bytes | None, suspect: Iterable[int] = ()
    ) -> tuple[bool, bytes | None]:
        """Zeroes the gaps of the log's pages and of the suspect reads.

        Gives whether the log had every write since it got those salts, and the salts of the new log.
        """
        others_writes = _pragma(link, "data_version")
        found, logged = self._read_log(size)
        _empty_log(link)
        link.execute("BEGIN IMMEDIATE")  # with the log empty and the write lock held, nothing changes the file
        try:
            if os.path.getsize(self._log):
                raise _InUse
            file = self._open()
            # The first page holds only the schema.
            reads = [((page - 1) * size, 1) for page in sorted(logged - {1})] + [(at, _PAGES_A_READ) for at in suspect]
            _zero(file, {gap for at, pages in reads for gap in _used_gaps(file, at, size, pages)})
            # A cached page would bring its gap back when next written. A write makes the others drop theirs.
            link.execute("PRAGMA shrink_memory")
            link.execute(f"PRAGMA user_version = {_pragma(link, 'user_version')}")
        finally:
            link.execute("COMMIT")
        begun, _ = self._read_log(size)
        return (found == salts, begun) if _pragma(link, "data_version") == others_writes else (False, None)

    def _read_log(self, size: int) -> tuple[bytes, set[int]]:
        """Its salts, and the numbers of the pages in it."""
        with open(self._log, "rb", buffering=0) as log:
            salts, pages = log.read(_LOG_HEADER)[_SALTS], set()
            for frame in range(_LOG_HEADER, os.fstat(log.fileno()).st_size, _FRAME_HEADER + size):
                log.seek(frame)
                pages.add(int.from_bytes(log.read(4)))
        return salts, pages - {0}

    def _open(self) -> BinaryIO:
        self._file = self._file or open(self._path, "r+b", buffering=0)  # noqa: SIM115
        return self._file


class _InUse(Exception):
    """Another connection reads or writes the log."""


def _pragma(link: sqlite3.Connection, name: str) -> int:
    return int(link.execute(f"PRAGMA {name}").fetchone()[0])


@contextmanager
def _waiting(link: sqlite3.Connection, seconds: float | None) -> Iterator[None]:
    usual = _pragma(link, "busy_timeout")
    link.execute(f"PRAGMA busy_timeout = {usual if seconds is None else int(seconds * 1000)}")
    try:
        yield
    finally:
        link.execute(f"PRAGMA busy_timeout = {usual}")


def _used_gaps(file: BinaryIO, position: int, size: int, pages: int) -> list[tuple[int, int]]:
    """The place and length of each gap that is not all zeros, in that many pages."""
    file.seek(position)
    chunk, zeros, found = file.read(size * pages), memoryview(bytes(size)), []
    headers = struct.iter_unpack(f">B2xHH{size - 7}x", chunk[: len(chunk) // size * size])
    for page, (kind, cells, end) in zip(count(0, size), headers, strict=False):
        if kind in _HEADER_SIZE:
            start = _HEADER_SIZE[kind] + 2 * cells  # after a pointer for each cell
            if start < end <= size and not chunk.startswith(zeros[start:end], page + start):
                found.append((position + page + start, end - start))
    return found


def _zero(file: BinaryIO, gaps: set[tuple[int, int]]) -> None:
    for position, length in sorted(gaps):
        file.seek(position)
        file.write(bytes(length))
    if gaps:
        os.fsync(file.fileno())


def _empty_log(link: sqlite3.Connection) -> None:
    if _pragma(link, "wal_checkpoint(TRUNCATE)"):
        raise _InUse
