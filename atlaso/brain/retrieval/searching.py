"""One search, from the query to the ranked records."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, or_, select

from atlaso.brain.retrieval import ranking
from atlaso.brain.retrieval.encoder import Encoder
from atlaso.brain.retrieval.evidence import Evidence, Shelf
from atlaso.brain.retrieval.index import Index
from atlaso.brain.retrieval.query import EFFORTS, Hit, Query, Ranked
from atlaso.brain.retrieval.stems import stems
from atlaso.brain.retrieval.tables import entries, spaces, state
from atlaso.brain.schema import DEFAULT_BANK, has_tag, memories
from atlaso.models import ALL_BANKS


def search(conn: Connection, index: Index, encoder: Encoder | None, user_id: str, query: Query) -> Ranked:
    rows = conn.execute(_visible(user_id, query)).all()
    if not rows:
        return Ranked([], [])
    effort = EFFORTS[query.budget]
    terms = list(dict.fromkeys(stems(query.text)))[: effort.terms]
    vector = encoder.query(query.text, effort.tokens) if encoder and encoder.fingerprint == rows[0].model else None
    hits: list[Hit] = []
    for history in (False, True):
        own = [row for row in rows if row.history == history]
        if own and len(hits) < query.limit and not (history and query.mode == "inject"):
            evidence = Evidence(conn, index, _shelf(conn, own, query), terms, vector, effort)
            hits += ranking.rank(evidence, query)
    return Ranked(hits[: query.limit], [])


def _visible(user_id: str, query: Query) -> Any:
    model = select(state.c.model).scalar_subquery().label("model")
    statement = select(spaces.c.id, spaces.c.size, spaces.c.history, model).where(spaces.c.user_id == user_id)
    if query.bank != ALL_BANKS:
        statement = statement.where(spaces.c.bank == (query.bank or DEFAULT_BANK))
    if not query.all_projects:
        personal = spaces.c.scope == "personal"
        statement = statement.where(or_(personal, spaces.c.project == query.project) if query.project else personal)
    if query.scope:
        statement = statement.where(spaces.c.scope == query.scope)
    return statement


def _shelf(conn: Connection, rows: Sequence[Row[Any]], query: Query) -> Shelf:
    shelf = Shelf([row.id for row in rows], sum(row.size for row in rows))
    if not (filters := _filters(query)):
        return shelf
    passing = select(entries.c.id).join_from(entries, memories).where(entries.c.space.in_(shelf.spaces), *filters)
    return shelf._replace(among=np.fromiter(conn.execute(passing).scalars(), np.int64))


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
