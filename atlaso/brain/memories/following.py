"""The feed of changes that keeps each device's copy current."""

from typing import Any, NamedTuple, cast

from sqlalchemy import select, union_all, update

from atlaso.brain.db import feed
from atlaso.brain.db.schema import feeds, instance, memories, project_moves, tombstones
from atlaso.brain.memories.requests import Changes
from atlaso.brain.memories.rows import Rows, fetch, m, owned, to_record
from atlaso.brain.memories.service import Service
from atlaso.records import Record
from atlaso.records.visibility import Move


class FeedPage(NamedTuple):
    deposits: list[Record]
    tombstones: list[dict[str, Any]]
    next_cursor: int
    has_more: bool
    epoch: str
    mark: str  # names the last entry given, for the follower to show with its next request
    moves: list[Move]  # all of the user's, with any page that holds a change


class Following(Service):
    def changes(self, user_id: str, request: Changes) -> FeedPage:
        with self.read(user_id) as own:
            if not _went_back(own, request.mark):
                return read_feed(own, request)
        with self.write(user_id) as tx:
            if _went_back(tx, request.mark):  # another device may have shown it first
                # A new epoch tells all of the user's devices to offer what they hold, and to read the feed again.
                tx.conn.execute(update(feeds).filter_by(user_id=user_id).values(rewinds=feeds.c.rewinds + 1))
            return read_feed(tx, request)


def read_feed(own: Rows, request: Changes) -> FeedPage:
    # The head is read first and bounds both queries, so a write that lands between them waits for the next page.
    head = feed.head(own.conn, own.user_id)
    t, size = tombstones.c, request.limit + 1
    living = owned(own.user_id, m.seq > request.since, m.seq <= head, bank=request.bank)
    gone = select(t.id, t.seq, t.expired).where(t.user_id == own.user_id, t.seq > request.since, t.seq <= head)
    entries = fetch(own.conn, living.order_by(m.seq).limit(size))
    entries += [row._asdict() for row in own.conn.execute(gone.order_by(t.seq).limit(size))]
    entries.sort(key=lambda entry: entry["seq"])
    page, has_more = entries[: request.limit], len(entries) > request.limit
    epoch = _epoch(own)
    return FeedPage(
        deposits=[{**to_record(entry), "seq": entry["seq"]} for entry in page if "text" in entry],
        tombstones=[entry for entry in page if "text" not in entry],
        next_cursor=page[-1]["seq"] if has_more else head,
        has_more=has_more,
        epoch=epoch,
        mark=f"{epoch}/{page[-1]['seq']}/{page[-1]['id']}" if page else request.mark,
        moves=moves_of(own) if page else [],
    )


def moves_of(own: Rows) -> list[Move]:
    query = select(*project_moves.c["source", "target", "at", "lasting"]).filter_by(user_id=own.user_id).order_by("at")
    return [cast(Move, row._asdict()) for row in own.conn.execute(query)]


def _went_back(own: Rows, mark: str) -> bool:
    """Says whether a follower has seen an entry that this feed no longer has, as when a file was restored by hand."""
    epoch, _, entry = mark.partition("/")
    seq, _, id_ = entry.partition("/")
    if not seq.isdecimal() or epoch != _epoch(own):
        return False
    # An entry only ever moves up, or from a record to its tombstone, and either is done in one transaction.
    places = (select(table.c.seq).filter_by(user_id=own.user_id, id=id_) for table in (memories, tombstones))
    return (own.conn.scalar(union_all(*places)) or 0) < int(seq)


def _epoch(own: Rows) -> str:
    of_the_user = select(feeds.c.rewinds).filter_by(user_id=own.user_id).scalar_subquery()
    epoch, rewinds = own.conn.execute(select(instance.c.epoch, of_the_user)).one()
    return f"{epoch}.{rewinds}" if rewinds else str(epoch)
