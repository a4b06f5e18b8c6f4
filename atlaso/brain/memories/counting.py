"""What the memory did this week: the brain's own counts, and the totals that the user's devices send."""

from sqlalchemy import delete, select, text

from atlaso.brain.db import feed
from atlaso.brain.db.schema import device_counts, has_tag, repeats
from atlaso.brain.memories.requests import DeviceCounts
from atlaso.brain.memories.rows import IS_NOTE_OR_RULE, Row, m
from atlaso.brain.memories.service import Service
from atlaso.records import IMPORTED, SCRIPT, TRANSCRIPT, week
from atlaso.records.times import seconds_of

_KEPT_DAYS = 28
_ON_ITS_WAY_SECONDS = 3_600  # that a note may take from its chat to the brain

# A total only grows, so a request that comes twice or late changes nothing.
_RAISE_TOTAL = text(
    "INSERT INTO device_counts (user_id, day, counter, name, total) VALUES (:user_id, :day, :counter, :name, :total) "
    "ON CONFLICT (user_id, day, counter, name) DO UPDATE SET total = :total WHERE device_counts.total < :total"
)


class Counting(Service):
    def save_counts(self, user_id: str, sent: DeviceCounts) -> None:
        rows = [
            {"user_id": user_id, "day": day.day[:10], "counter": sent.counter, "name": name, "total": total}
            for day in sent.days
            for name, total in day.model_dump(exclude={"day"}).items()
            if total
        ]
        with self.database.write() as conn:
            feed.lock(conn, user_id)
            if rows:
                conn.execute(_RAISE_TOTAL, rows)
            is_old = device_counts.c.day < week.dates(_KEPT_DAYS)[0]
            conn.execute(delete(device_counts).filter_by(user_id=user_id).where(is_old))

    def this_week(self, user_id: str) -> list[week.Day]:
        """Gives every count for each day, over all of the user's banks and devices."""
        days: dict[str, week.Day] = {day: {"day": day, **dict.fromkeys(week.LABELS, 0)} for day in week.dates()}
        first, sent = min(days), device_counts.c
        holds = IS_NOTE_OR_RULE, m.replaced_by.is_(None)
        is_learned = ~m.restored, ~has_tag(IMPORTED), ~has_tag(TRANSCRIPT)
        learned = select(m.stated_at).where(m.user_id == user_id, m.stated_at >= first, *holds, *is_learned)
        # A standing statement and the session writer may both confirm a note from the same turn.
        repeated = select(repeats.c.said_at, repeats.c.survivor).filter_by(user_id=user_id).distinct()
        totals = select(sent.day, sent.name, sent.total).where(sent.user_id == user_id, sent.day >= first)
        with self.database.read() as conn:
            found = [(at, "learned", 1) for at in conn.scalars(learned)]
            found += [(at, "repeated", 1) for at in conn.scalars(repeated.where(repeats.c.said_at >= first))]
            found += [(row.day, row.name, row.total) for row in conn.execute(totals)]
        for at, name, amount in found:
            if at[:10] in days:  # a device's clock may be ahead
                days[at[:10]][name] += amount
        return list(days.values())


def time_of_repeat(note: Row, new: Row) -> str | None:
    """Gives the time of `new` if, in it, the user tells another chat what the note already held."""
    is_the_users = "source:user" in new["tags"] and not (new["restored"] or {IMPORTED, SCRIPT} & set(new["tags"]))
    is_a_later_chat = new["session"] not in (None, note["session"]) and new["stated_at"] > note["stated_at"]
    # An import of past chats stores a note long after the words that repeat it.
    was_held = seconds_of(note["created_at"]) < seconds_of(new["stated_at"]) + _ON_ITS_WAY_SECONDS
    return str(new["stated_at"]) if is_the_users and is_a_later_chat and was_held else None
