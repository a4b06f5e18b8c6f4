"""Reads the records among which a briefing is chosen."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, Text, or_, select, type_coerce

from atlaso.brain.db import access
from atlaso.brain.db.schema import has_tag, memories, uses
from atlaso.brain.memories import rows
from atlaso.brain.memories.requests import Briefing
from atlaso.brain.memories.rows import NEWEST_FIRST, Condition, Row
from atlaso.brain.retrieval.language.repeats import gist
from atlaso.domain import briefing
from atlaso.domain.records import Kind, Record, record_from
from atlaso.domain.tags import MANUAL, TRANSCRIPT
from atlaso.domain.teams import said_once
from atlaso.domain.visibility import View

LATEST_NOTES = 60  # of a place, whatever they are
KEY_NOTES = 100  # and as many that are standing, saved by hand, confirmed or used,
KEY_NOTES_AMONG = 2_000  # out of this many of the latest

m = memories.c

_KEY_DETAILS = (*briefing.STANDING_TYPES, "command", "confirmations", "always")
_IS_KEY = or_(
    has_tag(MANUAL) & ~has_tag(TRANSCRIPT),
    m.edited,
    *(type_coerce(m.details, Text).contains(f'"{name}"') for name in _KEY_DETAILS),
    select(uses).where(uses.c.pk == m.pk).exists(),
)


def gather(conn: Connection, user_id: str, request: Briefing) -> list[Record]:
    reader = access.reader(conn, user_id, request.teams)
    shown, *of_teams = access.visible_by_owner(reader, View(request.bank, request.project))

    def latest(kind: Kind, project: str | None, limit: int, owned: list[Condition] = shown) -> Select[Any]:
        where = [*owned, m.project == project, m.kind == kind, m.replaced_by.is_(None)]
        return select(memories).where(*where).order_by(*NEWEST_FIRST).limit(limit)

    def read(query: Select[Any]) -> Sequence[Row]:
        return conn.execute(query).mappings().all()

    found = [*read(latest("summary", request.project or None, briefing.SUMMARIES_CONSIDERED))]
    if sessions := [row["session"] for row in found]:
        found += read(select(memories).where(*shown, m.session.in_(sessions), m.kind == "note").limit(KEY_NOTES))
    in_project = [(request.project, owned) for owned in (shown, *of_teams)] if request.project else []
    for project, owned in [*in_project, (None, shown)]:
        found += read(latest("rule", project, briefing.MOST_RULES, owned))
        found += (recent := read(latest("note", project, LATEST_NOTES, owned)))
        if len(recent) == LATEST_NOTES:
            # Tested inside the limit, or PostgreSQL may test every row of the table first.
            among = latest("note", project, KEY_NOTES_AMONG, owned).with_only_columns(m.pk, _IS_KEY.label("is_key"))
            pk, is_key = among.correlate(None).subquery().c
            is_chosen = m.pk.in_(select(pk).where(is_key))
            found += read(select(memories).where(is_chosen).order_by(*NEWEST_FIRST).limit(KEY_NOTES))
    records = {row["id"]: record_from(row, row["details"]) for row in found}
    pks = [row["pk"] for row in found if row["kind"] == "note"]
    used = conn.execute(select(m.id, uses.c.days, uses.c.last_day).join(uses).where(m.pk.in_(pks))) if pks else ()
    counts = {id_: briefing.Use(days, last_day) for id_, days, last_day in used}
    chosen = briefing.choose(said_once(list(records.values()), gist), request.situation(), request.max_tokens, counts)
    return list(map(rows.scrubbed, chosen))
