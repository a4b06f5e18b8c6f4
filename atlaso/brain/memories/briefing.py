"""Reads the records among which a briefing is chosen."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, Text, or_, select, type_coerce

from atlaso.brain.db import access
from atlaso.brain.db.schema import has_tag, memories
from atlaso.brain.memories import rows
from atlaso.brain.memories.requests import Briefing
from atlaso.brain.memories.rows import NEWEST_FIRST, Condition, Row
from atlaso.language.repeats import gist
from atlaso.recall import briefing, handoff
from atlaso.recall.eligibility import BACKING_DETAILS
from atlaso.records import IMPORTED, MANUAL, TRANSCRIPT, Kind, Record, record_from
from atlaso.records.visibility import View, said_once

LATEST_NOTES = 60  # of a place, whatever they are
KEY_NOTES = 100  # and as many that are standing, saved by hand, confirmed or fetched,
KEY_NOTES_AMONG = 2_000  # out of this many of the latest

m = memories.c

_KEY_DETAILS = (*briefing.STANDING_TYPES, "command", "confirmations", "fetches", "kept_at", "always")
_IS_KEY = or_(
    has_tag(MANUAL) & ~has_tag(TRANSCRIPT),
    m.edited,
    *(type_coerce(m.details, Text).contains(f'"{name}"') for name in _KEY_DETAILS),
)
_IS_BACKED = or_(
    m.kind == "rule",
    *(type_coerce(m.details, Text).contains(f'"{name}"') for name in BACKING_DETAILS),
)


def gather(conn: Connection, user_id: str, request: Briefing) -> list[Record]:
    reader = access.reader(conn, user_id, request.teams)
    shown, *of_teams = access.visible_by_owner(reader, View(request.bank, request.project))

    def latest(kind: Kind, project: str | None, limit: int, owned: list[Condition] = shown) -> Select[Any]:
        where = [*owned, m.project == project, m.kind == kind, m.replaced_by.is_(None)]
        where.append(or_(~has_tag(IMPORTED), _IS_BACKED))  # or thousands of commits would crowd out what was said
        return select(memories).where(*where).order_by(*NEWEST_FIRST).limit(limit)

    def read(query: Select[Any]) -> Sequence[Row]:
        return conn.execute(query).mappings().all()

    found = _summaries_and_their_replaced_notes(conn, shown, request)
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
    chosen = briefing.choose(said_once(list(records.values()), gist), request.situation(), request.max_tokens)
    return list(map(rows.scrubbed, chosen))


def latest_work(conn: Connection, user_id: str, request: Briefing, tools: Sequence[str]) -> Record | None:
    shown = access.visible(access.Reader(user_id), View(request.bank, request.project))
    found = [rows.to_record(row) for row in _summaries_and_their_replaced_notes(conn, shown, request)]
    summaries, untrue = ([record for record in found if record["kind"] == kind] for kind in ("summary", "note"))
    return handoff.choose(summaries, request.branch, untrue, tools)


def _summaries_and_their_replaced_notes(conn: Connection, shown: list[Condition], request: Briefing) -> list[Row]:
    latest = select(memories).where(*shown).order_by(*NEWEST_FIRST)
    summaries = latest.where(m.project == (request.project or None), m.kind == "summary").limit(handoff.CONSIDERED)
    found: list[Row] = list(conn.execute(summaries).mappings())
    replaced = m.session.in_([row["session"] for row in found]), m.kind == "note", m.replaced_by.is_not(None)
    return [*found, *conn.execute(latest.where(*replaced).limit(KEY_NOTES)).mappings()] if found else []
