"""Finds a query's candidates in the keyword and vector indexes. `atlaso.recall` scores them and chooses."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, bindparam, or_, select

from atlaso.brain.db import access
from atlaso.brain.db.schema import DEFAULT_BANK, has_tag, memories
from atlaso.brain.retrieval.encoder import AT_ONCE, Encoder
from atlaso.brain.retrieval.index import Index, Vectors
from atlaso.brain.retrieval.tables import INDEXED_MEMORIES, entries, spaces, state, unindexed
from atlaso.language.periods import named_period
from atlaso.language.stems import stems, stems_of
from atlaso.recall import results, score, threads
from atlaso.recall import select as selection
from atlaso.recall.eligibility import Situation
from atlaso.recall.score import Candidate, Match, Scorer, SearchTerms
from atlaso.records import Record, record_from
from atlaso.records.visibility import View

EVERYWHERE = 0.25  # the share of records past which a word, such as the project's own name, tells none of them apart
_IN_A_CHAT = 2 * threads.MOST_TURNS  # records read on each side of an episode: a turn may leave a note

m = memories.c
Condition = ColumnElement[bool]

_EMBEDDERS = ThreadPoolExecutor(AT_ONCE, "atlaso-query")

# Building a statement takes longer than running it, so those of every prompt are built once.
_MODEL = select(state.c.model)
_SHOWN = INDEXED_MEMORIES.where(
    unindexed(entries.c.space).in_(bindparam("spaces", expanding=True)), ~access.is_hidden(bindparam("reader"))
)
_ENTRIES = _SHOWN.where(entries.c.id.in_(bindparam("keys", expanding=True))).order_by(entries.c.id)
_SAID_IN_CHAT = _SHOWN.where(
    m.user_id == bindparam("reader"), m.session == bindparam("chat"), m.kind != "summary", m.kind != "observation"
).limit(_IN_A_CHAT)
_SAID_BEFORE = _SAID_IN_CHAT.where(m.stated_at < bindparam("at")).order_by(m.stated_at.desc(), m.pk.desc())
_SAID_ONWARD = _SAID_IN_CHAT.where(m.stated_at >= bindparam("at")).order_by(m.stated_at, m.pk)
_SUMMARY = select(memories).where(
    m.user_id == bindparam("reader"),
    m.project == bindparam("project"),
    m.kind == "summary",
    m.session.concat("") == bindparam("chat"),  # so that the planner does not read the whole of a long chat
)


class Effort(NamedTuple):
    terms: int  # the most words of a query that are looked up
    postings: int  # the most index rows read for each of them
    candidates: int  # taken from each of the keyword and the vector index
    tokens: int  # of the query, for the model
    parts: int  # sentences of a long query that are embedded on their own too
    context: int  # how many of the best turns bring in their neighbours


EFFORTS = {
    "low": Effort(terms=12, postings=200, candidates=15, tokens=48, parts=0, context=0),
    "mid": Effort(terms=32, postings=700, candidates=40, tokens=128, parts=2, context=15),
    "high": Effort(terms=96, postings=20_000, candidates=200, tokens=256, parts=6, context=60),
}


class Query(NamedTuple):
    text: str
    limit: int = 5
    budget: Literal["low", "mid", "high"] = "mid"
    bank: str | None = None  # None is the default bank, and `ALL_BANKS` every one
    project: str | None = None  # searched along with the personal records
    all_projects: bool = False
    exclude: Collection[str] = ()  # record ids
    situation: Situation = Situation()  # of the chat that asks
    episodes: bool = True
    teams: bool = False  # also the notes of the user's teams
    # Each of the rest narrows the search.
    scope: str | None = None
    kinds: Sequence[str] = ()
    tool: str | None = None
    session: str | None = None  # only records of this session: not the session that asks
    tags: Sequence[str] = ()  # a record must have them all
    since: str | None = None  # inclusive, as `records.timestamp` writes them
    until: str | None = None
    matches_only: bool = False  # leave out records that are merely the nearest of the unrelated


class WordMatches:
    """The entries of some spaces that hold a text's terms. `sizes` are by space."""

    def __init__(self, conn: Connection, index: Index, sizes: dict[int, int], wanted: SearchTerms, most: int) -> None:
        self.spaces, self.size = list(sizes), sum(sizes.values())
        holders = dict(zip(wanted.weights, index.postings(conn, self.spaces, list(wanted.weights), most), strict=True))
        # A list that was cut short belongs to a common word, and its exact count hardly matters.
        many = max(most, self.size // 20)
        self.counts = {term: len(keys) if len(keys) < most else many for term, keys in holders.items()}
        self.scorer = Scorer(wanted, self.counts, self.size)
        keys = np.array([key for term in holders for key in holders[term]], np.int64)
        weights = np.repeat([self.scorer.weights[term] for term in holders], [len(each) for each in holders.values()])
        self._keys, places = np.unique(keys, return_inverse=True)
        self._sums = np.bincount(places, weights)

    def best(self, count: int, among: list[int] | None = None) -> list[int]:
        """Of equal entries, it gives the latest."""
        ranked = self._keys[np.argsort(self._sums, kind="stable")[::-1]]
        if among is not None:
            ranked = ranked[np.isin(ranked, among)]
        return [int(key) for key in ranked[:count]]


class Search:
    """One query, over the records that its reader can see. Each layer of them is searched by itself."""

    def __init__(self, conn: Connection, index: Index, encoder: Encoder | None, user_id: str, query: Query) -> None:
        self._conn, self._index, self._query, self._effort = conn, index, query, EFFORTS[query.budget]
        self._reader, self._filters = access.reader(conn, user_id, query.teams), _filters(query)
        self._text = score.without_noise(query.text)
        self._wanted = score.search_terms(self._text, stems_of, self._effort.terms)

        view = View(query.bank, query.project, query.all_projects)
        self._spaces = conn.execute(_spaces_in(view, tuple(self._reader.owners))).all()
        self._in_view = {"spaces": [space.id for space in self._spaces], "reader": user_id}

        self._encoder: Encoder | None = None
        self._embedding: Future[list[Vectors]] | None = None
        self._readable = 0.0  # the share of the text that they stand for
        # Another brain may have changed the model.
        if encoder and self._spaces and encoder.fingerprint == conn.scalar(_MODEL):
            self._encoder = encoder
            self._embedding = _EMBEDDERS.submit(encoder.prompt, self._text, self._effort.tokens, self._effort.parts)
            self._readable = encoder.readable_share(self._text) * encoder.known_share(self._text)

    @property
    def _vectors(self) -> list[Vectors]:
        """Gives that of the whole text, then those of any parts. They are made while the words are looked up."""
        return self._embedding.result() if self._embedding else []

    def for_prompt(self) -> selection.Selection:
        query, matches = self._query, list[Match]()
        count = max(self._effort.candidates // 2, selection.CANDIDATES, 2 * query.limit)
        for words in [self._look_up(layer) for layer in ("notes", "commits", "episodes")]:
            if words:
                found = self._read(self._best(words, self._vectors, count, self._filters), self._vectors)
                matches += [Match(candidate.record, words.scorer.score(candidate)) for candidate in found.values()]
        likeness = selection.USUAL_LIKENESS
        if self._encoder and self._vectors:  # as far as the model could read the prompt
            likeness += self._readable * (self._encoder.likeness_to_background(self._vectors[0]) - likeness)
        prompt = selection.Prompt(self._text, query.situation, query.exclude, query.limit, likeness)
        return selection.select(matches, prompt, self)

    def best_first(self) -> list[Record]:
        matches = self._ranked("notes", "commits") + self._ranked("episodes")
        if len(matches) < self._query.limit:
            matches += self._ranked("history")
        return results.notes_first(matches, self._query.limit)

    def get(self, id_: str, *conditions: Condition) -> Record | None:
        found = self._records(_SHOWN.where(m.user_id.in_(self._reader.owners), m.id == id_, *conditions))
        return found[0] if found else None

    def chat_around(self, episode: Record) -> list[Record]:
        if not episode["session"]:
            return []
        place = {"chat": episode["session"], "at": episode["stated_at"], "project": episode["project"]}
        before, onward, summary = (self._records(query, **place) for query in (_SAID_BEFORE, _SAID_ONWARD, _SUMMARY))
        return [*reversed(before), *onward, *summary]

    def _ranked(self, *layers: str) -> list[Match]:
        query, effort, words = self._query, self._effort, self._look_up(*layers)
        if not words:
            return []
        vectors, period = self._play_down_common_words(words), named_period(self._text)
        count = max(effort.candidates, query.limit + min(len(query.exclude), 200))
        keys = self._best(words, vectors, count, self._filters)
        if period:
            first, last = period.widened()
            then = m.stated_at.between(first.isoformat(), f"{last}U")  # which sorts after any time of that day
            keys |= self._best(words, vectors, effort.candidates // 2, [then, *self._filters])
        found = self._read(keys, vectors)
        turns = {each.record["id"]: key for key, each in found.items() if results.is_turn(each)}
        if turns and effort.context:
            ranked = results.rank(found.values(), words.scorer, period)
            best_turns = [turns[record["id"]] for record, _ in ranked if record["id"] in turns][: effort.context]
            found |= self._read(self._around(best_turns) - found.keys(), vectors)
        matches = results.rank(found.values(), words.scorer, period, matches_only=query.matches_only)
        is_searched = [unindexed(entries.c.space).in_(words.spaces), *self._filters]
        return results.with_successors(matches, lambda id_: self.get(id_, *is_searched), query.exclude)

    def _look_up(self, *layers: str) -> WordMatches | None:
        query = self._query
        if not query.text.strip() or ("episodes" in layers and not query.episodes):
            return None
        sizes = {row.id: row.size for row in self._spaces if row.layer in layers and query.scope in (None, row.scope)}
        # The few records that pass a filter may be anywhere in a word's list.
        most = sum(sizes.values()) + 1 if self._filters else self._effort.postings
        return WordMatches(self._conn, self._index, sizes, self._wanted, most) if sizes else None

    def _best(self, words: WordMatches, vectors: list[Vectors], count: int, filters: list[Condition]) -> set[int]:
        """Gives the entries that are best by their words, and those that are nearest by meaning."""
        among = None
        if filters:
            passing = select(entries.c.id).join(memories).where(entries.c.space.in_(words.spaces), *filters)
            among = list(self._conn.scalars(passing.where(access.within_reach(self._reader))))
        keys = set(words.best(count, among))
        for place, vector in enumerate(vectors):
            keys.update(self._index.nearest(self._conn, words.spaces, vector, count // 4 if place else count, among))
        return keys

    def _around(self, turns: list[int]) -> set[int]:
        """Gives the entries that were said just before and after these."""
        near = entries.alias()
        is_near = near.c.place.between(entries.c.place - results.REACH, entries.c.place + results.REACH)
        query = select(near.c.id).where(entries.c.id.in_(turns), near.c.thread == entries.c.thread, is_near)
        return set(self._conn.scalars(query))

    def _read(self, keys: set[int], vectors: list[Vectors]) -> dict[int, Candidate]:
        """Gives the candidates by entry, oldest first."""
        cosines = self._index.cosines(self._conn, list(keys), vectors) if vectors else {}
        query = _ENTRIES.where(*self._filters) if self._filters else _ENTRIES
        found = {}
        for row in self._conn.execute(query, {**self._in_view, "keys": list(keys)}).mappings().all():
            key, record, trust = row["entry"], record_from(row, row["details"]), 0.0
            if self._encoder and key in cosines:
                trust = min(self._readable, self._encoder.readable_share(record["text"]))
            terms, cosine = row["terms"].split(), cosines.get(key, 0)
            found[key] = Candidate(record, terms, cosine, trust, row["thread"], row["place"] or 0)
        return found

    def _records(self, query: Select[Any], **values: object) -> list[Record]:
        rows = self._conn.execute(query, {**self._in_view, **values}).mappings()
        return [record_from(row, row["details"]) for row in rows]

    def _play_down_common_words(self, words: WordMatches) -> list[Vectors]:
        """The model cannot know that a name is on every record here, and would rank by that name above all."""
        common = {term for term, count in words.counts.items() if count > max(EVERYWHERE * words.size, 20)}
        if not (common and self._encoder and self._vectors and self._effort.context):
            return self._vectors
        rest = " ".join(word for word in self._text.split() if common.isdisjoint(stems(word)))
        plain = self._encoder.query(rest, self._effort.tokens)
        if plain is None:
            return self._vectors
        whole, *parts = self._vectors
        return [((whole.astype(np.int16) + plain) // 2).astype(np.int8), *parts]


@lru_cache(maxsize=256)
def _spaces_in(view: View, owners: tuple[str, ...]) -> Select[Any]:
    choices = view.choices()
    in_view = [or_(*(spaces.c[field] == (value or DEFAULT_BANK) for field, value in choice)) for choice in choices]
    return select(spaces).where(or_(*(spaces.c.user_id == owner for owner in owners)), *in_view)


def _filters(query: Query) -> list[Condition]:
    filters = [has_tag(tag) for tag in query.tags]
    if query.kinds:
        filters.append(m.kind.in_(query.kinds))
    if query.tool:
        filters.append(m.tool == query.tool)
    if query.session:
        filters.append(m.session == query.session)
    if query.since:
        filters.append(m.stated_at >= query.since)
    if query.until:
        filters.append(m.stated_at <= query.until)
    return filters
