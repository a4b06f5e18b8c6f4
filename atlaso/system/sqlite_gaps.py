"""Zeroes the one place in an SQLite file where `secure_delete` leaves old rows, without rewriting the file.

When SQLite repacks a page, the former cells stay in the page's unallocated gap, between its cell pointers and its
content (https://www.sqlite.org/fileformat2.html#b_tree_pages). No SQL reaches those bytes, and SQLite never reads them.
"""

import os
import sqlite3
from typing import BinaryIO

_PAGES_A_READ = 64
_HEADER_SIZE = {2: 12, 10: 8, 13: 8}  # by the first byte of the pages that hold rows or index keys
_MOST_PAGES = 2**25  # any other page starts with a page number, whose first byte is 0 or 1 below this


class Gaps:
    """Close it only after the connections: closing any descriptor of a file drops the process's locks on it."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file: BinaryIO | None = None

    def wipe(self, link: sqlite3.Connection) -> bool:
        """Also empties the log. False if another connection kept it from that, and it must be tried again."""
        size, pages, has_maps, version = (
            link.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_size", "page_count", "auto_vacuum", "user_version")
        )
        if has_maps or pages >= _MOST_PAGES:  # a page's kind cannot be told from its first byte
            link.execute("VACUUM")
            return _empty_log(link)
        if not _empty_log(link):
            return False
        link.execute("BEGIN IMMEDIATE")  # with the log empty and the write lock held, nothing changes the file
        try:
            if os.path.getsize(f"{self._path}-wal"):
                return False
            self._zero(size)
            # A cached page would bring its gap back when it is next written. A write makes the others drop theirs.
            link.execute("PRAGMA shrink_memory")
            link.execute(f"PRAGMA user_version = {version}")
        finally:
            link.execute("COMMIT")
        return True

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _zero(self, size: int) -> None:
        from struct import Struct  # hooks load this module

        read_header = Struct(">3xHH").unpack_from  # the number of cells, and where their content starts
        file = self._file = self._file or open(self._path, "r+b", buffering=0)  # noqa: SIM115
        zeros, position, wrote = memoryview(bytes(size)), size, False  # the first page holds only the schema
        while True:
            file.seek(position)
            if not (chunk := file.read(size * _PAGES_A_READ)):
                break
            for page, kind in zip(range(0, len(chunk), size), chunk[::size], strict=True):
                if header := _HEADER_SIZE.get(kind):
                    cells, content = read_header(chunk, page)
                    start = header + 2 * cells
                    if start < content <= size and not chunk.startswith(zeros[start:content], page + start):
                        file.seek(position + page + start)
                        file.write(zeros[start:content])
                        wrote = True
            position += len(chunk)
        if wrote:
            os.fsync(file.fileno())


def _empty_log(link: sqlite3.Connection) -> bool:
    return not link.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
