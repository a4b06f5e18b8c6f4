"""Gathers, from both indexes, the records that may answer a text, and what is known about each."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, select

from atlaso.brain.retrieval.index import Ids, Index, Vectors
from atlaso.brain.retrieval.query import Effort
from atlaso.brain.retrieval.tables import entries
from atlaso.brain.schema import memories

CONTEXT_REACH = 2  # places in a session, each way


@dataclass(slots=True)
class Candidate:
    entry: int
    space: int
    gist: int
    thread: int | None
    place: int
    pk: int
    id: str
    kind: str
    stated_at: str
    replaced_by: str | None
    restored: bool
    tags: list[str]
    text: str
    terms: list[str]
    cosine: float | None = None  # None without a model, or until it is embedded


class Shelf(NamedTuple):
    """The records that one search may return."""

    spaces: Sequence[int]
    size: int
    among: Ids | None = None  # the entries that pass its filters, if it has any


_COLUMNS = (
    *(entries.c[name] for name in ("id", "space", "gist", "thread", "place", "pk")),
    *(memories.c[name] for name in ("id", "kind", "stated_at", "replaced_by", "restored", "tags", "text")),
    entries.c.terms,
)
_SELECT = select(*_COLUMNS).join_from(entries, memories)
_BY_ENTRY = _SELECT.where(entries.c.id.in_(bindparam("keys", expanding=True)))
_BY_ID = _SELECT.where(memories.c.user_id == bindparam("user_id"), memories.c.id.in_(bindparam("keys", expanding=True)))
_near = entries.alias()
_AROUND = select(_near.c.id).where(
    entries.c.id.in_(bindparam("keys", expanding=True)),
    _near.c.thread == entries.c.thread,
    _near.c.place.between(entries.c.place - CONTEXT_REACH, entries.c.place + CONTEXT_REACH),
)


class Evidence:
    def __init__(
        self, conn: Connection, index: Index, shelf: Shelf, terms: Sequence[str], vector: Vectors | None, effort: Effort
    ) -> None:
        self._conn, self._index, self._vector, self.shelf = conn, index, vector, shelf
        self.candidates: dict[int, Candidate] = {}
        self.counts: dict[str, int] = {}  # how many records hold each term
        found = self._by_keyword(terms, effort) if terms else []
        if vector is not None:
            found += index.nearest(conn, shelf.spaces, vector, effort.candidates, shelf.among)
        self._load(found)

    def rarity(self, term: str) -> float:
        """Inverse document frequency."""
        count = self.counts.get(term, 0)
        return math.log(1 + (max(self.shelf.size - count, 0) + 0.5) / (count + 0.5))

    def add_context(self, around: Sequence[Candidate]) -> None:
        """Bring in what was said just before and after these."""
        if keys := [candidate.entry for candidate in around if candidate.thread is not None]:
            self._load(self._allowed(self._conn.execute(_AROUND, {"keys": keys}).scalars().all()))

    def add_successors(self, user_id: str) -> None:
        asked: set[str | None] = {None}
        while True:
            asked.update(candidate.id for candidate in self.candidates.values())
            if not (wanted := {candidate.replaced_by for candidate in self.candidates.values()} - asked):
                return
            asked |= wanted
            rows = self._conn.execute(_BY_ID, {"user_id": user_id, "keys": list(wanted)})
            self._load(self._allowed([row[0] for row in rows if row[1] in self.shelf.spaces]))

    def _by_keyword(self, terms: Sequence[str], effort: Effort) -> list[int]:
        among = self.shelf.among
        most = effort.postings // len(terms) if among is None else self.shelf.size + 1
        lists = self._index.postings(self._conn, self.shelf.spaces, terms, most)
        for term, holders in zip(terms, lists, strict=True):
            # A list that was cut short belongs to a common word, and its exact count hardly matters.
            self.counts[term] = len(holders) if len(holders) < most else max(most, self.shelf.size // 20)
        found, position = np.unique(np.concatenate(lists), return_inverse=True)
        weights = np.repeat([self.rarity(term) for term in terms], [len(holders) for holders in lists])
        scores = np.bincount(position, weights)
        if among is not None:
            passing = np.isin(found, among)
            found, scores = found[passing], scores[passing]
        return list(found[np.argsort(scores, kind="stable")[-effort.candidates :]].tolist())

    def _allowed(self, keys: Sequence[int]) -> Sequence[int]:
        return keys if self.shelf.among is None else np.intersect1d(keys, self.shelf.among).tolist()

    def _load(self, keys: Collection[int]) -> None:
        loaded = load(self._conn, set(keys) - self.candidates.keys())
        if loaded and self._vector is not None:
            cosines = self._index.cosines(self._conn, [candidate.entry for candidate in loaded], self._vector)
            for candidate in loaded:
                candidate.cosine = cosines.get(candidate.entry)
        self.candidates.update((candidate.entry, candidate) for candidate in loaded)


def load(conn: Connection, keys: Collection[int]) -> list[Candidate]:
    """Those of the entries that still exist, oldest first."""
    ordered = sorted(keys)
    chunks = (conn.execute(_BY_ENTRY, {"keys": ordered[at : at + 1000]}).all() for at in range(0, len(ordered), 1000))
    loaded = [Candidate(*row[:-1], row[-1].split()) for rows in chunks for row in rows]  # type: ignore[call-arg]
    return sorted(loaded, key=lambda candidate: candidate.entry)
