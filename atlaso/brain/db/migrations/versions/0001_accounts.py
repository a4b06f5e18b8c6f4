"""Users, devices and their tokens, device codes, browser logins and counted attempts."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "users",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("password_hash", sa.Text),
        sa.Column("created_at", sa.Text, nullable=False),
    )
    op.create_table(
        "devices",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("user_id", sa.Text, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("created_at", sa.Text, nullable=False),
    )
    op.create_table(
        "connections",
        sa.Column("device_id", sa.Text, sa.ForeignKey("devices.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("tool", sa.Text, primary_key=True),
        sa.Column("token_hash", sa.Text, unique=True),
        sa.Column("revoked_at", sa.Text),
        sa.Column("last_used_at", sa.Text),
        sa.Column("last_capture_at", sa.Text),
    )
    op.create_table(
        "device_codes",
        sa.Column("code_hash", sa.Text, primary_key=True),
        sa.Column("user_code", sa.Text, nullable=False, unique=True),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("tool", sa.Text),
        sa.Column("device_id", sa.Text),
        sa.Column("restore_tool", sa.Text),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False, index=True),
        sa.Column("poll_interval", sa.Integer, nullable=False),
        sa.Column("polled_at", sa.Double),
        sa.Column("user_id", sa.Text, sa.ForeignKey("users.id", ondelete="CASCADE")),
        sa.Column("approved", sa.Boolean),
    )
    op.create_table(
        "logins",
        sa.Column("secret_hash", sa.Text, primary_key=True),
        sa.Column("user_id", sa.Text, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
        sa.Column("is_link", sa.Boolean, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False, index=True),
    )
    op.create_table(
        "attempts",
        sa.Column("subject_hash", sa.Text, primary_key=True),
        sa.Column("spent", sa.Integer, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False, index=True),
    )
