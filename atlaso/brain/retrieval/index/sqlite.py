"""FTS5 for terms. Vectors are stored as blobs and searched in memory, since many Pythons cannot load extensions."""

import json
import threading
from collections import OrderedDict
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from sqlalchemy import Connection

from atlaso.brain.retrieval.index.matrix import EXACT_UP_TO, Matrix, highest_cosines
from atlaso.brain.retrieval.index.protocol import Embedded, Ids, IndexedTerms, Vectors, keyed

CACHED_BYTES = 220_000_000
WHOLE_UP_TO = 50_000  # entries in a space; past that its vectors stay on disk, and only a shortlist is read
_SPACES_A_MATCH = 100
_POSTINGS = (
    "SELECT (SELECT json_group_array(rowid) FROM "
    "(SELECT rowid FROM index_terms WHERE index_terms MATCH asked.value ORDER BY rowid DESC LIMIT ?)) "
    "FROM json_each(?) AS asked"
)
_VECTORS = "SELECT entry, vector FROM index_vectors WHERE {} IN (SELECT value FROM json_each(?)) AND length(vector) = ?"
_ADDED = (
    "SELECT entry, vector, id FROM index_vectors WHERE space = ? AND id > ? AND id <= ? AND length(vector) = ? "
    "ORDER BY id LIMIT 4096"
)
_HEADS = (
    "SELECT id, size, (SELECT max(id) FROM index_vectors WHERE space = index_spaces.id), "
    "(SELECT generation FROM index_state) FROM index_spaces WHERE id IN (SELECT value FROM json_each(?))"
)
_LARGE = "SELECT id FROM index_spaces WHERE size > ? AND layer != 'history' ORDER BY size DESC"


class _Held(NamedTuple):
    matrix: Matrix
    made_for: tuple[int, int]  # the generation and the width of its vectors
    last: int  # the last row of `index_vectors` that it has


class SqliteIndex:
    def __init__(self) -> None:
        self._cache: OrderedDict[int, _Held] = OrderedDict()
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
        lists = [json.loads(entries) for (entries,) in conn.exec_driver_sql(_POSTINGS, (most, json.dumps(matches)))]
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
            found = [near for matrix in matrices if matrix.is_whole for near in matrix.nearest(vector, count, among)]
            likely = [key for matrix in matrices if not matrix.is_whole for key in matrix.likely(vector, count, among)]
        if likely:
            found += [(cosine, entry) for entry, cosine in _stored_cosines(conn, "id", likely, [vector]).items()]
        return [entry for _, entry in sorted(found, reverse=True)[:count]]

    def warm(self, conn: Connection, width: int, space: int | None = None) -> None:
        large = [each for (each,) in conn.exec_driver_sql(_LARGE, (EXACT_UP_TO,))]
        for each in large if space is None else [space]:
            with self._cache_lock:
                if each in self._cache or (each in large and self._bytes() < CACHED_BYTES / 2):
                    self._matrices(conn, [each], width)

    def cosines(
        self, conn: Connection, spaces: Sequence[int], entries: Sequence[int], vectors: Sequence[Vectors]
    ) -> dict[int, float]:
        found, width = dict[int, float](), len(vectors[0])
        with self._cache_lock:
            for held in filter(None, map(self._cache.get, spaces)):
                found |= held.matrix.cosines(entries, vectors) if held.made_for[1] == width else {}
        if rest := [entry for entry in entries if entry not in found]:
            found |= _stored_cosines(conn, "entry", rest, vectors)
        return found

    def claim(self, conn: Connection, space: int) -> bool:
        return True  # one process has the file; a second would only repeat work, which is checked when saved

    def _matrices(self, conn: Connection, spaces: Sequence[int], width: int) -> list[Matrix]:
        heads = conn.exec_driver_sql(_HEADS, (json.dumps(list(spaces)),)).all()
        return [self._current(conn, space, size, last, (made, width)) for space, size, last, made in heads if last]

    def _current(self, conn: Connection, space: int, size: int, last: int, made_for: tuple[int, int]) -> Matrix:
        held, width = self._cache.pop(space, None), made_for[1]
        # A removed entry's vectors stay in memory until they are a tenth of the space.
        is_stale = held and (held.made_for != made_for or held.matrix.entry_count > size * 1.1)
        if not held or is_stale or (held.matrix.is_whole and size > WHOLE_UP_TO):
            held = _Held(Matrix(width, is_whole=size <= WHOLE_UP_TO), made_for, 0)
        if last > held.last:
            while self._cache and self._bytes() + held.matrix.size > CACHED_BYTES:
                self._cache.popitem(last=False)
            while rows := conn.exec_driver_sql(_ADDED, (space, held.last, last, width)).all():
                entries, _, ids = zip(*rows, strict=True)
                held.matrix.extend(np.array(ids), np.array(entries), _stack(rows, width))
                if (held := held._replace(last=rows[-1][2])).last == last:
                    break
        self._cache[space] = held._replace(last=max(last, held.last))
        return held.matrix

    def _bytes(self) -> int:
        return sum(held.matrix.size for held in self._cache.values())


def _stored_cosines(conn: Connection, column: str, keys: Sequence[int], vectors: Sequence[Vectors]) -> dict[int, float]:
    rows = conn.exec_driver_sql(_VECTORS.format(column), (json.dumps(keys), width := len(vectors[0]))).all()
    return highest_cosines((row[0] for row in rows), _stack(rows, width), vectors)


def _token(space: int, term: str) -> str:
    """A hash, since FTS5 keeps a deleted entry's tokens until it next merges them, and no file may spell its words."""
    return keyed(space, f"{crc32(term.encode()):x}")


def _fts_rows(documents: Sequence[IndexedTerms]) -> list[tuple[int, str]]:
    return [
        (entry, " ".join(_token(space, term) for term in dict.fromkeys(terms))) for entry, space, terms in documents
    ]


def _stack(rows: Sequence[Any], width: int) -> Vectors:
    return np.frombuffer(b"".join(row[1] for row in rows), np.int8).reshape(-1, width)
