"""What a member can do with a team's notes. `access.Member` says who may."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from sqlalchemy import Connection, delete, select

from atlaso.brain.accounts.tables import upsert, users
from atlaso.brain.accounts.users import normal_name
from atlaso.brain.db import access, feed
from atlaso.brain.db.access import Member
from atlaso.brain.db.database import Database
from atlaso.brain.db.team_tables import auto_shares, hidden, shares
from atlaso.brain.memories import changing, drafts, rows, sharing
from atlaso.brain.memories.clock import Clock
from atlaso.brain.memories.requests import Edit
from atlaso.brain.memories.rows import Row
from atlaso.brain.memories.sharing import Sharing
from atlaso.brain.refusal import Refusal
from atlaso.brain.retrieval import Retrieval
from atlaso.errors import BadInput, NotFound
from atlaso.records import MAX_TEXT, NO_PROJECT, Record


class TeamNotes:
    def __init__(self, database: Database, retrieval: Retrieval, purge: Callable[[bool], object]) -> None:
        self._database, self._retrieval, self._purge = database, retrieval, purge
        database.before_commit = partial(feed.tell_changes, partial(sharing.follow_feed, retrieval))

    def share(self, user_id: str, team: str, ids: Sequence[str]) -> dict[str, str]:
        """All or none. Gives each note's state, `shared` or `waiting`, by its id."""
        with self._writing(user_id) as conn:
            acting = self._in_team(conn, user_id, team)
            notes = {note["id"]: note for note in (rows.one(conn, user_id, id_) for id_ in ids)}
            for id_, note in notes.items():
                if why := sharing.obstacle(note) or (note["replaced_by"] and "no longer holds"):
                    raise BadInput(f"{id_} {why}; nothing was shared")
            offers = sharing.offers_of(conn, acting.member, list(notes))
            return {
                id_: acting.offer(note, offers.get(id_), as_rule=note["kind"] == "rule") for id_, note in notes.items()
            }

    def unshare(self, user_id: str, ids: Sequence[str], team: str = "", wait: bool = True) -> list[str]:
        """By the author's id or the team's, from one team or from all. Gives the ids that were shared."""
        ended = []
        with self._writing(user_id) as conn:
            everywhere = [self._in_team(conn, user_id, team)] if team else self._in_teams(conn, user_id)
            for id_ in dict.fromkeys(
                rows.full_ids(conn, user_id, ids, teams=[acting.member.team_id for acting in everywhere])
            ):
                for acting in everywhere:
                    share = sharing.offers_of(conn, acting.member, [id_]).get(id_) or _share_of(
                        conn, acting.member, id_
                    )
                    if share and share["state"] != "ended":
                        _require(
                            acting.member.may_remove(share["author_id"]),
                            "only its author or a maintainer can unshare a note; `atlaso hide` hides it for you",
                        )
                        acting.end(share, "unshared")
                        ended.append(id_)
        self._purge(wait)
        return list(dict.fromkeys(ended))

    def share_automatically(self, user_id: str, team: str, project: str, on: bool) -> None:
        if project == NO_PROJECT:
            raise BadInput("this folder is no project; run it inside the project whose notes you want to share")
        with self._writing(user_id) as conn:
            member = self._in_team(conn, user_id, team).member
            row = {"user_id": user_id, "team_id": member.team_id, "project": project}
            starting = upsert(conn, auto_shares).values(**row, since=Clock(None).now).on_conflict_do_nothing()
            conn.execute(starting if on else delete(auto_shares).filter_by(**row))

    def decide(self, user_id: str, team: str, share_id: str, seen: str, approved: bool) -> None:
        """`seen` is the digest of the note as the maintainer read it. A second decision changes nothing."""
        query = (
            select(shares, users.c.name).join(users, users.c.id == shares.c.author_id).where(shares.c.id == share_id)
        )
        with self._database.read() as conn:
            author_id = conn.scalar(select(shares.c.author_id).where(shares.c.id == share_id))
        with self._writing(author_id or user_id) as conn:
            acting = self._in_team(conn, user_id, team)
            _require(acting.member.is_maintainer, "only a maintainer can approve or decline a note")
            waiting = query.where(shares.c.team_id == acting.member.team_id, shares.c.state == "waiting")
            if not (share := conn.execute(waiting).mappings().first()):
                return
            if not approved:
                acting.end(share, "declined")
                return
            if share["origin_digest"] != seen:
                raise Refusal(409, "conflict", "its author has changed this note; look at it again first")
            acting.publish(rows.one(conn, share["author_id"], share["origin"]), share, share["name"])
            acting.record("approved", share)

    def edit(self, user_id: str, id_: str, request: Edit, wait: bool = True) -> Record:
        with self._writing(user_id) as conn:
            for acting, share, copy in self._held(conn, user_id, [id_]):
                if request.scope == "personal" or request.project not in ("", copy["project"]):
                    raise BadInput("a team's note stays in its project; write a note of your own for elsewhere")
                if len(request.text or "") > MAX_TEXT or request.kind not in (None, "note", "rule"):
                    raise BadInput(f"a team holds notes and rules of up to {MAX_TEXT:,} characters; give one of those")
                asked: dict[str, Any] = {
                    "text": copy["text"] if request.text is None else drafts.storable_text(request.text),
                    "kind": request.kind or copy["kind"],
                    "replaced_by": None if "replaced_by" in request.model_fields_set else copy["replaced_by"],
                }
                _require(
                    acting.member.may_edit(share["author_id"], copy["kind"], asked["kind"]),
                    "only a maintainer can change this; an author edits their own note, and anyone can hide one",
                )
                if changes := {name: value for name, value in asked.items() if value != copy[name]}:
                    copy = acting.change(share, copy, changes, _in_words(changes))
                break
            else:
                raise rows.no_such_memory()
        self._purge(wait)
        return rows.to_record(copy)

    def hide(self, user_id: str, ids: Sequence[str], on: bool = True) -> list[str]:
        """Gives the ids that are a team's."""
        with self._writing(user_id) as conn:
            copies = [copy for _, _, copy in self._held(conn, user_id, ids)]
            for copy in copies:
                row = {"pk": copy["pk"], "user_id": user_id, "by_choice": True}
                # An author's own copy is hidden already, but only until someone changes it.
                hiding = (
                    upsert(conn, hidden).values(row).on_conflict_do_update(index_elements=["pk", "user_id"], set_=row)
                )
                conn.execute(hiding if on else delete(hidden).filter_by(**row))
                changing.rewrite(conn, self._retrieval, copy, {})  # so that the feed tells the user's devices
        return [copy["id"] for copy in copies]

    def _held(self, conn: Connection, user_id: str, ids: Sequence[str]) -> Iterator[tuple[Sharing, Row, Row]]:
        everywhere = self._in_teams(conn, user_id)
        for id_ in dict.fromkeys(
            rows.full_ids(conn, user_id, ids, teams=[acting.member.team_id for acting in everywhere])
        ):
            for acting in everywhere:
                if (share := _share_of(conn, acting.member, id_)) and (copy := acting.copy_of(share)):
                    yield acting, share, copy

    def _in_teams(self, conn: Connection, user_id: str) -> list[Sharing]:
        locked = [Sharing(conn, self._retrieval, member) for member in access.memberships(conn, user_id)]
        still = access.memberships(conn, user_id)  # an admin may have been first at a lock
        return [acting for acting in locked if acting.member in still]

    def _in_team(self, conn: Connection, user_id: str, team: str) -> Sharing:
        for acting in self._in_teams(conn, user_id):
            if acting.member.team == normal_name(team):
                return acting
        raise no_such_team()

    @contextmanager
    def _writing(self, user_id: str) -> Iterator[Connection]:
        with self._database.write() as conn:
            feed.lock(conn, user_id)
            yield conn
        self._retrieval.wake()


def no_such_team() -> NotFound:
    return NotFound("you are in no team of that name; `atlaso teams` lists yours")


def _share_of(conn: Connection, member: Member, copy_id: str) -> Row | None:
    query = select(shares).where(shares.c.copy == copy_id, shares.c.team_id == member.team_id)
    return conn.execute(query).mappings().first()


def _require(allowed: bool, message: str) -> None:
    # Not 403, which clients read as a verdict on their token.
    if not allowed:
        raise BadInput(message)


def _in_words(changes: dict[str, Any]) -> str:
    if "kind" in changes:
        return "made a rule of" if changes["kind"] == "rule" else "unpinned"
    return "edited" if "text" in changes else "brought back"
