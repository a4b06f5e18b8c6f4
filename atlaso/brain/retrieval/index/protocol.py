"""What ranking needs from a database's keyword and vector indexes."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

Ids = NDArray[np.int64]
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
    def add_terms(self, conn: Connection, documents: Sequence[IndexedTerms]) -> None: ...

    def remove_terms(self, conn: Connection, documents: Sequence[IndexedTerms]) -> None: ...

    def clear_terms(self, conn: Connection) -> None: ...

    def compact(self, conn: Connection) -> None:
        """Give back the room of removed terms."""

    def postings(self, conn: Connection, spaces: Sequence[int], terms: Sequence[str], most: int) -> list[list[int]]:
        """For each term, the entries that hold it, in any order; of more than `most`, only that many."""

    def add_vectors(self, conn: Connection, embedded: Sequence[Embedded]) -> None: ...

    def clear_vectors(self, conn: Connection) -> None: ...

    def nearest(
        self,
        conn: Connection,
        spaces: Sequence[int],
        vector: Vectors,
        count: int,
        among: Ids | None,
        size: int | None = None,
    ) -> list[int]:
        """The entries of the `count` nearest vectors, some perhaps removed since. `size` is that of the spaces."""

    def warm(self, conn: Connection, width: int, space: int | None = None) -> None:
        """Do now whatever would slow the next search of this space, or of any."""

    def cosines(
        self, conn: Connection, spaces: Sequence[int], entries: Sequence[int], vectors: Sequence[Vectors]
    ) -> dict[int, float]:
        """For each entry that has vectors, the highest cosine between one of its own and one of these.

        `spaces` have just been given to `nearest`, so their vectors may be at hand.
        """

    def claim(self, conn: Connection, space: int) -> bool:
        """Whether this brain may index the space, until the connection is given back."""


def keyed(space: int, term: str) -> str:
    """A term as it is stored: each space has its own words, and so its own short lists."""
    return f"{space}x{term}"


def dots(rows: Vectors, others: Vectors) -> NDArray[np.float32]:
    """Of each row with its counterpart, or with one vector. Exact: the sums are whole numbers that a float holds."""
    # A matrix product would start BLAS threads that spin after each call.
    result: NDArray[np.float32] = np.einsum("...i,...i", rows, others, dtype=np.float32)
    return result


def cosines(rows: Vectors, vector: Vectors, squares: NDArray[np.float32] | None = None) -> NDArray[np.float32]:
    """`squares` are the rows' dots with themselves, for a caller that keeps them."""
    lengths = np.sqrt((dots(rows, rows) if squares is None else squares) * dots(vector, vector))
    result: NDArray[np.float32] = dots(rows, vector) / np.maximum(lengths, 1)
    return result
