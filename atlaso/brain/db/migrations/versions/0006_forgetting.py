"""Expiry apart from forgetting, the fingerprints of forgotten sentences, and feeds that went back in time."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("tombstones", sa.Column("expired", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("feeds", sa.Column("rewinds", sa.Integer, nullable=False, server_default="0"))
    op.create_table(
        "withdrawals",
        sa.Column("user_id", sa.Text, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
        sa.Column("at", sa.Text, nullable=False),
        sa.Column("bank", sa.Text, nullable=False),
        sa.Column("project", sa.Text),
        sa.Column("fingerprints", sa.Text, nullable=False),
    )
    op.create_index("withdrawals_by_time", "withdrawals", ["user_id", "at"])
