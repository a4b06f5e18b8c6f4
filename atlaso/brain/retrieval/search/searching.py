"""One search, from the query to the ranked records."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, or_, select

from atlaso.brain.db import access
from atlaso.brain.db.access import Reader
from atlaso.brain.db.schema import DEFAULT_BANK, has_tag, memories
from atlaso.brain.retrieval.encoder import Encoder
from atlaso.brain.retrieval.index import Index
from atlaso.brain.retrieval.search import for_prompt, ranking
from atlaso.brain.retrieval.search.evidence import Evidence, SearchSpace
from atlaso.brain.retrieval.search.parsed_query import embed, prepare
from atlaso.brain.retrieval.search.query import EFFORTS, Hit, Query
from atlaso.brain.retrieval.tables import entries, spaces, state
from atlaso.language.periods import named_period
from atlaso.language.stems import stems
from atlaso.recall.select import Selection, needs_no_search
from atlaso.records import MAX_QUERY
from atlaso.records.visibility import View

EVERYWHERE = 0.25  # the share of records past which a word, such as the project's own name, tells none of them apart


class _Space(NamedTuple):
    id: int
    size: int
    layer: str
    scope: str
    model: str  # of the whole index


_SPACES = select(*spaces.c["id", "size", "layer", "scope"], select(state.c.model).scalar_subquery())


def _spaces_in_view(conn: Connection, reader: Reader, view: View) -> list[_Space]:
    shown = (or_(*(spaces.c[field] == (value or DEFAULT_BANK) for field, value in choice)) for choice in view.choices())
    return [_Space._make(row) for row in conn.execute(_SPACES.where(spaces.c.user_id.in_(reader.owners), *shown))]


def search(conn: Connection, index: Index, encoder: Encoder | None, user_id: str, query: Query) -> list[Hit]:
    """Notes first. Episodes that match well get a share of the places, and all else gets what is left."""
    layers = _Layers(conn, index, encoder, user_id, query)
    notes, episodes = layers.ranked("notes", "commits"), layers.ranked("episodes")
    close = [hit for hit in episodes if hit.is_close][: (query.limit + 1) // 3]
    hits = list(dict.fromkeys([*notes[: query.limit - len(close)], *close, *notes, *episodes]))
    return (hits if len(hits) >= query.limit else hits + layers.ranked("history"))[: query.limit]


def select_for_prompt(conn: Connection, index: Index, encoder: Encoder | None, user_id: str, query: Query) -> Selection:
    if needs_no_search(query.text):
        return Selection([], [])
    layers = _Layers(conn, index, encoder, user_id, query)
    searched = [layers.evidence(layer) for layer in ("notes", "commits", "episodes")]
    found = [evidence for evidence in searched if evidence]
    if not found:
        return Selection([], [])
    encoder, vectors = layers.encoder, layers.parsed.vectors
    likeness = encoder.likeness_to_background(vectors[0]) if encoder and vectors else None
    return for_prompt.choose(conn, layers.shown, found, layers.query, likeness)


class _Layers:
    """The notes, the episodes and the rest that one query can see. Each is searched by itself."""

    def __init__(self, conn: Connection, index: Index, encoder: Encoder | None, user_id: str, query: Query) -> None:
        if len(query.text) > MAX_QUERY:
            query = query._replace(text=f"{query.text[: MAX_QUERY // 2]}\n{query.text[-MAX_QUERY // 2 :]}")
        self._conn, self._index, self.query = conn, index, query
        self._reader = access.reader(conn, user_id, query.teams)
        view = View(query.bank, query.project, query.all_projects)
        rows = _spaces_in_view(conn, self._reader, view) if query.text.strip() else []
        self.shown = for_prompt.Shown(user_id, list(self._reader.owners), [row.id for row in rows])
        self._spaces = [r for r in rows if query.scope in (None, r.scope) and (query.episodes or r.layer != "episodes")]
        # Another brain may have changed the model.
        self.encoder = encoder if encoder and rows and encoder.fingerprint == rows[0].model else None
        self.parsed = prepare(query.text, self.encoder, EFFORTS[query.budget])
        if self.encoder:
            self.parsed = self.parsed._replace(vectors=embed(self.parsed.text, self.encoder, EFFORTS[query.budget]))

    def evidence(self, *layers: str) -> Evidence | None:
        if not (own := [row for row in self._spaces if row.layer in layers]):
            return None
        within = _search_space(self._conn, self._reader, own, self.query)
        evidence = Evidence(self._conn, self._index, self.encoder, within, self.parsed)
        evidence.look_up_words(EFFORTS[self.query.budget])
        return evidence

    def ranked(self, *layers: str) -> list[Hit]:
        evidence = self.evidence(*layers)
        return _rank(self._conn, evidence, self.encoder, self.query) if evidence else []


def _rank(conn: Connection, evidence: Evidence, encoder: Encoder | None, query: Query) -> list[Hit]:
    effort, within = EFFORTS[query.budget], evidence.within
    if encoder and evidence.parsed.vectors and effort.context:
        _play_down_common_words(evidence, encoder, query)
    evidence.add_best(max(effort.candidates, query.limit + min(len(query.exclude), 200)), within.among)
    if period := named_period(query.text, datetime.now(UTC).date()):
        first, last = period.widened()
        then = memories.c.stated_at.between(first.isoformat(), f"{last}U")  # after any time of that day
        evidence.add_best(effort.candidates // 2, _passing(conn, within, [then, *_filters(query)]))
    return ranking.rank(evidence, query, effort, period)


def _play_down_common_words(evidence: Evidence, encoder: Encoder, query: Query) -> None:
    """The model cannot know that a name is on every record here, and would rank by that name above all."""
    common = {term for term, count in evidence.counts.items() if count > max(EVERYWHERE * evidence.within.size, 20)}
    words = query.text.split()
    rest = [word for word in words if not (common and common.intersection(stems(word)))]
    if len(rest) < len(words) and (plain := encoder.query(" ".join(rest), EFFORTS[query.budget].tokens)) is not None:
        whole, *parts = evidence.parsed.vectors
        between = ((whole.astype(np.int16) + plain) // 2).astype(np.int8)
        evidence.parsed = evidence.parsed._replace(vectors=[between, *parts])


def _search_space(conn: Connection, reader: Reader, rows: Sequence[_Space], query: Query) -> SearchSpace:
    within = SearchSpace(reader.user_id, [row.id for row in rows], sum(row.size for row in rows), teams=reader.teams)
    filters = _filters(query)
    return within._replace(among=_passing(conn, within, filters)) if filters else within


def _passing(conn: Connection, within: SearchSpace, filters: list[ColumnElement[bool]]) -> list[int]:
    own = access.within_reach(Reader(within.user_id, within.teams))
    passing = select(entries.c.id).join_from(entries, memories).where(own, entries.c.space.in_(within.spaces), *filters)
    return list(conn.scalars(passing))


def _filters(query: Query) -> list[ColumnElement[bool]]:
    filters = [has_tag(tag) for tag in query.tags]
    if query.kinds:
        filters.append(memories.c.kind.in_(query.kinds))
    if query.tool:
        filters.append(memories.c.tool == query.tool)
    if query.session:
        filters.append(memories.c.session == query.session)
    if query.since:
        filters.append(memories.c.stated_at >= query.since)
    if query.until:
        filters.append(memories.c.stated_at <= query.until)
    return filters
