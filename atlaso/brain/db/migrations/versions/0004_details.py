"""A memory's optional fields."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("memories", sa.Column("details", sa.Text, nullable=False, server_default="{}"))
