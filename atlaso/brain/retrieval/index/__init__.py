"""What a search needs from a database's keyword and vector indexes."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

Vectors = NDArray[np.int8]  # one, or one a row; only the direction counts


class IndexedTerms(NamedTuple):
    entry: int
    space: int
    terms: Sequence[str]


class Embedded(NamedTuple):
    entry: int
    space: int
    vectors: Vectors


class Index(Protocol):
    """A term is stored with the number of its space, so that each space has its own short lists."""

    def add_terms(self, conn: Connection, documents: Sequence[IndexedTerms]) -> None: ...

    def remove_terms(self, conn: Connection, documents: Sequence[IndexedTerms]) -> None: ...

    def clear_terms(self, conn: Connection) -> None: ...

    def compact(self, conn: Connection) -> None:
        """Gives back the room of removed terms."""

    def postings(self, conn: Connection, spaces: Sequence[int], terms: Sequence[str], most: int) -> list[list[int]]:
        """Gives, for each term, up to `most` of the entries that hold it."""

    def add_vectors(self, conn: Connection, embedded: Sequence[Embedded]) -> None: ...

    def nearest(
        self, conn: Connection, spaces: Sequence[int], vector: Vectors, count: int, among: list[int] | None
    ) -> list[int]:
        """Gives the entries of the `count` nearest vectors. Some may have been removed since."""

    def cosines(self, conn: Connection, entries: list[int], vectors: Sequence[Vectors]) -> dict[int, float]:
        """Gives, for each entry that has vectors, the highest cosine between one of its own and one of these."""

    def warm(self, conn: Connection, width: int, *, is_idle: bool) -> None:
        """Does now whatever would slow the next search. `is_idle` if nothing waits to be embedded."""

    def claim(self, conn: Connection, space: int) -> bool:
        """Says whether this brain may embed the space, until the connection is given back."""


def lengths_of(vectors: Vectors) -> NDArray[np.float32]:
    return np.sqrt(_dots(vectors, vectors))


def cosines(rows: Vectors, vector: Vectors, lengths: NDArray[np.float32] | None = None) -> NDArray[np.float32]:
    """`lengths` are those of the rows, for a caller that keeps them."""
    if lengths is None:
        lengths = lengths_of(rows)
    values: NDArray[np.float32] = _dots(rows, vector) / np.maximum(lengths * lengths_of(vector), 1)
    return values


def _dots(rows: Vectors, others: Vectors) -> NDArray[np.float32]:
    # `@` would copy the rows as floats, and start BLAS threads that spin after each call.
    dots: NDArray[np.float32] = np.einsum("...i,...i", rows, others, dtype=np.float32)
    return dots
