"""The signs of many vectors, by which to guess which of them are near another.

Each dimension is a row of bits, one for each vector. A search reads only the rows in which the asked vector is
strongest, since the others add more noise than evidence, and adds them up as a circuit would: 64 vectors to a word.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from atlaso.brain.retrieval.index.protocol import Vectors

DIGITS = 7  # of a count in binary, and so 127 dimensions are compared
_BLOCK = 65_536  # vectors, whose compared rows fit in the processor's cache

Bits = NDArray[np.uint64]


class Signs:
    def __init__(self, width: int) -> None:
        self._width, self._count = width, 0
        self._blocks: list[NDArray[np.uint8]] = []

    def extend(self, vectors: Vectors) -> None:
        while len(vectors):
            if not (used := self._count % _BLOCK):
                self._blocks.append(np.zeros((self._width, 0), np.uint8))
            added, vectors = vectors[: _BLOCK - used], vectors[_BLOCK - used :]
            if missing := _words(used + len(added)) * 8 - self._blocks[-1].shape[1]:
                self._blocks[-1] = np.pad(self._blocks[-1], ((0, 0), (0, missing)))
            free = self._blocks[-1][:, used // 8 :]
            packed = np.packbits(np.hstack([np.unpackbits(free, axis=1, count=used % 8), added.T > 0]), axis=1)
            free[:, : packed.shape[1]] = packed
            self._count += len(added)

    def most_alike(self, vector: Vectors, count: int, allowed: NDArray[np.bool_] | None = None) -> NDArray[np.intp]:
        """The places of the `count` that share the most signs with it; of equals, the latest."""
        tied = np.zeros(_words(self._count), np.uint64)
        packed = np.packbits(np.ones(self._count, np.bool_) if allowed is None else allowed)
        tied.view(np.uint8)[: len(packed)] = packed
        ahead = np.zeros_like(tied)
        for digit in self._agreeing(vector)[::-1]:
            if np.add.reduce(np.bitwise_count(higher := ahead | tied & digit)) >= count:
                tied &= digit
            else:
                ahead, tied = higher, tied & ~digit
        return np.concatenate([_places(tied), _places(ahead)])[-count:]

    def _agreeing(self, vector: Vectors) -> Bits:
        """How many of the strongest signs each vector shares: a row for each binary digit, the lowest first."""
        digits = min(DIGITS, (len(vector) + 1).bit_length() - 1)
        strongest = np.argsort(abs(vector), kind="stable")[1 - 2**digits :]
        negative, positive = strongest[vector[strongest] <= 0], strongest[vector[strongest] > 0]
        strongest, sums = np.concatenate([negative, positive]), []
        room = np.empty(len(strongest) * self._blocks[0].shape[1], np.uint8)
        for block in self._blocks:
            rows = room[: len(strongest) * block.shape[1]].reshape(len(strongest), -1)
            block.take(strongest, axis=0, out=rows, mode="clip")  # the default mode would go through a copy
            np.invert(rows[: len(negative)], out=rows[: len(negative)])
            sums.append(_sum(rows.view(np.uint64)))
        return np.concatenate(sums, axis=1)


def _sum(rows: Bits) -> Bits:
    """Of one row less than a power of two, which are used up. Sums are added in pairs, each with one more row."""
    count = (len(rows) + 1) // 2
    digits, rest = [rows[:count]], rows[count:]
    while count := count // 2:
        carry, rest, added = rest[:count], rest[count:], []
        for digit in digits:
            one, other = digit[:count], digit[count:]
            # A full adder in place: `carry` becomes the sum's digit, and `one` the next carry.
            other ^= one
            one ^= carry
            carry ^= other
            one |= other
            one ^= carry
            added.append(carry)
            carry = one
        digits = [*added, carry]
    return np.concatenate(digits)


def _words(bits: int) -> int:
    return -(-bits // 64)


def _places(bits: Bits) -> Any:
    (words,) = bits.nonzero()
    (within,) = np.unpackbits(bits[words].view(np.uint8)).view(np.bool_).nonzero()
    return words[within >> 6] * 64 + (within & 63)
