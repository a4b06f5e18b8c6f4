"""The queue of notes that want a look: outdated, long unused, and new."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from sqlalchemy import Connection, select

from atlaso.brain.db.schema import memories, uses
from atlaso.brain.memories.rows import NEWEST_FIRST, Condition
from atlaso.recall.eligibility import has_ended
from atlaso.records import TRANSCRIPT, Record, outdated, record_from
from atlaso.records.authority import is_vouched_for, looked_at

NEW, UNUSED = "New", "Unused for half a year"
_UNUSED_DAYS = 180
REVIEWED_AMONG = 2_000  # the latest notes
MOST_LISTED = 200  # in one reply

m = memories.c


class ToReview(NamedTuple):
    id: str
    reason: str
    sources: Sequence[str] = ()


def queue(conn: Connection, where: Sequence[Condition]) -> list[ToReview]:
    """The most pressing reason first, and then the newest."""
    standing = [*where, m.kind.in_(("note", "rule")), m.replaced_by.is_(None)]
    query = select(memories, uses.c.last_day).outerjoin(uses).where(*standing).order_by(*NEWEST_FIRST)
    found = [dict(row) for row in conn.execute(query.limit(REVIEWED_AMONG)).mappings()]
    used = {row["id"]: row["last_day"] or "" for row in found}
    notes = [note for row in found if not has_ended(note := record_from(row, row["details"]))]
    # Time is counted to the project's latest note, so that a project at rest does not fill the queue.
    today = {note["project"]: note["stated_at"] for note in reversed(notes)}
    entries = [
        ToReview(note["id"], why, note.get("sources", ()))
        for note in notes
        if (why := reason(note, today[note["project"]], used[note["id"]]))
    ]
    order = {UNUSED: 1, NEW: 2}
    return sorted(entries, key=lambda entry: order.get(entry.reason, 0))


def reason(record: Record, today: str, last_used: str = "") -> str | None:
    """In a few words, or None. A note is new until the user keeps or edits it."""
    if record["kind"] not in ("note", "rule") or record["replaced_by"] or TRANSCRIPT in record["tags"]:
        return None
    if why := outdated(record):
        return why[0].upper() + why[1:]
    alive_at = max(record["stated_at"], record.get("confirmed_at", ""), looked_at(record), last_used)
    if (
        record["kind"] == "note"
        and (date.fromisoformat(today[:10]) - date.fromisoformat(alive_at[:10])).days > _UNUSED_DAYS
    ):
        return UNUSED
    return None if is_vouched_for(record) else NEW
