"""What a member can do with a team's notes, and read about their teams. `access.Member` says who may.

A lack of rights is answered with 400, since clients read 403 as a verdict on their token.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Select, delete, exists, func, select

from atlaso.brain.accounts import teams
from atlaso.brain.accounts.tables import upsert, users
from atlaso.brain.accounts.users import normal_name
from atlaso.brain.db import access, feed
from atlaso.brain.db.access import Member
from atlaso.brain.db.database import Database
from atlaso.brain.db.schema import memories
from atlaso.brain.db.team_tables import auto_shares, events, hidden, shares
from atlaso.brain.db.team_tables import teams as team_table
from atlaso.brain.memories import drafts
from atlaso.brain.memories.editing import require_givable
from atlaso.brain.memories.following import FeedPage, read_feed
from atlaso.brain.memories.requests import Changes, Edit
from atlaso.brain.memories.rows import NEWEST_FIRST, Row, Rows, Transaction, fetch, m, no_such_memory, to_record
from atlaso.brain.memories.service import Service
from atlaso.brain.memories.sharing import Sharing, follow_feed, obstacle, offers_of
from atlaso.brain.refusal import Refusal
from atlaso.errors import BadInput, NotFound
from atlaso.records import MAX_TEXT, NO_PROJECT, Record
from atlaso.records.shares import Share, State

MOST_WAITING = MOST_EVENTS = 50

Decision = Literal["approved", "declined", "approved-already", "declined-already", "offer-gone"]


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


class TeamNotes:
    def __init__(self, service: Service) -> None:
        self._service = service
        service.database.before_commit = partial(feed.tell_changes, partial(follow_feed, service.retrieval))

    def share(self, user_id: str, team: str, ids: Sequence[str]) -> dict[str, str]:
        """Shares all or none. Gives each note's state, `shared` or `waiting`, by its id."""
        with self._service.write(user_id) as tx:
            sharing = _in_team(tx, team)
            notes = {note["id"]: note for note in map(tx.one, ids)}
            for id_, note in notes.items():
                if obstacle(note) or note["replaced_by"]:
                    raise BadInput(f"{id_} {obstacle(note) or 'no longer holds'}; nothing was shared")
            offers = offers_of(tx.conn, sharing.member, list(notes))
            return {id_: sharing.offer(note, offers.get(id_)) for id_, note in notes.items()}

    def unshare(self, user_id: str, ids: Sequence[str], team: str = "", wait: bool = True) -> list[str]:
        """Takes the author's ids or the team's, for one team or for all. Gives those that were shared."""
        ended = []
        with self._service.write(user_id) as tx:
            for id_, sharing, share in _shares(tx, ids, team):
                if not sharing.member.may_remove(share["author_id"]):
                    raise BadInput("only its author or a maintainer can unshare a note; `atlaso hide` hides it for you")
                sharing.end(share, "unshared")
                ended.append(id_)
        self._service.vacuum.run(wait)
        return list(dict.fromkeys(ended))

    def share_automatically(self, user_id: str, team: str, project: str, on: bool) -> None:
        if project == NO_PROJECT:
            raise BadInput("this folder is no project; run it inside the project whose notes you want to share")
        with self._service.write(user_id) as tx:
            row = {"user_id": user_id, "team_id": _in_team(tx, team).member.team_id, "project": project}
            starting = upsert(tx.conn, auto_shares).values(**row, since=tx.now).on_conflict_do_nothing()
            tx.conn.execute(starting if on else delete(auto_shares).filter_by(**row))

    def decide(self, user_id: str, team: str, share_id: str, seen: str, approved: bool) -> Decision:
        """`seen` is the digest of the note as the maintainer read it. The first decision stands."""
        query = _with_last_event(users.c.name).join(users, users.c.id == shares.c.author_id)
        with self._service.database.read() as conn:
            author_id = conn.scalar(select(shares.c.author_id).where(shares.c.id == share_id))
        with self._service.write(author_id or user_id) as authors_tx:
            sharing = _in_team(authors_tx, team, user_id)
            if not sharing.member.is_maintainer:
                raise BadInput("only a maintainer can approve or decline a note")
            asked = query.where(shares.c.id == share_id, shares.c.team_id == sharing.member.team_id)
            row = sharing.conn.execute(asked).first()
            if row and row.state == "shared":
                return "approved-already"
            if not row or row.state == "ended":
                return "declined-already" if row and row.what == "declined" else "offer-gone"
            share = row._asdict()
            if share["origin_digest"] != seen:
                raise Refusal(409, "conflict", "its author has changed this note; look at it again first")
            if not approved:
                sharing.end(share, "declined")
                return "declined"
            sharing.publish(authors_tx.one(share["origin"]), share, share["name"])
            sharing.log("approved", share)
            return "approved"

    def edit(self, user_id: str, id_: str, request: Edit) -> Record:
        with self._service.write(user_id) as tx:
            for sharing, share, copy in _copies(tx, [id_]):
                if request.scope == "personal" or request.project not in ("", copy["project"]):
                    raise BadInput("a team's note stays in its project; write a note of your own for elsewhere")
                if len(request.text or "") > MAX_TEXT or request.kind not in (None, "note", "rule"):
                    raise BadInput(f"a team holds notes and rules of up to {MAX_TEXT:,} characters; give one of those")
                asked = drafts.rewording(copy, request)
                if not sharing.member.may_edit(share["author_id"], copy["kind"], asked["kind"]):
                    raise BadInput(
                        "only a maintainer can change this; an author edits their own note, and anyone can hide one"
                    )
                changes = {name: value for name, value in asked.items() if value != copy[name]}
                require_givable(sharing, copy, changes)
                return to_record(sharing.change(share, copy, changes, _in_words(changes)) if changes else copy)
        raise no_such_memory()

    def hide(self, user_id: str, ids: Sequence[str], on: bool = True) -> list[str]:
        """Gives the ids that are a team's."""
        found = []
        with self._service.write(user_id) as tx:
            for sharing, _, copy in _copies(tx, ids):
                row = {"pk": copy["pk"], "user_id": user_id, "by_choice": True}
                # An author's own copy is hidden already, but only until someone changes it.
                hiding = (
                    upsert(tx.conn, hidden)
                    .values(row)
                    .on_conflict_do_update(index_elements=["pk", "user_id"], set_=row)
                )
                tx.conn.execute(hiding if on else delete(hidden).filter_by(**row))
                sharing.rewrite(copy, {})  # so that the feed tells the user's devices
                found.append(copy["id"])
        return found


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
        raise _no_such_team()

    def heads(self, user_id: str) -> list[dict[str, Any]]:
        """Gives the teams whose notes a follower may hold, and how far each feed has come."""
        with self._database.read() as conn:
            found = access.memberships(conn, user_id)
            return [{"id": one.team_id, "name": one.team, "head": feed.head(conn, one.team_id)} for one in found]

    def own_and_team_heads(self, user_id: str) -> list[tuple[str, int]]:
        """Gives each feed that the user reads, and how far it has come."""
        with self._database.read() as conn:
            return sorted((owner, feed.head(conn, owner)) for owner in access.reader(conn, user_id, True).owners)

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

    def shares_of(self, user_id: str, ids: Sequence[str] | None = None) -> list[Share]:
        """Gives the latest first, of these notes of the user's or of all. What they took back is left out."""
        teams_now = {member.team_id: member for member in self.memberships(user_id)}
        is_retired = exists().where(m.user_id == shares.c.team_id, m.id == shares.c.copy, m.replaced_by.is_not(None))
        query = _with_last_event(team_table.c.name, is_retired.label("is_retired"))
        query = query.join(team_table, team_table.c.id == shares.c.team_id)
        still_holds = exists().where(m.user_id == user_id, m.id == shares.c.origin, m.replaced_by.is_(None))
        query = query.where(shares.c.author_id == user_id, (shares.c.state != "ended") | still_holds)
        if ids is not None:
            query = query.where(shares.c.origin.in_(ids))
        with self._database.read() as conn:
            rows = conn.execute(query.order_by(events.c.pk.desc())).all()
        states = ((row, _state_of(row._asdict(), teams_now.get(row.team_id))) for row in rows)
        return [Share(id=row.origin, team=row.name, state=state, at=row.at) for row, state in states if state]

    def offered(self, user_id: str, ids: list[str]) -> dict[str, dict[str, str]]:
        """Gives the same by note and by team."""
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for share in self.shares_of(user_id, ids):
            found[share["id"]][share["team"]] = share["state"]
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


def _with_last_event(*columns: ColumnElement[Any]) -> Select[Any]:
    """Selects shares, each with its latest event, which tells why one has ended."""
    own = events.alias()
    last = select(func.max(own.c.pk)).where(own.c.share == shares.c.id).correlate(shares).scalar_subquery()
    query = select(shares, events.c.who, events.c.what, events.c.at, *columns)
    return query.join_from(shares, events, events.c.pk == last)


def _state_of(share: Row, author: Member | None) -> State | None:
    if not author:
        return "kept" if share["state"] == "shared" else None
    if share["is_retired"]:
        return "retired"
    if share["state"] != "ended":
        return "shared" if share["state"] == "shared" else "waiting"
    if share["what"] == "unshared" and share["who"] != author.name:
        return "removed"
    return "declined" if share["what"] == "declined" else None


def _no_such_team() -> NotFound:
    return NotFound("you are in no team of that name; `atlaso teams` lists yours")


def _in_teams(tx: Transaction, user_id: str) -> list[Sharing]:
    locked = [Sharing(tx.conn, tx.retrieval, member) for member in access.memberships(tx.conn, user_id)]
    still = access.memberships(tx.conn, user_id)  # an admin may have been first at a lock
    return [sharing for sharing in locked if sharing.member in still]


def _in_team(tx: Transaction, team: str, user_id: str | None = None) -> Sharing:
    for sharing in _in_teams(tx, user_id or tx.user_id):
        if sharing.member.team == normal_name(team):
            return sharing
    raise _no_such_team()


def _shares(tx: Transaction, ids: Sequence[str], team: str = "") -> Iterator[tuple[str, Sharing, Row]]:
    """Gives each share that has not ended and that one of the ids names, as the user's own note or as its copy."""
    sharings = [_in_team(tx, team)] if team else _in_teams(tx, tx.user_id)
    for id_ in tx.full_ids(ids, teams=[sharing.member.team_id for sharing in sharings]):
        for sharing in sharings:
            share = offers_of(tx.conn, sharing.member, [id_]).get(id_) or sharing.share_of(id_)
            if share and share["state"] != "ended":
                yield id_, sharing, share


def _copies(tx: Transaction, ids: Sequence[str]) -> Iterator[tuple[Sharing, Row, Row]]:
    """Gives the teams' notes that have these ids, each with its share."""
    return ((sharing, share, sharing.one(id_)) for id_, sharing, share in _shares(tx, ids) if share["copy"] == id_)


def _in_words(changes: Row) -> str:
    if "kind" in changes:
        return "made a rule of" if changes["kind"] == "rule" else "unpinned"
    return "edited" if "text" in changes else "brought back"
