"""Reads the records among which a briefing is chosen."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, or_, select

from atlaso.brain.db import access
from atlaso.brain.db.access import Condition
from atlaso.brain.db.schema import has_tag, memories
from atlaso.brain.memories.requests import Briefing
from atlaso.brain.memories.rows import NEWEST_FIRST, Row, fetch, has_detail, m, scrubbed, to_record
from atlaso.brain.memories.service import Service
from atlaso.language.repeats import gist
from atlaso.recall import briefing, handoff
from atlaso.recall.eligibility import BACKING_DETAILS
from atlaso.records import IMPORTED, MANUAL, TRANSCRIPT, Kind, Record, details_of, record_from
from atlaso.records.visibility import View, said_once

LATEST_NOTES = 60  # of a place, whatever they are
KEY_NOTES = 100  # and as many that are standing, saved by hand, confirmed or fetched,
KEY_NOTES_AMONG = 2_000  # out of this many of the latest

_IS_KEY = or_(
    has_tag(MANUAL) & ~has_tag(TRANSCRIPT),
    m.edited,
    has_detail(*briefing.STANDING_TYPES, "command", "confirmations", "fetches", "kept_at", "always"),
)
# Thousands of commits would otherwise crowd out what was said.
_IS_NO_BARE_IMPORT = or_(~has_tag(IMPORTED), m.kind == "rule", has_detail(*BACKING_DETAILS))


class Briefings(Service):
    def briefing(self, user_id: str, request: Briefing) -> list[Record]:
        with self.database.read() as conn:
            reader = access.reader(conn, user_id, request.teams)
            own, *of_teams = access.visible_by_owner(reader, View(request.bank, request.project))
            found = _summaries_and_their_replaced_notes(conn, own, request)
            if request.project:
                for shown in (own, *of_teams):
                    found += _rules_and_notes(conn, [*shown, m.project == request.project])
            found += _rules_and_notes(conn, [*own, m.project.is_(None)])
        records = {row["id"]: record_from(row, details_of(row)) for row in found}
        chosen = briefing.choose(said_once(list(records.values()), gist), request.situation(), request.max_tokens)
        return [scrubbed(record) for record in chosen]

    def handoff(self, user_id: str, request: Briefing, tools: Sequence[str]) -> Record | None:
        own = access.visible(access.Reader(user_id), View(request.bank, request.project))
        with self.database.read() as conn:
            found = [to_record(row) for row in _summaries_and_their_replaced_notes(conn, own, request)]
        summaries, untrue = ([record for record in found if record["kind"] == kind] for kind in ("summary", "note"))
        return handoff.choose(summaries, request.branch, untrue, tools)


def _rules_and_notes(conn: Connection, place: list[Condition]) -> list[Row]:
    def latest(kind: Kind, limit: int) -> Select[Any]:
        where = (*place, m.kind == kind, m.replaced_by.is_(None), _IS_NO_BARE_IMPORT)
        return select(memories).where(*where).order_by(*NEWEST_FIRST).limit(limit)

    notes = fetch(conn, latest("note", LATEST_NOTES))
    if len(notes) == LATEST_NOTES:
        # Tested inside the limit, or PostgreSQL may test every row of the table first.
        among = latest("note", KEY_NOTES_AMONG).with_only_columns(m.pk, _IS_KEY.label("is_key"))
        pk, is_key = among.correlate(None).subquery().c
        is_chosen = m.pk.in_(select(pk).where(is_key))
        notes += fetch(conn, select(memories).where(is_chosen).order_by(*NEWEST_FIRST).limit(KEY_NOTES))
    return fetch(conn, latest("rule", briefing.MOST_RULES)) + notes


def _summaries_and_their_replaced_notes(conn: Connection, shown: list[Condition], request: Briefing) -> list[Row]:
    latest = select(memories).where(*shown).order_by(*NEWEST_FIRST)
    summaries = latest.where(m.project == (request.project or None), m.kind == "summary")
    found = fetch(conn, summaries.limit(handoff.CONSIDERED))
    replaced = m.session.in_([row["session"] for row in found]), m.kind == "note", m.replaced_by.is_not(None)
    return found + fetch(conn, latest.where(*replaced).limit(KEY_NOTES)) if found else []
