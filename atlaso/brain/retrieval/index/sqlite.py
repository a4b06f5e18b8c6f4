"""FTS5 for terms. Vectors are stored as blobs and searched in memory, since many Pythons cannot load extensions."""

import json
import threading
from collections.abc import Sequence
from itertools import chain
from typing import Any
from zlib import crc32

import numpy as np
from sqlalchemy import Connection, Row

from atlaso.brain.retrieval.index import Embedded, IndexedTerms, Vectors, cosines, lengths_of

CACHED_BYTES = 220_000_000  # of vectors, besides those of the largest space
_SPACES_A_MATCH = 100  # FTS5 limits the depth of a query

_POSTINGS = """SELECT (SELECT json_group_array(rowid) FROM (
    SELECT rowid FROM index_terms WHERE index_terms MATCH asked.value ORDER BY rowid DESC LIMIT ?
)) FROM json_each(?) AS asked"""
_VECTORS_OF = """SELECT entry, vector FROM index_vectors
    WHERE entry IN (SELECT value FROM json_each(?)) AND length(vector) = ?"""
_VECTORS_ADDED = "SELECT entry, vector FROM index_vectors WHERE space = ? AND id > ? AND id <= ? AND length(vector) = ?"
_SPACES = """SELECT id, size, (SELECT generation FROM index_state),
    (SELECT coalesce(max(id), 0) FROM index_vectors WHERE space = index_spaces.id)
    FROM index_spaces WHERE id IN (SELECT value FROM json_each(?))"""
_LARGE_SPACES = "SELECT id FROM index_spaces WHERE size > 1000 AND layer != 'history' ORDER BY size DESC"


class _Matrix:
    """One space's vectors, in memory."""

    def __init__(self, generation: int, width: int) -> None:
        self.generation, self.width = generation, width
        self.last_row = 0  # of `index_vectors`
        self.entry_count = 0
        self.values = bytearray()  # unlike an array, it grows without being copied
        self._entries = np.empty(0, np.int64)
        self._lengths = np.empty(0, np.float32)

    def extend(self, rows: Sequence[Row[Any, Any]]) -> None:
        entries, vectors = [row.entry for row in rows], _stack(rows)
        self.values += vectors.tobytes()
        self._entries = np.append(self._entries, entries)
        self._lengths = np.append(self._lengths, lengths_of(vectors))
        self.entry_count += len(set(entries))

    def nearest(self, vector: Vectors, count: int, among: list[int] | None) -> list[tuple[float, int]]:
        """Gives cosines and entries, in no order."""
        values = cosines(np.frombuffer(self.values, np.int8).reshape(-1, self.width), vector, self._lengths)
        rows = np.arange(len(values)) if among is None else np.flatnonzero(np.isin(self._entries, among))
        if len(rows) > count:
            rows = rows[values[rows].argpartition(-count)[-count:]]
        return list(zip(values[rows].tolist(), self._entries[rows].tolist(), strict=True))


class SqliteIndex:
    def __init__(self) -> None:
        self._matrices: dict[int, _Matrix] = {}  # by space, the most recently used last
        self._lock = threading.Lock()

    def add_terms(self, conn: Connection, documents: Sequence[IndexedTerms]) -> None:
        conn.exec_driver_sql("INSERT INTO index_terms (rowid, terms) VALUES (?, ?)", _fts_rows(documents))

    def remove_terms(self, conn: Connection, documents: Sequence[IndexedTerms]) -> None:
        command = "INSERT INTO index_terms (index_terms, rowid, terms) VALUES ('delete', ?, ?)"
        conn.exec_driver_sql(command, _fts_rows(documents))

    def clear_terms(self, conn: Connection) -> None:
        conn.exec_driver_sql("INSERT INTO index_terms (index_terms) VALUES ('delete-all')")

    def compact(self, conn: Connection) -> None:
        # A deletion only adds a marker. Merging every segment drops both.
        conn.exec_driver_sql("INSERT INTO index_terms (index_terms) VALUES ('optimize')")

    def postings(self, conn: Connection, spaces: Sequence[int], terms: Sequence[str], most: int) -> list[list[int]]:
        by_group = []
        for start in range(0, len(spaces), _SPACES_A_MATCH):
            group = spaces[start : start + _SPACES_A_MATCH]
            matches = [" OR ".join(f'"{_token(space, term)}"' for space in group) for term in terms]
            lists = conn.exec_driver_sql(_POSTINGS, (most, json.dumps(matches))).scalars()
            by_group.append([json.loads(entries) for entries in lists])
        return [sorted(chain(*lists))[-most:] for lists in zip(*by_group, strict=True)]

    def add_vectors(self, conn: Connection, embedded: Sequence[Embedded]) -> None:
        rows = [(entry, space, vector.tobytes()) for entry, space, vectors in embedded for vector in vectors]
        if rows:
            conn.exec_driver_sql("INSERT INTO index_vectors (entry, space, vector) VALUES (?, ?, ?)", rows)

    def nearest(
        self, conn: Connection, spaces: Sequence[int], vector: Vectors, count: int, among: list[int] | None
    ) -> list[int]:
        with self._lock:
            matrices = self._load(conn, spaces, len(vector))
            found = [near for matrix in matrices for near in matrix.nearest(vector, count, among)]
        return [entry for _, entry in sorted(found, reverse=True)[:count]]

    def cosines(self, conn: Connection, entries: list[int], vectors: Sequence[Vectors]) -> dict[int, float]:
        rows = conn.exec_driver_sql(_VECTORS_OF, (json.dumps(entries), len(vectors[0]))).all()
        if not rows:
            return {}
        stored = _stack(rows)
        highest = np.max([cosines(stored, vector) for vector in vectors], axis=0).tolist()
        return dict(sorted(zip((row.entry for row in rows), highest, strict=True)))  # an entry's highest comes last

    def warm(self, conn: Connection, width: int, *, is_idle: bool) -> None:
        for space in conn.exec_driver_sql(_LARGE_SPACES).scalars().all():
            with self._lock:
                if space in self._matrices or sum(self._sizes()) < CACHED_BYTES / 2:
                    self._load(conn, [space], width)

    def claim(self, conn: Connection, space: int) -> bool:
        return True  # one process has the file; a second would only repeat work, which is checked when saved

    def _load(self, conn: Connection, spaces: Sequence[int], width: int) -> list[_Matrix]:
        """Brings the spaces' matrices up to date. The caller holds the lock."""
        loaded = []
        for space, size, generation, last_row in conn.exec_driver_sql(_SPACES, (json.dumps(spaces),)).all():
            matrix = self._matrices.pop(space, None)
            # The vectors of removed entries stay in memory until they are a tenth of the space.
            if (
                not matrix
                or (matrix.generation, matrix.width) != (generation, width)
                or matrix.entry_count > 1.1 * size
            ):
                matrix = _Matrix(generation, width)
            if last_row > matrix.last_row:
                added = conn.exec_driver_sql(_VECTORS_ADDED, (space, matrix.last_row, last_row, width))
                for rows in added.partitions(2_000):
                    matrix.extend(rows)
                matrix.last_row = last_row
            self._matrices[space] = matrix
            loaded.append(matrix)
        while sum(sorted(self._sizes())[:-1]) > CACHED_BYTES:
            del self._matrices[next(iter(self._matrices))]
        return loaded

    def _sizes(self) -> list[int]:
        return [len(matrix.values) for matrix in self._matrices.values()]


def _token(space: int, term: str) -> str:
    """It is a hash, since FTS5 keeps a deleted entry's tokens for a while, and no file may spell its words."""
    return f"{space}x{crc32(term.encode()):x}"


def _fts_rows(documents: Sequence[IndexedTerms]) -> list[tuple[int, str]]:
    return [
        (entry, " ".join(_token(space, term) for term in dict.fromkeys(terms))) for entry, space, terms in documents
    ]


def _stack(rows: Sequence[Row[Any, Any]]) -> Vectors:
    return np.frombuffer(b"".join(row.vector for row in rows), np.int8).reshape(len(rows), -1)
