"""Sequence numbers for each user's sync feed.

A global sequence would skip writes: a transaction can draw 7, and commit after a reader has already seen 8. Here a
number is drawn by updating the user's own row, which stays locked until the commit, so numbers commit in order.
"""

from collections.abc import Callable

from sqlalchemy import Connection, bindparam, select, text

from atlaso.brain.db.schema import feeds

_DRAWN = "feed numbers drawn"
_ADVANCE = text(
    "INSERT INTO feeds (user_id, seq) VALUES (:user_id, :count) "
    "ON CONFLICT (user_id) DO UPDATE SET seq = feeds.seq + excluded.seq RETURNING seq"
)
_HEAD = select(feeds.c.seq).where(feeds.c.user_id == bindparam("user_id"))


def next_seq(conn: Connection, user_id: str, count: int = 1) -> int:
    """The first of `count` consecutive numbers. Every changed row needs one of its own."""
    last: int = conn.execute(_ADVANCE, {"user_id": user_id, "count": count}).scalar_one()
    if count:
        conn.info.setdefault(_DRAWN, {}).setdefault(user_id, last - count + 1)
    return last - count + 1


def lock(conn: Connection, user_id: str) -> None:
    """Wait for the user's other writers. Call it before touching their rows, so that writers cannot deadlock."""
    next_seq(conn, user_id, 0)


def head(conn: Connection, user_id: str) -> int:
    """The last number committed. It grows with every change to the user's memories."""
    return conn.execute(_HEAD, {"user_id": user_id}).scalar() or 0


def added_ids(conn: Connection) -> set[str]:
    """The records that this transaction has added, as against changed."""
    ids: set[str] = conn.info.setdefault("ids added", set())
    return ids


def tell_changes(follower: Callable[[Connection, str, int], None], conn: Connection) -> None:
    """Tells of each owner whose feed this transaction has moved on, with the first number that it drew."""
    for user_id, first in conn.info.pop(_DRAWN, {}).items():
        follower(conn, user_id, first)
