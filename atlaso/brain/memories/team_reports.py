"""What a member can read about their teams, beside recall."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import select

from atlaso.brain.accounts import teams
from atlaso.brain.accounts.tables import users
from atlaso.brain.accounts.users import normal_name
from atlaso.brain.db import access, feed
from atlaso.brain.db.access import Member
from atlaso.brain.db.database import Database
from atlaso.brain.db.schema import memories
from atlaso.brain.db.team_tables import auto_shares, events, hidden, shares
from atlaso.brain.memories.following import FeedPage, read_feed
from atlaso.brain.memories.requests import Changes
from atlaso.brain.memories.rows import NEWEST_FIRST, Rows, fetch, m, to_record
from atlaso.brain.memories.team_notes import no_such_team
from atlaso.records import Record

MOST_WAITING = MOST_EVENTS = 50


class TeamNote(NamedTuple):
    record: Record
    is_own: bool
    is_hidden: bool
    may_edit: bool
    may_remove: bool
    may_pin: bool


class Offer(NamedTuple):
    id: str
    author: str
    seen: str
    record: Record


class HistoryEntry(NamedTuple):
    at: str
    who: str
    what: str
    about_a_note: bool
    note_id: str | None


class TeamReports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def memberships(self, user_id: str) -> list[Member]:
        with self._database.read() as conn:
            return sorted(access.memberships(conn, user_id), key=lambda member: member.team)

    def member(self, user_id: str, team: str) -> Member:
        for member in self.memberships(user_id):
            if member.team == normal_name(team):
                return member
        raise no_such_team()

    def heads(self, user_id: str) -> list[dict[str, Any]]:
        """Gives the teams whose notes a follower may hold, and how far each feed has come."""
        with self._database.read() as conn:
            found = access.memberships(conn, user_id)
            return [{"id": one.team_id, "name": one.team, "head": feed.head(conn, one.team_id)} for one in found]

    def head(self, user_id: str) -> int:
        """Gives a number that changes whenever the user's memories or their teams' do."""
        with self._database.read() as conn:
            return sum(feed.head(conn, owner) for owner in access.reader(conn, user_id, True).owners)

    def describe(self, user_id: str) -> list[dict[str, Any]]:
        own = {member.team_id: member for member in self.memberships(user_id)}
        with self._database.read() as conn:
            automatic = conn.execute(select(auto_shares).where(auto_shares.c.user_id == user_id)).all()
        return [
            {
                **{name: team[name] for name in ("name", "needs_approval", "notes", "members")},
                "role": teams.role(own[team["id"]].is_maintainer),
                "auto": sorted(row.project for row in automatic if row.team_id == team["id"]),
            }
            for team in teams.listing(self._database, only=list(own))
        ]

    def changes(self, member: Member, request: Changes) -> FeedPage:
        """Gives the team's feed, in which what this member is not given appears as removed."""
        with self._database.read() as conn:
            page = read_feed(Rows(conn, member.team_id), request)
            named = (m.user_id == member.team_id, m.id.in_([record["id"] for record in page.deposits]))
            unwanted = set(conn.scalars(select(m.id).where(*named, access.is_hidden(member.user_id))))
        return page._replace(
            deposits=[record for record in page.deposits if record["id"] not in unwanted],
            tombstones=[*page.tombstones, *({"id": id_} for id_ in unwanted)],
        )

    def notes(self, member: Member, limit: int, offset: int = 0, ids: Sequence[str] = ()) -> list[TeamNote]:
        """Gives the newest first, and hidden ones too."""
        by_choice = select(hidden.c.by_choice).where(hidden.c.pk == m.pk, hidden.c.user_id == member.user_id)
        query = select(memories, shares.c.author_id, by_choice.scalar_subquery().label("is_hidden"))
        query = query.join(shares, shares.c.copy == m.id).where(m.user_id == member.team_id)
        if ids:
            query = query.where(m.id.in_(ids))
        with self._database.read() as conn:
            found = fetch(conn, query.order_by(*NEWEST_FIRST).limit(limit).offset(offset))
        return [
            TeamNote(
                to_record(row),
                is_own=row["author_id"] == member.user_id,
                is_hidden=bool(row["is_hidden"]),
                may_edit=member.may_edit(row["author_id"], row["kind"]),
                may_remove=member.may_remove(row["author_id"]),
                may_pin=member.is_maintainer,
            )
            for row in found
        ]

    def rights(self, memberships: Sequence[Member], records: Sequence[Record]) -> dict[str, TeamNote]:
        """Says, by id, what the member may do with each record that is a team's."""
        ids = [record["id"] for record in records if "team" in record]
        return {note.record["id"]: note for one in memberships if ids for note in self.notes(one, len(ids), ids=ids)}

    def waiting(self, member: Member) -> list[Offer]:
        """Gives a maintainer everyone's offers, and any other member their own."""
        query = (
            select(memories, shares.c.id.label("share"), shares.c.origin_digest, users.c.name)
            .join(shares, (shares.c.author_id == m.user_id) & (shares.c.origin == m.id))
            .join(users, users.c.id == m.user_id)
            .where(shares.c.team_id == member.team_id, shares.c.state == "waiting")
        )
        own = [] if member.is_maintainer else [m.user_id == member.user_id]
        with self._database.read() as conn:
            found = fetch(conn, query.where(*own).order_by(m.stated_at).limit(MOST_WAITING))
        return [Offer(row["share"], row["name"], row["origin_digest"], to_record(row)) for row in found]

    def offered(self, user_id: str, ids: list[str]) -> dict[str, dict[str, str]]:
        """Gives the state of each of the user's own notes in each team that has it or is asked to."""
        names = {member.team_id: member.team for member in self.memberships(user_id)}
        found: dict[str, dict[str, str]] = defaultdict(dict)
        if names:
            own = (shares.c.author_id == user_id, shares.c.origin.in_(ids), shares.c.team_id.in_(names))
            with self._database.read() as conn:
                for row in conn.execute(select(shares).where(*own, shares.c.state != "ended")):
                    found[row.origin][names[row.team_id]] = row.state
        return found

    def history(self, member: Member, note_id: str | None = None) -> list[HistoryEntry]:
        """Gives the events of the team or of one of its notes, newest first."""
        query = select(events, shares.c.copy).outerjoin(shares, shares.c.id == events.c.share)
        query = query.where(events.c.team_id == member.team_id)
        if note_id:
            query = query.where(shares.c.copy == note_id)
        with self._database.read() as conn:
            found = conn.execute(query.order_by(events.c.pk.desc()).limit(MOST_EVENTS)).all()
        return [HistoryEntry(row.at, row.who, row.what, bool(row.share), row.copy) for row in found]
