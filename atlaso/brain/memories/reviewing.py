"""The queue of notes that want a look: outdated, disputed, long unused, and new."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from atlaso.brain.db.schema import memories, uses
from atlaso.brain.memories.rows import NEWEST_FIRST, Condition
from atlaso.brain.retrieval.language import conflicts
from atlaso.brain.retrieval.language.claims import MAX_READ
from atlaso.domain import review, terms
from atlaso.domain.eligibility import has_ended
from atlaso.domain.records import Record, record_from

REVIEWED_AMONG = 2_000  # the latest notes
MOST_LISTED = 200  # in one reply
_COMPARED_WITH = 3  # of the later notes, those that share most words
_COMMON = 30  # notes with a word, past which it says little of their subject

m = memories.c


class ToReview(NamedTuple):
    id: str
    reason: str
    sources: Sequence[str] = ()
    against: Sequence[str] = ()  # the notes that say otherwise


def queue(conn: Connection, where: Sequence[Condition]) -> list[ToReview]:
    """The most pressing reason first, and then the newest."""
    standing = [*where, m.kind.in_(("note", "rule")), m.replaced_by.is_(None)]
    query = select(memories, uses.c.last_day).outerjoin(uses).where(*standing).order_by(*NEWEST_FIRST)
    found = [dict(row) for row in conn.execute(query.limit(REVIEWED_AMONG)).mappings()]
    used = {row["id"]: row["last_day"] or "" for row in found}
    notes = [note for row in found if not has_ended(note := record_from(row, row["details"]))]
    # Time is counted to the project's latest note, so that a project at rest does not fill the queue.
    today, against = {note["project"]: note["stated_at"] for note in reversed(notes)}, _disputes(notes)
    entries = [
        ToReview(note["id"], why, note.get("sources", ()), against[note["id"]])
        for note in notes
        if (why := review.reason(note, today[note["project"]], used[note["id"]], disputed=bool(against[note["id"]])))
    ]
    order = {review.DISPUTED: 1, review.UNUSED: 2, review.NEW: 3}
    return sorted(entries, key=lambda entry: order.get(entry.reason, 0))


def _disputes(newest_first: Sequence[Record]) -> dict[str, list[str]]:
    """For each note, the later ones of its place that give another value, unless its user has kept it since."""
    later: dict[tuple[object, ...], list[int]] = defaultdict(list)
    against: dict[str, list[str]] = defaultdict(list)
    for number, note in enumerate(newest_first):
        if len(note["text"]) > MAX_READ:
            continue
        place = (note["bank"], note["project"], note.get("branch"), note.get("package"))
        holders = [later[(*place, word)] for word in set(terms.query_terms(note["text"]))]
        sharing = Counter(other for numbers in holders if len(numbers) <= _COMMON for other in numbers)
        for other, shared in sharing.most_common(_COMPARED_WITH):
            rival = newest_first[other]
            is_open = rival["stated_at"] > review.looked_at(note)
            if is_open and 3 * shared >= len(holders) and conflicts.disputes(note["text"], rival["text"]):
                against[note["id"]].append(rival["id"])
        for numbers in holders:
            numbers.append(number)
    return against
