"""The daily totals of devices, and when a user repeated a note."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "device_counts",
        sa.Column("user_id", sa.Text, sa.ForeignKey("users.id", ondelete="CASCADE"), primary_key=True),
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("day", "counter", "name")),
        sa.Column("total", sa.BigInteger, nullable=False),
    )
    op.add_column("repeats", sa.Column("said_at", sa.Text))
