"""The tables of teams.

A team owns notes as a user does: it has a row in `users`, under a name that nobody can log in with, and so a feed and
index spaces of its own. A shared note is a copy that the team owns. It cites no source and names no session.
"""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Table, Text

from atlaso.brain.db.schema import RowKey, metadata


def _part_of(name: str, target: str, primary_key: bool = True) -> Column[str]:
    return Column(name, Text, ForeignKey(target, ondelete="CASCADE"), primary_key=primary_key, nullable=False)


teams = Table(
    "teams",
    metadata,
    _part_of("id", "users.id"),
    Column("name", Text, nullable=False, unique=True),
    Column("needs_approval", Boolean, nullable=False),
    Column("member_group", Text),  # at the single sign-on provider
    Column("maintainer_group", Text),
)

members = Table(
    "team_members",
    metadata,
    _part_of("user_id", "users.id"),
    _part_of("team_id", "teams.id"),
    Column("is_maintainer", Boolean, nullable=False),
    Column("by_group", Boolean, nullable=False),  # so a login may end it; else an admin made it
    Index("team_members_by_team", "team_id"),
)

# One note that its author offered to one team. It outlives the sharing, so that `--auto` does not share it again.
shares = Table(
    "team_shares",
    metadata,
    Column("id", Text, primary_key=True),
    _part_of("team_id", "teams.id", primary_key=False),
    Column("author_id", Text, ForeignKey("users.id", ondelete="SET NULL")),
    Column("origin", Text, nullable=False),  # the id of the author's own note
    Column("state", Text, nullable=False),  # waiting, shared or ended
    Column("copy", Text),  # the id of the team's note, while it is shared
    Column("origin_digest", Text, nullable=False),  # of its text and project when they were last offered
    Column("origin_replaced", Boolean, nullable=False),
    Index("team_shares_by_origin", "author_id", "origin", "team_id", unique=True),
    Index("team_shares_by_copy", "copy"),
    Index("team_shares_by_state", "team_id", "state"),
)

# The projects whose new notes a member shares.
auto_shares = Table(
    "team_auto_shares",
    metadata,
    _part_of("user_id", "users.id"),
    _part_of("team_id", "teams.id"),
    Column("project", Text, primary_key=True),
    Column("since", Text, nullable=False),
)

# A team's notes that one member is not given.
hidden = Table(
    "team_hidden",
    metadata,
    Column("pk", RowKey, ForeignKey("memories.pk", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    _part_of("user_id", "users.id"),
    Column("by_choice", Boolean, nullable=False),  # else they are its author, and have the same words already
)

# Who did what, and when. It holds no note's text, so nothing of a forgotten note stays here.
events = Table(
    "team_events",
    metadata,
    Column("pk", RowKey, primary_key=True),
    _part_of("team_id", "teams.id", primary_key=False),
    Column("share", Text),
    Column("at", Text, nullable=False),
    Column("who", Text, nullable=False),
    Column("what", Text, nullable=False),
    Index("team_events_by_team", "team_id", "pk"),
    Index("team_events_by_share", "share"),
)
