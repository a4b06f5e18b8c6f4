"""Gathers, from both indexes, the records that may answer a text, and what is known about each."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, select

from atlaso.brain.db import access
from atlaso.brain.db.schema import memories
from atlaso.brain.retrieval.embedding.encoder import Encoder
from atlaso.brain.retrieval.index.protocol import Ids, Index
from atlaso.brain.retrieval.index.tables import entries
from atlaso.brain.retrieval.language import topics
from atlaso.brain.retrieval.search.parsed_query import ParsedQuery
from atlaso.brain.retrieval.search.query import Effort
from atlaso.domain.relevance import rarity

CONTEXT_REACH = 2  # places in a session, each way
TOPIC_WORD = 0.3  # the weight of a word that is looked up only because the text touches its topic


@dataclass(slots=True, eq=False)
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
    as_given: bool  # restored from an export, or edited by its user
    tags: list[str]
    text: str
    terms: list[str]
    cosine: float = 0
    trust: float = 0  # in the cosine: 0 without vectors, and less than 1 if the model could not read all of both texts

    def when(self) -> tuple[str, int]:
        return self.stated_at, self.pk


class SearchSpace(NamedTuple):
    """The records that one search may return."""

    user_id: str
    spaces: Sequence[int]
    size: int
    among: Ids | None = None  # the entries that pass its filters, if it has any
    teams: tuple[str, ...] = ()  # whose spaces are among them


_KEYS = bindparam("keys", expanding=True, type_=entries.c.id.type)
_BY_ENTRY = (
    select(
        *entries.c["id", "space", "gist", "thread", "place", "pk"],
        *memories.c["id", "kind", "stated_at", "replaced_by"],
        memories.c.restored | memories.c.edited,
        *memories.c["tags", "text"],
        entries.c.terms,
    )
    .join_from(entries, memories)
    .where(entries.c.id.in_(_KEYS))
)
_BY_ID = (
    select(entries.c.id, entries.c.space)
    .join_from(entries, memories)
    .where(memories.c.user_id == bindparam("user_id"), memories.c.id.in_(bindparam("ids", expanding=True)))
)
_near = entries.alias()
_AROUND = select(_near.c.id).where(
    entries.c.id.in_(_KEYS),
    _near.c.thread == entries.c.thread,
    _near.c.space == entries.c.space,
    _near.c.place.between(entries.c.place - CONTEXT_REACH, entries.c.place + CONTEXT_REACH),
)


class Evidence:
    def __init__(
        self, conn: Connection, index: Index, encoder: Encoder | None, within: SearchSpace, parsed: ParsedQuery
    ) -> None:
        self._conn, self._index, self._encoder = conn, index, encoder
        self.within, self.parsed = within, parsed
        self.candidates: dict[int, Candidate] = {}
        self.counts: dict[str, int] = {}  # how many records hold each term
        self._by_id: dict[str, Candidate] = {}
        self._holders: Ids = np.empty(0, np.int64)
        self._word_scores: NDArray[Any] = np.empty(0)

    def rarity(self, term: str) -> float:
        return rarity(self.counts.get(term, 0), self.within.size)

    def look_up_words(self, effort: Effort, about: Collection[topics.Topic]) -> None:
        """Its own words, and those of these topics: that finds "pnpm" for "install" with no help from the model."""
        related = topics.words_for(about)[: 2 * effort.terms]
        own = {term: (1 + weight) / 2 for term, weight in self.parsed.weights.items()}
        if not (weights := dict.fromkeys(related, TOPIC_WORD) | own):
            return
        most = effort.postings if self.within.among is None else self.within.size + 1
        lists = self._index.postings(self._conn, self.within.spaces, list(weights), most)
        for term, holders in zip(weights, lists, strict=True):
            # A list that was cut short belongs to a common word, and its exact count hardly matters.
            self.counts[term] = len(holders) if len(holders) < most else max(most, self.within.size // 20)
        self._holders, position = np.unique(np.concatenate(lists), return_inverse=True)
        each = [weight * self.rarity(term) for term, weight in weights.items()]
        self._word_scores = np.bincount(position, np.repeat(each, [len(holders) for holders in lists]))

    def add_best(self, count: int, among: Ids | None) -> None:
        """Take in the best by words and the nearest by meaning."""
        passing = slice(None) if among is None else np.isin(self._holders, among)
        found = self._holders[passing][np.argsort(self._word_scores[passing], kind="stable")[-count:]].tolist()
        for place, vector in enumerate(self.parsed.vectors):
            found += self._index.nearest(self._conn, self.within.spaces, vector, count // 4 if place else count, among)
        self._load(found)

    def add_context(self, around: Sequence[Candidate]) -> None:
        """Take in what was said just before and after these."""
        if keys := [candidate.entry for candidate in around if candidate.thread is not None]:
            self._load(self._allowed(self._conn.execute(_AROUND, {"keys": keys}).scalars().all()))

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
        loaded = {found.entry: found for found in load(self._conn, set(keys) - self.candidates.keys())}
        if loaded and self.within.teams:
            unwanted = access.hidden_among(self._conn, self.within.user_id, [found.pk for found in loaded.values()])
            loaded = {entry: found for entry, found in loaded.items() if found.pk not in unwanted}
        if loaded and self._encoder and self.parsed.vectors:
            for entry, cosine in self._index.cosines(self._conn, list(loaded), self.parsed.vectors).items():
                found = loaded[entry]
                found.cosine, found.trust = cosine, min(self.parsed.readable, self._encoder.readable_share(found.text))
        self.candidates.update(loaded)
        self._by_id.update((found.id, found) for found in loaded.values())


def load(conn: Connection, keys: Collection[int]) -> list[Candidate]:
    """Those of the entries that still exist, oldest first."""
    ordered = sorted(keys)
    chunks = (conn.execute(_BY_ENTRY, {"keys": ordered[at : at + 1000]}).all() for at in range(0, len(ordered), 1000))
    loaded = [Candidate(*row[:-1], terms=row[-1].split()) for rows in chunks for row in rows]  # type: ignore[misc]
    return sorted(loaded, key=lambda candidate: candidate.entry)
