"""What a session starts with: standing rules, key and recent notes, and where the last sessions left off."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from sqlalchemy import Connection, func, select

from atlaso.brain.db.access import Reader, visible
from atlaso.brain.db.schema import has_tag, memories, repeats
from atlaso.brain.memories import rows
from atlaso.brain.memories.requests import Briefing
from atlaso.brain.memories.rows import NEWEST_FIRST, Condition, Row
from atlaso.domain import render
from atlaso.domain.records import Kind, Record
from atlaso.domain.visibility import View

RULES = 50
PROJECT_NOTES = 12
PERSONAL_NOTES = 6
SUMMARIES = 3
CONSIDERED = 100  # the latest notes of a place, among which the key ones are chosen

m = memories.c


def gather(conn: Connection, user_id: str, request: Briefing) -> list[Record]:
    shown = visible(Reader(user_id), View(request.bank, request.project))

    def latest(kind: Kind, project: str | None, limit: int, *more: Condition) -> Sequence[Row]:
        where = [*shown, m.project == project, m.kind == kind, m.replaced_by.is_(None), *more]
        return conn.execute(select(memories).where(*where).order_by(*NEWEST_FIRST).limit(limit)).mappings().all()

    def notes(project: str | None, limit: int) -> list[Row]:
        recent = latest("note", project, CONSIDERED, ~has_tag("transcript"))
        mixed = {row["pk"]: row for row in _alternate(_by_weight(conn, user_id, recent), recent)}
        return list(mixed.values())[:limit]

    of_other_sessions = m.session.is_distinct_from(request.session)
    sections = (
        _alternate(latest("rule", request.project, RULES), latest("rule", None, RULES)),
        _alternate(notes(request.project, PROJECT_NOTES), notes(None, PERSONAL_NOTES)),
        latest("summary", request.project or None, SUMMARIES, of_other_sessions),
    )
    rules, chosen_notes, summaries = ([rows.to_record(row) for row in section] for section in sections)
    return render.briefing(rules, chosen_notes, summaries, request.max_tokens)


def _by_weight(conn: Connection, user_id: str, notes: Sequence[Row]) -> list[Row]:
    """First what the user saved on purpose, said again or warned of. The sort keeps equals newest first."""
    if not notes:
        return []
    where = (repeats.c.user_id == user_id, repeats.c.survivor.in_([row["id"] for row in notes]))
    query = select(repeats.c.survivor, func.count()).where(*where).group_by(repeats.c.survivor)
    said_again = dict(conn.execute(query).all())

    def weight(row: Row) -> int:
        tags = row["tags"]
        on_purpose = "manual" in tags or row["edited"]
        standing = ("source:user" in tags) + ("polarity:cautionary" in tags) - ("polarity:open" in tags)
        return int(2 * on_purpose + min(said_again.get(row["id"], 0), 2) + standing)

    return sorted(notes, key=weight, reverse=True)


def _alternate(first: Sequence[Row], second: Sequence[Row]) -> list[Row]:
    return [row for row in chain.from_iterable(zip_longest(first, second)) if row is not None]
