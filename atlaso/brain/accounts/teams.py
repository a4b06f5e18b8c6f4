"""Teams and their members."""

import re
import time
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from atlaso.brain.accounts.tables import TEAM_PREFIX, upsert, users
from atlaso.brain.accounts.tokens import new_id
from atlaso.brain.accounts.users import User, insert_owner, normal_name
from atlaso.brain.db import access, feed
from atlaso.brain.db.database import Database
from atlaso.brain.db.team_tables import auto_shares, events, members, shares, teams
from atlaso.errors import BadInput, NotFound
from atlaso.records import timestamp

_NAME = re.compile(r"\w[\w.-]{0,49}")


class Team(NamedTuple):
    id: str
    name: str


def add(database: Database, name: str) -> Team:
    team = Team(new_id(), normal_name(name))
    if not _NAME.fullmatch(team.name):
        raise BadInput("that team name cannot be used; give up to 50 letters, digits and . - _")
    with database.write() as conn:
        if not insert_owner(conn, User(team.id, TEAM_PREFIX + team.name)):
            raise BadInput(f"the team {team.name} exists already; `atlaso admin set-team` changes it")
        conn.execute(insert(teams).values(**team._asdict(), needs_approval=False))
    return team


def named(database: Database, name: str) -> Team:
    query = select(teams.c.id, teams.c.name).where(teams.c.name == normal_name(name))
    with database.read() as conn:
        row = conn.execute(query).first() if _NAME.fullmatch(normal_name(name)) else None
    if row is None:
        raise NotFound(f"there is no team {name!r}; `atlaso admin list-teams` shows which there are")
    return Team._make(row)


def configure(database: Database, team: Team, **settings: bool | str | None) -> None:
    """Changes the settings that are not None."""
    given = {name: value for name, value in settings.items() if value is not None}
    if given:
        with database.write() as conn:
            conn.execute(update(teams).where(teams.c.id == team.id).values(given))


def listing(database: Database, only: Collection[str] | None = None) -> list[dict[str, Any]]:
    shared = select(func.count()).where(shares.c.team_id == teams.c.id, shares.c.state == "shared").scalar_subquery()
    chosen = [] if only is None else [teams.c.id.in_(only)]
    people = (
        select(members, users.c.name)
        .join_from(members, teams)
        .join_from(members, users, users.c.id == members.c.user_id)
        .where(*chosen)
    )
    with database.read() as conn:
        query = select(teams, shared.label("notes")).where(*chosen).order_by(teams.c.name)
        found = {row.id: {**row._asdict(), "members": []} for row in conn.execute(query)}
        for row in conn.execute(people.order_by(users.c.name)):
            if row.team_id in found:
                found[row.team_id]["members"].append({"name": row.name, "role": role(row.is_maintainer)})
    return list(found.values())


def groups_of(database: Database, team: Team) -> list[str]:
    """Gives the single sign-on groups whose people join the team at a login."""
    with database.read() as conn:
        row = conn.execute(select(teams.c.member_group, teams.c.maintainer_group).where(teams.c.id == team.id)).one()
    return [group for group in dict.fromkeys(row) if group]


def role(is_maintainer: bool) -> str:
    return "maintainer" if is_maintainer else "member"


def add_member(database: Database, team: Team, user: User, is_maintainer: bool) -> None:
    """Adds a member, or changes the role of one."""
    with database.write() as conn:
        _join(conn, team.id, user, is_maintainer, by_group=False)


def remove_member(database: Database, team: Team, user: User) -> None:
    with database.write() as conn:
        if not _leave(conn, team.id, user):
            raise NotFound(f"{user.name} is not in {team.name}; `atlaso admin list-teams` shows who is")


def leave_all(database: Database, user: User) -> None:
    with database.write() as conn:
        for member in access.memberships(conn, user.id):
            _leave(conn, member.team_id, user)


def dismiss_all(database: Database, team: Team) -> None:
    with database.write() as conn:
        feed.lock(conn, team.id)
        conn.execute(delete(members).where(members.c.team_id == team.id))


def shared_by(database: Database, user: User) -> dict[str, int]:
    """Counts the user's notes that each team holds."""
    query = select(teams.c.name, func.count()).join(shares).where(shares.c.author_id == user.id)
    with database.read() as conn:
        return dict(conn.execute(query.where(shares.c.state == "shared").group_by(teams.c.name)).all())


def follow_groups(database: Database, user: User, groups: Collection[str]) -> None:
    """Makes the user's teams those of their groups at the provider. What an admin has set by hand stays."""
    held = (members.c.team_id == teams.c.id) & (members.c.user_id == user.id)
    query = select(teams, members.c.is_maintainer, members.c.by_group).outerjoin(members, held)
    not_set_by_hand = members.c.by_group.is_not(False)
    with database.write() as conn:
        for row in conn.execute(query.where(not_set_by_hand).order_by(teams.c.id)).all():
            is_maintainer = row.maintainer_group in groups
            if not is_maintainer and row.member_group not in groups:
                if row.by_group:
                    _leave(conn, row.id, user)
            elif row.is_maintainer != is_maintainer:
                _join(conn, row.id, user, is_maintainer, by_group=True)


def note_event(conn: Connection, team_id: str, who: str, what: str, share: str | None = None) -> None:
    """Records an event, and moves the team's feed on, which refreshes its open pages."""
    feed.next_seq(conn, team_id)
    conn.execute(
        insert(events), {"team_id": team_id, "share": share, "at": timestamp(time.time()), "who": who, "what": what}
    )


def _join(conn: Connection, team_id: str, user: User, is_maintainer: bool, by_group: bool) -> None:
    note_event(conn, team_id, user.name, f"became a {role(is_maintainer)}")
    values = {"is_maintainer": is_maintainer, "by_group": by_group}
    joining = upsert(conn, members).values(user_id=user.id, team_id=team_id, **values)
    conn.execute(joining.on_conflict_do_update(index_elements=["user_id", "team_id"], set_=values))


def _leave(conn: Connection, team_id: str, user: User) -> bool:
    """What they had shared stays with the team. What still waited for approval does not."""
    feed.lock(conn, team_id)
    if not conn.execute(delete(members).where(members.c.user_id == user.id, members.c.team_id == team_id)).rowcount:
        return False
    conn.execute(delete(auto_shares).where(auto_shares.c.user_id == user.id, auto_shares.c.team_id == team_id))
    waiting = (shares.c.team_id == team_id, shares.c.author_id == user.id, shares.c.state == "waiting")
    conn.execute(update(shares).where(*waiting).values(state="ended", origin_digest=""))
    note_event(conn, team_id, user.name, "left the team")
    return True
