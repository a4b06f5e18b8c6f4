"""FTS5 for terms. Vectors are stored as blobs and searched in memory, since many Pythons cannot load extensions."""

import json
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import reduce
from itertools import chain
from typing import Any
from zlib import crc32

import numpy as np
from sqlalchemy import Connection

from atlaso.brain.db.prepared import fetch
from atlaso.brain.retrieval.index.protocol import Embedded, Ids, IndexedTerms, Vectors, cosines, dots, keyed

CACHED_VECTORS = 500_000  # about 220 MB with the default model
EXACT_UP_TO = 1_000  # vectors in a space; past that a scan of their signs picks the ones to compare exactly
SHORTLIST_FACTOR = 16
_SPACES_A_MATCH = 100
_BLOCK = 32_768  # vectors
_POSTINGS = (
    "SELECT (SELECT json_group_array(rowid) FROM "
    "(SELECT rowid FROM index_terms WHERE index_terms MATCH asked.value ORDER BY rowid DESC LIMIT ?)) "
    "FROM json_each(?) AS asked"
)
_VECTORS = (
    "SELECT entry, vector FROM index_vectors WHERE entry IN (SELECT value FROM json_each(?)) AND length(vector) = ?"
)
_HEADS = (
    "SELECT id, size, (SELECT max(id) FROM index_vectors WHERE space = index_spaces.id), "
    "(SELECT generation FROM index_state) FROM index_spaces WHERE id IN (SELECT value FROM json_each(?))"
)
# The largest spaces that prompts search, as many as the cache holds.
_LARGE = (
    "SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY size DESC, id) AS total FROM index_spaces "
    "WHERE size > ? AND layer != 'history') WHERE total <= ?"
)


class SqliteIndex:
    def __init__(self) -> None:
        self._cache: OrderedDict[int, _Matrix] = OrderedDict()
        self._cache_lock = threading.Lock()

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
        groups = [spaces[at : at + _SPACES_A_MATCH] for at in range(0, len(spaces), _SPACES_A_MATCH)]
        matches = [" OR ".join(f'"{_token(space, term)}"' for space in group) for term in terms for group in groups]
        lists = [json.loads(entries) for (entries,) in fetch(conn, _POSTINGS, (most, json.dumps(matches)))]
        if (parts := len(groups)) > 1:
            return [sorted(chain(*lists[at : at + parts]))[-most:] for at in range(0, len(lists), parts)]
        return lists

    def add_vectors(self, conn: Connection, embedded: Sequence[Embedded]) -> None:
        if rows := [(entry, space, vector.tobytes()) for entry, space, vectors in embedded for vector in vectors]:
            conn.exec_driver_sql("INSERT INTO index_vectors (entry, space, vector) VALUES (?, ?, ?)", rows)

    def clear_vectors(self, conn: Connection) -> None:
        conn.exec_driver_sql("DELETE FROM index_vectors")

    def nearest(
        self,
        conn: Connection,
        spaces: Sequence[int],
        vector: Vectors,
        count: int,
        among: Ids | None,
        size: int | None = None,
    ) -> list[int]:
        with self._cache_lock:
            matrices = self._matrices(conn, spaces, len(vector))
            found = [near for matrix in matrices for near in matrix.nearest(vector, count, among)]
        return [entry for _, entry in sorted(found, reverse=True)[:count]]

    def warm(self, conn: Connection, width: int, space: int | None = None) -> None:
        large = conn.exec_driver_sql(_LARGE, (EXACT_UP_TO, CACHED_VECTORS)).scalars()
        with self._cache_lock:
            self._matrices(conn, [found for found in large if space in (None, found)], width)

    def cosines(self, conn: Connection, entries: Sequence[int], vectors: Sequence[Vectors]) -> dict[int, float]:
        rows = fetch(conn, _VECTORS, (json.dumps(list(entries)), len(vectors[0])))
        stored = _stack(rows, len(vectors[0]))
        values = reduce(np.maximum, [cosines(stored, vector) for vector in vectors]).tolist()
        return dict(sorted(zip((row[0] for row in rows), values, strict=True)))  # an entry's highest comes last

    def claim(self, conn: Connection, space: int) -> bool:
        return True  # one process has the file; a second would only repeat work, which is checked when saved

    def _matrices(self, conn: Connection, spaces: Sequence[int], width: int) -> list["_Matrix"]:
        heads = fetch(conn, _HEADS, (json.dumps(list(spaces)),))
        return [self._current(conn, space, size, last, made, width) for space, size, last, made in heads if last]

    def _current(self, conn: Connection, space: int, size: int, last: int, generation: int, width: int) -> "_Matrix":
        matrix = self._cache.pop(space, None)
        # A removed entry's vectors stay in memory until they are a tenth of the space.
        if not matrix or matrix.made_for != (generation, width) or matrix.entry_count > size * 1.1:
            matrix = _Matrix(generation, width)
        self._cache[space] = matrix
        if last > matrix.last:
            rows = conn.exec_driver_sql(
                "SELECT entry, vector FROM index_vectors WHERE space = ? AND id > ? AND id <= ? AND length(vector) = ?",
                (space, matrix.last, last, width),
            )
            for part in rows.partitions(4096):
                matrix.extend(np.array([row[0] for row in part]), _stack(part, width))
            matrix.last = last
            while len(self._cache) > 1 and sum(held.count for held in self._cache.values()) > CACHED_VECTORS:
                self._cache.popitem(last=False)
        return matrix


class _Matrix:
    """One space's vectors, and their signs as bits."""

    def __init__(self, generation: int, width: int) -> None:
        self.made_for = (generation, width)
        self.last = self.count = self.entry_count = 0
        self._entries = np.empty(0, np.int64)
        self._vectors = np.empty((0, width), np.int8)
        self._squares = np.empty(0, np.float32)
        self._signs = np.empty((0, -(-width // 64)), np.uint64, order="F")

    def extend(self, entries: Ids, vectors: Vectors) -> None:
        start, end = self.count, self.count + len(entries)
        if end > len(self._entries):
            held = (self._entries, self._vectors, self._squares, self._signs)
            self._entries, self._vectors, self._squares, self._signs = (_grown(a, start, end * 3 // 2) for a in held)
        self._entries[start:end], self._vectors[start:end] = entries, vectors
        self._squares[start:end], self._signs[start:end] = dots(vectors, vectors), _signs(vectors)
        self.count = end
        self.entry_count += len(set(entries.tolist()))

    def nearest(self, vector: Vectors, count: int, among: Ids | None) -> list[tuple[float, int]]:
        rows = None if among is None else np.flatnonzero(np.isin(self._entries[: self.count], among))
        shortlist = count * SHORTLIST_FACTOR
        if (self.count if rows is None else len(rows)) > max(EXACT_UP_TO, shortlist):
            distances = self._distances(vector)
            rows = _least(distances, shortlist) if rows is None else rows[_least(distances[rows], shortlist)]
        chosen = slice(self.count) if rows is None else rows
        values = cosines(self._vectors[chosen], vector, self._squares[chosen])
        best = values.argsort()[-count:]
        return list(zip(values[best].tolist(), self._entries[chosen][best].tolist(), strict=True))

    def _distances(self, vector: Vectors) -> Any:
        """In how many signs each vector differs. A block at a time, which stays in the processor's cache."""
        distances, asked = np.zeros(self.count, np.uint16), _signs(vector[None])[0]
        for start in range(0, self.count, _BLOCK):
            block = distances[start : start + _BLOCK]
            for column, bits in enumerate(asked):
                block += np.bitwise_count(self._signs[start : start + len(block), column] ^ bits)
        return distances


def _token(space: int, term: str) -> str:
    """A hash, since FTS5 keeps a deleted entry's tokens until it next merges them, and no file may spell its words."""
    return keyed(space, f"{crc32(term.encode()):x}")


def _least(values: Any, count: int) -> Any:
    """Their places. The least of the first block bound the least of all, so only a few need sorting."""
    first = values[: max(_BLOCK, count)]
    places = np.flatnonzero(values <= np.partition(first, count - 1)[count - 1])
    return places[np.argpartition(values[places], count - 1)[:count]]


def _fts_rows(documents: Sequence[IndexedTerms]) -> list[tuple[int, str]]:
    return [
        (entry, " ".join(_token(space, term) for term in dict.fromkeys(terms))) for entry, space, terms in documents
    ]


def _stack(rows: Sequence[Any], width: int) -> Vectors:
    return np.frombuffer(b"".join(row[1] for row in rows), np.int8).reshape(-1, width)


def _signs(vectors: Vectors) -> Any:
    bits = np.zeros((len(vectors), -(-vectors.shape[1] // 64) * 64), np.bool_)
    bits[:, : vectors.shape[1]] = vectors > 0
    return np.packbits(bits, axis=1).view(np.uint64)


def _grown(array: Any, used: int, capacity: int) -> Any:
    larger = np.empty((capacity, *array.shape[1:]), array.dtype, order="F" if array.dtype == np.uint64 else "C")
    larger[:used] = array[:used]
    return larger
