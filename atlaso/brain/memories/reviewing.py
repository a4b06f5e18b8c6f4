"""The queue of notes that want a look: outdated, long unused, and new."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from atlaso.brain.db.schema import memories, uses
from atlaso.brain.memories.rows import NEWEST_FIRST, Condition
from atlaso.recall.eligibility import has_ended
from atlaso.records import record_from, review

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
        if (why := review.reason(note, today[note["project"]], used[note["id"]]))
    ]
    order = {review.UNUSED: 1, review.NEW: 2}
    return sorted(entries, key=lambda entry: order.get(entry.reason, 0))
