"""The reads that need no ranking."""

from collections import Counter
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select, tuple_, union_all

from atlaso.brain.db import access
from atlaso.brain.db.schema import has_tag, memories
from atlaso.brain.memories import rows
from atlaso.brain.memories.requests import Search, Timeline
from atlaso.brain.memories.rows import NEWEST_FIRST, OLDEST_FIRST, Condition
from atlaso.records import Record
from atlaso.records.visibility import View

m = memories.c


class Page(NamedTuple):
    results: list[Record]
    has_more: bool


def filters(request: Search) -> list[Condition]:
    """Everything that a search asks of a record, but for its place and its words."""
    where = [has_tag(tag) for tag in request.tags]
    if request.kinds:
        where.append(m.kind.in_(request.kinds))
    if request.since:
        where.append(m.stated_at >= request.since)
    if request.until:
        where.append(m.stated_at <= request.until)
    exact = ((m.scope, request.scope), (m.tool, request.tool), (m.session, request.session))
    return where + [column == value for column, value in exact if value]


def by_date(conn: Connection, user_id: str, request: Search) -> Page:
    order = OLDEST_FIRST if request.order == "oldest" else NEWEST_FIRST
    view, end = View(request.bank, request.project, request.all_projects), request.offset + request.limit + 1
    by_owner = access.visible_by_owner(access.reader(conn, user_id, request.teams), view)
    queries = [select(memories).where(*shown, *filters(request)).order_by(*order) for shown in by_owner]
    query = queries[0]
    if len(queries) > 1:
        firsts = union_all(*(select(each.with_only_columns(m.pk).limit(end).subquery()) for each in queries))
        query = select(memories).where(m.pk.in_(firsts)).order_by(*order)
    found = rows.records(conn, query.limit(request.limit + 1).offset(request.offset))
    return Page(found[: request.limit], len(found) > request.limit)


def timeline(conn: Connection, user_id: str, record_id: str, request: Timeline) -> list[Record]:
    for team_id in access.reader(conn, user_id, request.teams).teams:
        if len(shared := rows.starting_with(conn, team_id, record_id)) == 1:
            return [rows.to_record(shared[0])]  # its chat is not shared
    anchor = rows.one(conn, user_id, record_id, request.bank)
    if anchor["session"]:
        near = [m.session == anchor["session"]]
    else:
        near = [m.scope == anchor["scope"], m.project == anchor["project"]]
    around = select(memories).where(*rows.owned(user_id, anchor["bank"]), *near)
    place, here = tuple_(m.stated_at, m.pk), (anchor["stated_at"], anchor["pk"])
    earlier = rows.records(conn, around.where(place < here).order_by(*NEWEST_FIRST).limit(request.before))
    later = rows.records(conn, around.where(place > here).order_by(*OLDEST_FIRST).limit(request.after))
    return [*reversed(earlier), rows.to_record(anchor), *later]


def count(conn: Connection, where: list[Condition]) -> int:
    return conn.execute(select(func.count()).select_from(memories).where(*where)).scalar_one()


def stats(conn: Connection, user_id: str, bank: str) -> dict[str, Any]:
    facets = {"kinds": m.kind, "scopes": m.scope, "tools": m.tool, "banks": m.bank}
    figures = (
        func.count().label("total"),
        func.count(m.replaced_by).label("replaced"),
        func.min(m.stated_at).label("oldest"),
        func.max(m.stated_at).label("newest"),
    )
    query = select(*facets.values(), *figures).where(*rows.owned(user_id, bank)).group_by(*facets.values())
    groups = conn.execute(query).mappings().all()
    tallies: dict[str, Counter[str]] = {name: Counter() for name in facets}
    for group in groups:
        for name, column in facets.items():
            tallies[name][group[column] or ("default" if name == "banks" else "none")] += group["total"]
    return {
        "total": sum(group["total"] for group in groups),
        **{name: dict(tally.most_common()) for name, tally in tallies.items()},
        "replaced": sum(group["replaced"] for group in groups),
        "oldest": min((group["oldest"] for group in groups), default=None),
        "newest": max((group["newest"] for group in groups), default=None),
    }


def projects(conn: Connection, user_id: str, bank: str) -> list[dict[str, Any]]:
    last = func.max(m.stated_at).label("last_stated_at")
    query = select(m.project, func.count().label("count"), last).where(*rows.owned(user_id, bank), m.project != "")
    return [dict(row) for row in conn.execute(query.group_by(m.project).order_by(last.desc(), m.project)).mappings()]
