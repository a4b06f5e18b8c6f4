"""Teams, what is shared with them, and accounts at a single sign-on provider."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

ROW_KEY = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _part_of(name: str, target: str, primary_key: bool = True) -> sa.Column[str]:
    return sa.Column(name, sa.Text, sa.ForeignKey(target, ondelete="CASCADE"), primary_key=primary_key, nullable=False)


def upgrade() -> None:
    op.create_table(
        "identities",
        sa.Column("issuer", sa.Text, primary_key=True),
        sa.Column("subject", sa.Text, primary_key=True),
        _part_of("user_id", "users.id", primary_key=False),
    )
    op.create_table(
        "teams",
        _part_of("id", "users.id"),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("needs_approval", sa.Boolean, nullable=False),
        sa.Column("member_group", sa.Text),
        sa.Column("maintainer_group", sa.Text),
    )
    op.create_table(
        "team_members",
        _part_of("user_id", "users.id"),
        _part_of("team_id", "teams.id"),
        sa.Column("is_maintainer", sa.Boolean, nullable=False),
        sa.Column("by_group", sa.Boolean, nullable=False),
    )
    op.create_index("team_members_by_team", "team_members", ["team_id"])
    op.create_table(
        "team_shares",
        sa.Column("id", sa.Text, primary_key=True),
        _part_of("team_id", "teams.id", primary_key=False),
        sa.Column("author_id", sa.Text, sa.ForeignKey("users.id", ondelete="SET NULL")),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("copy", sa.Text),
        sa.Column("origin_digest", sa.Text, nullable=False),
        sa.Column("origin_replaced", sa.Boolean, nullable=False),
    )
    op.create_index("team_shares_by_origin", "team_shares", ["author_id", "origin", "team_id"], unique=True)
    op.create_index("team_shares_by_copy", "team_shares", ["copy"])
    op.create_index("team_shares_by_state", "team_shares", ["team_id", "state"])
    op.create_table(
        "team_auto_shares",
        _part_of("user_id", "users.id"),
        _part_of("team_id", "teams.id"),
        sa.Column("project", sa.Text, primary_key=True),
        sa.Column("since", sa.Text, nullable=False),
    )
    op.create_table(
        "team_hidden",
        sa.Column(
            "pk", ROW_KEY, sa.ForeignKey("memories.pk", ondelete="CASCADE"), primary_key=True, autoincrement=False
        ),
        _part_of("user_id", "users.id"),
        sa.Column("by_choice", sa.Boolean, nullable=False),
    )
    op.create_table(
        "team_events",
        sa.Column("pk", ROW_KEY, primary_key=True),
        _part_of("team_id", "teams.id", primary_key=False),
        sa.Column("share", sa.Text),
        sa.Column("at", sa.Text, nullable=False),
        sa.Column("who", sa.Text, nullable=False),
        sa.Column("what", sa.Text, nullable=False),
    )
    op.create_index("team_events_by_team", "team_events", ["team_id", "pk"])
    op.create_index("team_events_by_share", "team_events", ["share"])
