"""The queue of notes that want a look from their user: outdated, long unused, and new."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from sqlalchemy import Connection, select

from atlaso.brain.db.access import Condition
from atlaso.brain.db.schema import memories, uses
from atlaso.brain.memories.rows import IS_NOTE_OR_RULE, NEWEST_FIRST, fetch, m
from atlaso.recall.eligibility import has_ended
from atlaso.records import TRANSCRIPT, Record, details_of, outdated, record_from
from atlaso.records.authority import is_vouched_for, looked_at

NEW, UNUSED = "New", "Unused for half a year"
_UNUSED_DAYS = 180
_AMONG = 2_000  # the latest notes


class ToReview(NamedTuple):
    id: str
    reason: str
    sources: Sequence[str]


def queue(conn: Connection, where: Sequence[Condition]) -> list[ToReview]:
    """Gives the most pressing reason first, and then the newest."""
    query = select(memories, uses.c.last_day).outerjoin(uses).where(*where, IS_NOTE_OR_RULE, m.replaced_by.is_(None))
    entries, latest = [], dict[str | None, str]()
    for row in fetch(conn, query.order_by(*NEWEST_FIRST).limit(_AMONG)):
        note = record_from(row, details_of(row))
        if has_ended(note):
            continue
        # Time is counted to the project's latest note, so that a project at rest does not fill the queue.
        reason = _reason(note, latest.setdefault(note["project"], note["stated_at"]), row["last_day"] or "")
        if reason and TRANSCRIPT not in note["tags"]:
            entries.append(ToReview(note["id"], reason, note.get("sources", ())))
    return sorted(entries, key=lambda entry: {UNUSED: 1, NEW: 2}.get(entry.reason, 0))


def _reason(note: Record, today: str, last_used: str) -> str | None:
    why = outdated(note)
    if why:
        return why[0].upper() + why[1:]
    alive_at = max(note["stated_at"], note.get("confirmed_at", ""), looked_at(note), last_used)
    idle = date.fromisoformat(today[:10]) - date.fromisoformat(alive_at[:10])
    if note["kind"] == "note" and idle.days > _UNUSED_DAYS:
        return UNUSED
    return None if is_vouched_for(note) else NEW
