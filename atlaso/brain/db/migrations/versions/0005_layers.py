"""Episodes get an index of their own, and uses of a memory are counted."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.drop_index("index_spaces_by_place", "index_spaces")
    op.add_column("index_spaces", sa.Column("layer", sa.Text, nullable=False, server_default="notes"))
    op.execute("UPDATE index_spaces SET layer = 'history' WHERE history")
    op.execute("ALTER TABLE index_spaces DROP COLUMN history")
    place = ["user_id", "bank", "scope", "project", "layer"]
    op.create_index("index_spaces_by_place", "index_spaces", place, unique=True)

    key = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "uses",
        sa.Column("pk", key, sa.ForeignKey("memories.pk", ondelete="CASCADE"), primary_key=True, nullable=False),
        sa.Column("days", sa.Integer, nullable=False),
        sa.Column("last_day", sa.Text, nullable=False),
    )
