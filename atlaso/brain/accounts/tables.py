"""The account tables. Times that people read are ISO text; deadlines are seconds since the epoch."""

from typing import TYPE_CHECKING

from sqlalchemy import Boolean, Column, Connection, Double, ForeignKey, Integer, Table, Text, delete, select
from sqlalchemy.dialects import sqlite

from atlaso.brain.db.schema import metadata
from atlaso.brain.db.schema import users as users

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql

SHARED = ""  # in place of a tool's name: the device's own connection
TEAM_PREFIX = "team:"  # of the name of a row in `users` that is a team's; no user's name can hold a colon

# A user's accounts at single sign-on providers.
identities = Table(
    "identities",
    metadata,
    Column("issuer", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
)

devices = Table(
    "devices",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("label", Text, nullable=False),
    Column("created_at", Text, nullable=False),
)

# A row outlives its token, which is how a revocation survives signing out and in again.
connections = Table(
    "connections",
    metadata,
    Column("device_id", Text, ForeignKey("devices.id", ondelete="CASCADE"), primary_key=True),
    Column("tool", Text, primary_key=True),
    Column("token_hash", Text, unique=True),
    Column("revoked_at", Text),
    Column("last_used_at", Text),
    Column("last_capture_at", Text),
)

device_codes = Table(
    "device_codes",
    metadata,
    Column("code_hash", Text, primary_key=True),
    Column("user_code", Text, nullable=False, unique=True),
    Column("label", Text, nullable=False),
    Column("tool", Text),
    Column("device_id", Text),
    Column("restore_tool", Text),
    Column("address", Text, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
    Column("poll_interval", Integer, nullable=False),
    Column("polled_at", Double),
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE")),
    Column("approved", Boolean),
)

logins = Table(
    "logins",
    metadata,
    Column("secret_hash", Text, primary_key=True),
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
    Column("is_link", Boolean, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
)

attempts = Table(
    "attempts",
    metadata,
    Column("subject_hash", Text, primary_key=True),
    Column("spent", Integer, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
)


def sweep(conn: Connection, table: Table, before: float) -> None:
    """Delete expired rows. Those that another brain has locked are left, so two sweeps never deadlock."""
    (key,) = table.primary_key
    expired = select(key).where(table.c.expires_at < before).with_for_update(skip_locked=True)
    conn.execute(delete(table).where(key.in_(expired)))


def upsert(conn: Connection, table: Table) -> "postgresql.Insert | sqlite.Insert":
    """Gives an insert that takes `on_conflict_…`, in this database's dialect."""
    if conn.dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects.postgresql import insert  # slow to import, and the embedded brain never needs it

    return insert(table)
