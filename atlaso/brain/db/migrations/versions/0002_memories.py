"""Memories, their sync feed, and what the brain needs to limit requests and to check itself."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _owner(primary_key: bool = True) -> sa.Column[str]:
    user = sa.ForeignKey("users.id", ondelete="CASCADE")
    return sa.Column("user_id", sa.Text, user, primary_key=primary_key, nullable=False)


def upgrade() -> None:
    op.create_table(
        "memories",
        sa.Column("pk", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        _owner(primary_key=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("client_id", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("project", sa.Text),
        sa.Column("bank", sa.Text, nullable=False),
        sa.Column("tool", sa.Text),
        sa.Column("session", sa.Text),
        sa.Column("stated_at", sa.Text, nullable=False),
        sa.Column("created_at", sa.Text, nullable=False),
        sa.Column("replaced_by", sa.Text),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("edited", sa.Boolean, nullable=False),
        sa.Column("restored", sa.Boolean, nullable=False),
        sa.Column("tags", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("memories_by_id", "memories", ["user_id", "id"], unique=True)
    op.create_index("memories_by_seq", "memories", ["user_id", "seq"])
    op.create_index("memories_by_time", "memories", ["user_id", "stated_at", "pk", "bank"])
    op.create_index("memories_by_place", "memories", ["user_id", "project", "kind", "stated_at", "pk", "bank"])
    op.create_index("memories_by_session", "memories", ["user_id", "session", "stated_at"])
    replaced = sa.text("replaced_by IS NOT NULL")
    op.create_index(
        "memories_by_successor",
        "memories",
        ["user_id", "replaced_by"],
        sqlite_where=replaced,
        postgresql_where=replaced,
    )

    op.create_table(
        "tombstones",
        _owner(),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("seq", sa.BigInteger, nullable=False),
    )
    op.create_index("tombstones_by_seq", "tombstones", ["user_id", "seq"])

    op.create_table(
        "repeats",
        _owner(),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("survivor", sa.Text, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.create_index("repeats_by_survivor", "repeats", ["user_id", "survivor"])

    op.create_table("feeds", _owner(), sa.Column("seq", sa.BigInteger, nullable=False))
    op.create_table("allowances", _owner(), sa.Column("clear_at_ms", sa.BigInteger, nullable=False))
    instance = op.create_table(
        "instance",
        sa.Column("epoch", sa.Text, primary_key=True),
        sa.Column("checked_at", sa.Text),
        sa.Column("purges_owed", sa.Integer, nullable=False),
    )
    op.bulk_insert(instance, [{"epoch": secrets.token_hex(8), "purges_owed": 0}])
