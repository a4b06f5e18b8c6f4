"""The tables that hold memories, and the metadata that every table of the brain joins."""

import json
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
    func,
    text,
    type_coerce,
)

metadata = MetaData()

DEFAULT_BANK = ""  # not NULL, so that it compares and indexes like any other bank
RowKey = BigInteger().with_variant(Integer, "sqlite")  # only INTEGER makes a column SQLite's rowid


class Lines(TypeDecorator[list[str]]):
    """A list stored with a newline on both sides of each entry, so that either database can match one exactly."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: list[str] | None, dialect: Dialect) -> str:
        return "\n".join(["", *(value or []), ""])

    def process_result_value(self, value: Any, dialect: Dialect) -> list[str]:
        return split_lines(value)


def split_lines(stored: str) -> list[str]:
    return stored.split("\n")[1:-1]


class JsonObject(TypeDecorator[dict[str, Any]]):
    """A dictionary stored as JSON text, the same in either database."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: dict[str, Any] | None, dialect: Dialect) -> str:
        return json.dumps(value or {}, ensure_ascii=False, sort_keys=True)

    def process_result_value(self, value: Any, dialect: Dialect) -> dict[str, Any]:
        return dict(json.loads(value or "{}"))


def _owner(primary_key: bool = True) -> Column[str]:
    return Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), primary_key=primary_key, nullable=False)


# Whoever can own memories: a user, or a team.
users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("password_hash", Text),
    Column("created_at", Text, nullable=False),
)

memories = Table(
    "memories",
    metadata,
    Column("pk", RowKey, primary_key=True),  # never reused
    _owner(primary_key=False),
    Column("id", Text, nullable=False),
    Column("client_id", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("project", Text),
    Column("bank", Text, nullable=False),
    Column("tool", Text),
    Column("session", Text),
    Column("stated_at", Text, nullable=False),
    Column("created_at", Text, nullable=False),
    Column("replaced_by", Text),  # the successor's `id`
    Column("revision", BigInteger, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("edited", Boolean, nullable=False),  # by its user, so no later revision may overwrite it
    Column("restored", Boolean, nullable=False),  # from an export, so it replaces nothing
    Column("tags", Lines, nullable=False),
    Column("text", Text, nullable=False),  # after all that a filter reads
    Column("details", JsonObject, nullable=False, server_default="{}"),  # see `records.Details`
    Index("memories_by_id", "user_id", "id", unique=True),
    Index("memories_by_seq", "user_id", "seq"),
    Index("memories_by_time", "user_id", "stated_at", "pk", "bank"),
    Index("memories_by_place", "user_id", "project", "kind", "stated_at", "pk", "bank"),
    Index("memories_by_session", "user_id", "session", "stated_at"),
    # Partial in PostgreSQL too, but saying so here would load that dialect into every brain.
    Index("memories_by_successor", "user_id", "replaced_by", sqlite_where=text("replaced_by IS NOT NULL")),
    sqlite_autoincrement=True,
)

# What was forgotten: an id is a hash of its client_id, so this refuses a resend while holding nothing of the record.
tombstones = Table(
    "tombstones",
    metadata,
    _owner(),
    Column("id", Text, primary_key=True),
    Column("seq", BigInteger, nullable=False),
    Column("expired", Boolean, nullable=False, server_default=false()),  # not forgotten, so an import may undo it
    Index("tombstones_by_seq", "user_id", "seq"),
)

# The fingerprints of what was lately forgotten or edited out, so that a quote that arrives later is cut too.
withdrawals = Table(
    "withdrawals",
    metadata,
    _owner(primary_key=False),
    Column("at", Text, nullable=False),
    Column("bank", Text, nullable=False),
    Column("project", Text),  # null for a personal note, which any project may quote
    Column("fingerprints", Text, nullable=False),
    Index("withdrawals_by_time", "user_id", "at"),
)

# Items that only repeated or confirmed a record, and were answered with that record's id.
repeats = Table(
    "repeats",
    metadata,
    _owner(),
    Column("id", Text, primary_key=True),
    Column("survivor", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("said_at", Text),  # only if it was the user who said it again, in another chat
    Index("repeats_by_survivor", "user_id", "survivor"),
)

# Each device's totals by day; see `records.week`. A `counter` is one device's outbox.
device_counts = Table(
    "device_counts",
    metadata,
    _owner(),
    *(Column(name, Text, primary_key=True) for name in ("day", "counter", "name")),
    Column("total", BigInteger, nullable=False),
)

# On how many days each memory has matched a prompt, and the last of them (as 2026-01-31).
uses = Table(
    "uses",
    metadata,
    Column("pk", RowKey, ForeignKey("memories.pk", ondelete="CASCADE"), primary_key=True, nullable=False),
    Column("days", Integer, nullable=False),
    Column("last_day", Text, nullable=False),
)

# See `records.visibility.Move`. Devices read these with the feed.
project_moves = Table(
    "project_moves",
    metadata,
    _owner(primary_key=False),
    *(Column(name, Text, nullable=False) for name in ("source", "target", "at")),
    Column("lasting", Boolean, nullable=False),
    Index("project_moves_by_user", "user_id"),
)

# Each user's last sequence number. Its row is also the lock that orders that user's writes.
feeds = Table(
    "feeds",
    metadata,
    _owner(),
    Column("seq", BigInteger, nullable=False),
    Column("rewinds", Integer, nullable=False, server_default="0"),  # how often a client has shown it to be a backup
)

# What each user has spent of the rate limit, as the time at which all of it will have been paid back.
allowances = Table("allowances", metadata, _owner(), Column("clear_at_ms", BigInteger, nullable=False))

# One row, about the database itself.
instance = Table(
    "instance",
    metadata,
    Column("epoch", Text, primary_key=True),  # random; a new one tells clients that their cursors are void
    Column("checked_at", Text),  # the readiness check writes it, to prove that writes work
    Column("purges_owed", Integer, nullable=False),  # removals of text since SQLite's file was last cleared of them
)


def has_tag(tag: str) -> ColumnElement[bool]:
    """Exact, in letter case too, which SQLite's LIKE is not."""
    stored = type_coerce(memories.c.tags, Text)
    return func.replace(stored, f"\n{tag}\n", "") != stored
