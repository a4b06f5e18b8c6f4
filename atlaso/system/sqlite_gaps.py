"""Zeroes the one place in an SQLite file where `secure_delete` leaves old rows, without rewriting the file.

When SQLite repacks a page, the former cells stay in the page's unallocated gap, between its cell pointers and its
content (https://www.sqlite.org/fileformat2.html#b_tree_pages). No SQL reaches those bytes, and SQLite never reads them.
"""

import os
import sqlite3
import struct
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from typing import BinaryIO

_ALONE = nullcontext()
_PAGES_A_READ = 64
_HEADER_SIZE = {2: 12, 10: 8, 13: 8}  # by the first byte of the pages that hold rows or index keys
_MOST_PAGES = 2**25  # any other page starts with a page number, whose first byte is 0 or 1 below this


class Gaps:
    """Close it only after the connections: closing any descriptor of a file drops the process's locks on it."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file: BinaryIO | None = None

    def wipe(self, link: sqlite3.Connection, writer: AbstractContextManager[object] = _ALONE) -> bool:
        """Also empties the log. False if another connection kept it from that, and it must be tried again.

        `writer` is the caller's own lock among writers, which is not held for the long part, the search.
        """
        size, pages, has_maps, version = (
            link.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_size", "page_count", "auto_vacuum", "user_version")
        )
        with writer:
            if has_maps or pages >= _MOST_PAGES:  # a page's kind cannot be told from its first byte
                link.execute("VACUUM")
                return _empty_log(link)
            if not _empty_log(link):
                return False
        file = self._file = self._file or open(self._path, "r+b", buffering=0)  # noqa: SIM115
        # A row that is already deleted can get into no other gap meanwhile. The first page holds only the schema.
        reads = range(size, os.path.getsize(self._path), size * _PAGES_A_READ)
        suspect = [position for position in reads if _used_gaps(file, position, size)]
        with writer:
            if not _empty_log(link):
                return False
            link.execute("BEGIN IMMEDIATE")  # with the log empty and the write lock held, nothing changes the file
            try:
                if os.path.getsize(f"{self._path}-wal"):
                    return False
                _zero(file, [gap for position in suspect for gap in _used_gaps(file, position, size)])
                # A cached page would bring its gap back when next written. A write makes the others drop theirs.
                link.execute("PRAGMA shrink_memory")
                link.execute(f"PRAGMA user_version = {version}")
            finally:
                link.execute("COMMIT")
        return True

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


def _used_gaps(file: BinaryIO, position: int, size: int) -> list[tuple[int, int]]:
    """The place and length of each gap that is not all zeros, in the next few pages."""
    file.seek(position)
    chunk, zeros, found = file.read(size * _PAGES_A_READ), memoryview(bytes(size)), []
    headers = struct.iter_unpack(f">B2xHH{size - 7}x", chunk[: len(chunk) // size * size])
    for page, (kind, cells, end) in zip(count(0, size), headers, strict=False):
        if kind in _HEADER_SIZE:
            start = _HEADER_SIZE[kind] + 2 * cells  # after a pointer for each cell
            if start < end <= size and not chunk.startswith(zeros[start:end], page + start):
                found.append((position + page + start, end - start))
    return found


def _zero(file: BinaryIO, gaps: list[tuple[int, int]]) -> None:
    for position, length in gaps:
        file.seek(position)
        file.write(bytes(length))
    if gaps:
        os.fsync(file.fileno())


def _empty_log(link: sqlite3.Connection) -> bool:
    return not link.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
