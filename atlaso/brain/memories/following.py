"""The feed of changes that keeps each device's copy current."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, select, union_all, update

from atlaso.brain.db import feed
from atlaso.brain.db.schema import feeds, instance, memories, tombstones
from atlaso.brain.memories import projects, rows
from atlaso.brain.memories.requests import Changes
from atlaso.records import Record
from atlaso.records.visibility import Move

m = memories.c


class FeedPage(NamedTuple):
    deposits: list[Record]
    tombstones: list[dict[str, Any]]
    next_cursor: int
    has_more: bool
    epoch: str
    mark: str  # names the last entry given, for the follower to show with its next request
    moves: list[Move]  # all of the user's, with any page that holds a change


def changes(conn: Connection, user_id: str, request: Changes) -> FeedPage:
    # The head is read first and bounds both queries, so a write that lands between them waits for the next page.
    head = feed.head(conn, user_id)
    t, size = tombstones.c, request.limit + 1
    living = select(memories).where(*rows.owned(user_id, request.bank), m.seq > request.since, m.seq <= head)
    gone = select(t.id, t.seq, t.expired).where(t.user_id == user_id, t.seq > request.since, t.seq <= head)
    entries = [
        *conn.execute(living.order_by(m.seq).limit(size)).mappings(),
        *conn.execute(gone.order_by(t.seq).limit(size)).mappings(),
    ]
    entries.sort(key=lambda entry: entry["seq"])
    page, has_more = entries[: request.limit], len(entries) > request.limit
    epoch = _epoch(conn, user_id)
    return FeedPage(
        deposits=[{**rows.to_record(entry), "seq": entry["seq"]} for entry in page if "text" in entry],
        tombstones=[dict(entry) for entry in page if "text" not in entry],
        next_cursor=page[-1]["seq"] if has_more else head,
        has_more=has_more,
        epoch=epoch,
        mark=f"{epoch}/{page[-1]['seq']}/{page[-1]['id']}" if page else request.mark,
        moves=projects.moves_of(conn, user_id) if page else [],
    )


def went_back(conn: Connection, user_id: str, mark: str) -> bool:
    """Whether a follower has seen an entry that this feed no longer has, as when a file was restored by hand."""
    epoch, _, entry = mark.partition("/")
    seq, _, id_ = entry.partition("/")
    if not seq.isdecimal() or epoch != _epoch(conn, user_id):
        return False
    # An entry only ever moves up, or from a record to its tombstone, and either is done in one transaction.
    places = (select(t.c.seq).where(t.c.user_id == user_id, t.c.id == id_) for t in (memories, tombstones))
    return (conn.scalar(union_all(*places)) or 0) < int(seq)


def start_epoch(conn: Connection, user_id: str) -> None:
    """Tells all of the user's devices to offer what they hold, and to read the feed again."""
    conn.execute(update(feeds).where(feeds.c.user_id == user_id).values(rewinds=feeds.c.rewinds + 1))


def _epoch(conn: Connection, user_id: str) -> str:
    own = select(feeds.c.rewinds).where(feeds.c.user_id == user_id).scalar_subquery()
    epoch, rewinds = conn.execute(select(instance.c.epoch, own)).one()
    return f"{epoch}.{rewinds}" if rewinds else str(epoch)
