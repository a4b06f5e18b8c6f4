"""Which projects were moved into which."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "project_moves",
        sa.Column("user_id", sa.Text, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("source", "target", "at")),
        sa.Column("lasting", sa.Boolean, nullable=False),
    )
    op.create_index("project_moves_by_user", "project_moves", ["user_id"])
