"""Who may read and change what. A user has all rights over their own memories, and none over anyone else's."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, exists, or_, select

from atlaso.brain.db.schema import DEFAULT_BANK, memories, users
from atlaso.brain.db.team_tables import hidden, members, teams
from atlaso.records.visibility import View

Condition = ColumnElement[bool]


class Reader(NamedTuple):
    user_id: str
    teams: tuple[str, ...] = ()  # a team owns its notes as a user does

    @property
    def owners(self) -> tuple[str, ...]:
        return (self.user_id, *self.teams)


class Member(NamedTuple):
    """One user in one team. Every member reads its notes, shares their own, and may hide any for themselves."""

    user_id: str
    name: str
    team_id: str
    team: str
    is_maintainer: bool  # alone approves notes, and makes or changes a rule
    team_needs_approval: bool

    @property
    def needs_approval(self) -> bool:
        return self.team_needs_approval and not self.is_maintainer

    def may_remove(self, author_id: str | None) -> bool:
        return self.is_maintainer or author_id == self.user_id

    def may_edit(self, author_id: str | None, *kinds: str) -> bool:
        """`kinds` are the note's, before and after."""
        return self.is_maintainer or (author_id == self.user_id and "rule" not in kinds and not self.needs_approval)


def memberships(conn: Connection, user_id: str) -> list[Member]:
    """In the order in which teams' feeds are locked, which is after any user's."""
    query = (
        select(users.c.id, users.c.name, teams.c.id, teams.c.name, members.c.is_maintainer, teams.c.needs_approval)
        .select_from(members.join(teams).join(users, users.c.id == members.c.user_id))
        .where(members.c.user_id == user_id)
        .order_by(teams.c.id)
    )
    return [Member(*row) for row in conn.execute(query)]


_TEAMS_OF = select(members.c.team_id).where(members.c.user_id == bindparam("user_id"))


def reader(conn: Connection, user_id: str, with_teams: bool) -> Reader:
    """A client that does not ask for teams' notes would take them for its user's own."""
    if not with_teams:
        return Reader(user_id)
    return Reader(user_id, tuple(sorted(conn.scalars(_TEAMS_OF, {"user_id": user_id}))))


def within_reach(reader: Reader) -> Condition:
    return or_(*(memories.c.user_id == owner for owner in reader.owners))


def is_hidden(user_id: str | ColumnElement[str]) -> Condition:
    return exists().where(hidden.c.pk == memories.c.pk, hidden.c.user_id == user_id)


def visible(reader: Reader, view: View) -> list[Condition]:
    m = memories.c
    shown = (or_(*(m[field] == (value or DEFAULT_BANK) for field, value in choice)) for choice in view.choices())
    return [within_reach(reader), *shown, *([~is_hidden(reader.user_id)] if reader.teams else [])]


def visible_by_owner(reader: Reader, view: View) -> list[list[Condition]]:
    """The same, split, since an index keeps only one owner's rows in order."""
    return [[memories.c.user_id == owner, *visible(reader, view)[1:]] for owner in reader.owners]
