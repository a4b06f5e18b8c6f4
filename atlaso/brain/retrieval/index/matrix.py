"""One space's vectors in memory. A scan of their signs picks the few that are compared exactly."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from atlaso.brain.retrieval.index.protocol import Ids, Vectors, cosines, dots
from atlaso.brain.retrieval.index.signs import Signs

EXACT_UP_TO = 1_000  # vectors, which are all compared
SHORTLIST_FACTOR = 16


class Matrix:
    def __init__(self, width: int, *, is_whole: bool) -> None:
        """Unless it `is_whole` it holds only the signs, which take an eighth of the room."""
        self.is_whole = is_whole
        self.count = self.entry_count = 0
        self._ids = np.empty(0, np.int64)  # of their rows in the database
        self._entries = np.empty(0, np.int64)
        self._rows: dict[int, range] = {}  # of each entry, if it is whole
        self._vectors = np.empty((0, width * is_whole), np.int8)
        self._squares = np.empty(0, np.float32)
        self._signs, self._width = Signs(width), width

    @property
    def size(self) -> int:
        """In bytes."""
        return self.count * (20 + self._vectors.shape[1] + self._width // 8) + 160 * len(self._rows)

    def extend(self, ids: Ids, entries: Ids, vectors: Vectors) -> None:
        start, end = self.count, self.count + len(entries)
        if end > len(self._entries):
            held = (self._ids, self._entries, self._vectors, self._squares)
            self._ids, self._entries, self._vectors, self._squares = (_grown(a, start, end * 3 // 2) for a in held)
        self._ids[start:end], self._entries[start:end] = ids, entries
        self._signs.extend(vectors)
        if self.is_whole:
            self._vectors[start:end], self._squares[start:end] = vectors, dots(vectors, vectors)
            for row, entry in enumerate(entries.tolist(), start):  # an entry's vectors come together
                self._rows[entry] = range(self._rows[entry].start if entry in self._rows else row, row + 1)
        self.count = end
        self.entry_count += len(set(entries.tolist()))

    def likely(self, vector: Vectors, count: int, among: Ids | None) -> list[int]:
        """The ids of the vectors among which the `count` nearest are likely to be."""
        ids: list[int] = self._ids[self._shortlist(vector, count, among)].tolist()
        return ids

    def nearest(self, vector: Vectors, count: int, among: Ids | None) -> list[tuple[float, int]]:
        """Cosines and entries. Only for one that is whole."""
        rows = self._shortlist(vector, count, among)
        values = cosines(self._vectors[rows], vector, self._squares[rows])
        best = values.argsort()[-count:]
        return list(zip(values[best].tolist(), self._entries[rows][best].tolist(), strict=True))

    def cosines(self, entries: Iterable[int], vectors: Sequence[Vectors]) -> dict[int, float]:
        """Of those entries whose vectors it holds."""
        if not (rows := [row for entry in entries for row in self._rows.get(entry, ())]):
            return {}
        return highest_cosines(self._entries.take(rows).tolist(), self._vectors.take(rows, axis=0), vectors)

    def _shortlist(self, vector: Vectors, count: int, among: Ids | None) -> Any:
        allowed = None if among is None else np.isin(self._entries[: self.count], among)
        length = count * SHORTLIST_FACTOR
        if (self.count if allowed is None else np.count_nonzero(allowed)) > max(EXACT_UP_TO, length):
            return self._signs.most_alike(vector, length, allowed)
        return slice(self.count) if allowed is None else np.flatnonzero(allowed)


def highest_cosines(entries: Iterable[int], rows: Vectors, vectors: Sequence[Vectors]) -> dict[int, float]:
    """For each entry, between one of its rows and one of the vectors."""
    values = reduce(np.maximum, [cosines(rows, vector) for vector in vectors]).tolist()
    return dict(sorted(zip(entries, values, strict=True)))  # an entry's highest comes last


def _grown(array: Any, used: int, capacity: int) -> Any:
    larger = np.empty((capacity, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger
