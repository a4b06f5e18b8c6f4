"""Gathers, from both indexes, the records that may answer a text, and what is known about each."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, select

from atlaso.brain.db import access
from atlaso.brain.db.schema import memories
from atlaso.brain.retrieval.encoder import Encoder
from atlaso.brain.retrieval.index import Index
from atlaso.brain.retrieval.search import candidates
from atlaso.brain.retrieval.search.candidates import Candidate
from atlaso.brain.retrieval.search.parsed_query import ParsedQuery
from atlaso.brain.retrieval.search.query import Effort
from atlaso.brain.retrieval.tables import entries
from atlaso.recall.score import rarity

CONTEXT_REACH = 2  # places in a session, each way


class SearchSpace(NamedTuple):
    """The records that one search may return."""

    user_id: str
    spaces: Sequence[int]
    size: int
    among: list[int] | None = None  # the entries that pass its filters, if it has any
    teams: tuple[str, ...] = ()  # whose spaces are among them


_BY_ID = (
    select(entries.c.id, entries.c.space)
    .join_from(entries, memories)
    .where(memories.c.user_id == bindparam("user_id"), memories.c.id.in_(bindparam("ids")))
)
_near = entries.alias()
_AROUND = select(_near.c.id).where(
    entries.c.id.in_(bindparam("keys")),
    _near.c.thread == entries.c.thread,
    _near.c.space == entries.c.space,
    _near.c.place.between(entries.c.place - CONTEXT_REACH, entries.c.place + CONTEXT_REACH),
)


class Evidence:
    def __init__(
        self,
        conn: Connection,
        index: Index,
        encoder: Encoder | None,
        within: SearchSpace,
        parsed: ParsedQuery,
    ) -> None:
        self._conn, self._index, self._encoder = conn, index, encoder
        self.within, self.parsed = within, parsed
        self.candidates: dict[int, Candidate] = {}
        self.counts: dict[str, int] = {}  # how many records hold each term
        self.cosines: dict[int, float] = {}  # of the candidates that have vectors
        self._by_id: dict[str, Candidate] = {}
        self._word_scores: dict[int, float] = {}

    def rarity(self, term: str) -> float:
        return rarity(self.counts.get(term, 0), self.within.size)

    def trust(self, candidate: Candidate) -> float:
        """In its cosine: 0 without vectors, and less than 1 if the model could not read all of both texts."""
        if not self._encoder or candidate.entry not in self.cosines:
            return 0
        return min(self.parsed.readable, self._encoder.readable_share(candidate.text))

    def look_up_words(self, effort: Effort) -> None:
        weights = {term: (1 + weight) / 2 for term, weight in self.parsed.weights.items()}
        if not weights:
            return
        most = effort.postings if self.within.among is None else self.within.size + 1
        lists = self._index.postings(self._conn, self.within.spaces, list(weights), most)
        scores = self._word_scores
        for term, holders in zip(weights, lists, strict=True):
            # A list that was cut short belongs to a common word, and its exact count hardly matters.
            self.counts[term] = len(holders) if len(holders) < most else max(most, self.within.size // 20)
            added = dict.fromkeys(holders, weights[term] * self.rarity(term))
            for entry in added.keys() & scores.keys():
                added[entry] += scores[entry]
            scores |= added

    def add_best(self, count: int, among: list[int] | None) -> None:
        """Take in the best by words and the nearest by meaning."""
        scores = self._word_scores
        if among is not None:
            scores = {entry: scores[entry] for entry in scores.keys() & among}
        least = sorted(scores.values())[-count] if len(scores) > count else 0
        contenders = sorted([entry for entry, score in scores.items() if score >= least])
        found = sorted(contenders, key=scores.__getitem__)[-count:]  # of equals, the latest
        for place, vector in enumerate(self.parsed.vectors):
            wanted = count // 4 if place else count
            found += self._index.nearest(self._conn, self.within.spaces, vector, wanted, among)
        self._load(found)

    def add_context(self, around: Sequence[Candidate]) -> None:
        """Take in what was said just before and after these."""
        if keys := [candidate.entry for candidate in around if candidate.thread is not None]:
            self._load(self._allowed(self._conn.scalars(_AROUND, {"keys": keys}).all()))

    def add_successors(self) -> None:
        asked: set[str | None] = {None}
        while wanted := {found.replaced_by for found in self.candidates.values()} - asked - self._by_id.keys():
            asked |= wanted
            rows = self._conn.execute(_BY_ID, {"user_id": self.within.user_id, "ids": list(wanted)})
            self._load(self._allowed([entry for entry, space in rows if space in self.within.spaces]))

    def lineage(self, candidate: Candidate | None) -> Iterator[Candidate]:
        """It, then each successor that has been taken in. An imported file can make them a ring."""
        seen = set()
        while candidate and candidate.entry not in seen:
            seen.add(candidate.entry)
            yield candidate
            candidate = self._by_id.get(candidate.replaced_by or "")

    def _allowed(self, keys: Sequence[int]) -> Sequence[int]:
        return keys if self.within.among is None else np.intersect1d(keys, self.within.among).astype(np.int64).tolist()

    def _load(self, keys: Collection[int]) -> None:
        loaded = {found.entry: found for found in candidates.load(self._conn, set(keys) - self.candidates.keys())}
        if loaded and self.within.teams:
            unwanted = access.hidden_among(self._conn, self.within.user_id, [found.pk for found in loaded.values()])
            loaded = {entry: found for entry, found in loaded.items() if found.pk not in unwanted}
        if loaded and self._encoder and self.parsed.vectors:
            self.cosines |= self._index.cosines(self._conn, list(loaded), self.parsed.vectors)
        self.candidates.update(loaded)
        self._by_id.update((found.id, found) for found in loaded.values())
