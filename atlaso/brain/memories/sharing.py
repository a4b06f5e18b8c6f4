"""A team's copy of a note, from the offer to its end. It follows the author's own note while they are a member."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from atlaso.brain.accounts.teams import note_event
from atlaso.brain.accounts.tokens import new_id
from atlaso.brain.db import access, feed
from atlaso.brain.db.access import Member
from atlaso.brain.db.schema import memories, tombstones
from atlaso.brain.db.team_tables import auto_shares, hidden, shares
from atlaso.brain.memories import changing, forgetting, purging, rows
from atlaso.brain.memories.clock import Clock
from atlaso.brain.memories.rows import Row
from atlaso.brain.retrieval import Retrieval
from atlaso.forgetting import mentions
from atlaso.records import (
    ALL_BANKS,
    NO_PROJECT,
    RETIRED,
    TRANSCRIPT,
    details_of,
    digest,
    record_id,
    scope_tags,
    writer_of,
)

# All that a team sees of a note beside its text. Its sources, session, tool and the author's own tags stay behind.
_SHARED_DETAILS = (
    "type",
    "subject",
    "applies",
    "triggers",
    "files",
    "commands",
    "errors",
    "branch",
    "package",
    "ends_at",
    "abandoned_at",
    "confirmations",
    "confirmed_at",
    "moved",
    "missing",
)
_LABELS = ("subject", "applies", "triggers")
_SHARED_TAGS = ("source:", "polarity:")

m = memories.c


def obstacle(note: Row) -> str | None:
    """Why it can never be shared, or None."""
    if note["kind"] not in ("note", "rule") or TRANSCRIPT in note["tags"]:
        return "is work history, which is never shared"
    if note["scope"] != "project":
        return "is personal, and personal notes are never shared"
    return "belongs to no project" if note["project"] in (None, NO_PROJECT) else None


def content_digest(note: Row) -> str:
    return digest(note["text"], note["project"])


class Sharing:
    """One member's dealings with one team, inside a transaction. It takes the team's lock."""

    def __init__(self, conn: Connection, retrieval: Retrieval, member: Member) -> None:
        self._conn, self._retrieval, self.member = conn, retrieval, member
        feed.lock(conn, member.team_id)

    def offer(self, note: Row, share: Row | None, *, as_rule: bool = False) -> str:
        """The member's own note. Gives the state that it is in then."""
        if share and share["state"] != "ended":
            return str(share["state"])
        offered = {"state": "waiting", "origin_digest": content_digest(note), "origin_replaced": False}
        if share:
            self._set(share, **offered)
        else:
            share = {"id": new_id(), "team_id": self.member.team_id, "author_id": self.member.user_id, "copy": None}
            self._conn.execute(insert(shares), {**share, **offered, "origin": note["id"]})
        if self.member.needs_approval:
            self.record("offered", share)
            return "waiting"
        self.publish(note, share, self.member.name, "rule" if as_rule and self.member.is_maintainer else "note")
        self.record("shared", share)
        return "shared"

    def publish(self, note: Row, share: Row, author: str, kind: str = "note") -> None:
        client_id, team_id = f"shared:{new_id()}", self.member.team_id
        copy = {
            **self._content(note, author),
            "user_id": team_id,
            "id": record_id(client_id),
            "client_id": client_id,
            "kind": kind,
            "scope": "project",
            "bank": ALL_BANKS,
            "tool": None,
            "session": None,
            "stated_at": note["stated_at"],
            "created_at": Clock(None).now,
            "replaced_by": None,
            "revision": 0,
            "seq": feed.next_seq(self._conn, team_id),
            "edited": False,
            "restored": True,  # so that it never merges with or replaces another member's note
        }
        copy["pk"] = self._conn.execute(insert(memories).returning(m.pk), copy).scalar_one()
        self._retrieval.added(self._conn, [copy])
        self._conn.execute(insert(hidden), {"pk": copy["pk"], "user_id": note["user_id"], "by_choice": False})
        self._set(share, state="shared", copy=copy["id"])

    def end(self, share: Row, what: str) -> None:
        self._remove_copy(share)
        self._set(share, state="ended", copy=None, origin_digest="")
        self.record(what, share)

    def change(self, share: Row, copy: Row, changes: dict[str, Any], what: str) -> Row:
        """A change to the copy alone. Its author is given it from then on, as it is no longer their own words."""
        self._conn.execute(delete(hidden).where(hidden.c.pk == copy["pk"], ~hidden.c.by_choice))
        self.record(what, share)
        if "text" in changes:
            labels = mentions.labels_after_edit(copy["details"], changes["text"])
            changes = {**changes, "details": details_of(copy["details"] | labels)}
        return self._rewrite(copy, changes)

    def follow(self, note: Row, share: Row) -> None:
        """Carries a change of the author's own note over."""
        copy, is_replaced = self.copy_of(share), bool(note["replaced_by"])
        project = (copy or note)["project"]
        is_moved, is_changed = (
            project != note["project"],
            content_digest({**note, "project": project}) != share["origin_digest"],
        )
        if obstacle(note) or (is_replaced and not copy):
            return self.end(share, "withdrew")
        self._set(share, origin_digest=content_digest(note), origin_replaced=is_replaced)
        if not copy:
            return self.record("edited", share) if is_changed else None
        if (is_changed or is_moved) and self.member.needs_approval:
            self._remove_copy(share)
            self._set(share, state="ended" if is_replaced else "waiting", copy=None)
            return self.record("changed, and so offered again,", share)
        changes = self._content(note, self.member.name)
        if is_changed:
            changes["kind"] = copy["kind"] if self.member.is_maintainer else "note"
            self.record("edited", share)
        else:
            del changes["text"]  # a maintainer may have mended it
            if self.member.needs_approval or copy["text"] != note["text"]:  # its labels too stay as they were let in
                labels = {name: copy["details"].get(name) for name in _LABELS}
                changes["details"] = details_of(changes["details"] | labels)
        if is_moved:
            self.record("moved", share)
        if is_replaced != share["origin_replaced"]:
            changes["replaced_by"] = RETIRED if is_replaced else None
            self.record("retired" if is_replaced else "brought back", share)
        if any(copy[name] != value for name, value in changes.items()):
            self._rewrite(copy, changes)
        return None

    def copy_of(self, share: Row) -> Row | None:
        return rows.by_ids(self._conn, self.member.team_id, [share["copy"]])[share["copy"]] if share["copy"] else None

    def record(self, what: str, share: Row) -> None:
        note_event(self._conn, self.member.team_id, self.member.name, what, share["id"])

    def _content(self, note: Row, author: str) -> dict[str, Any]:
        details = {name: value for name, value in note["details"].items() if name in _SHARED_DETAILS}
        named = {"writer": writer_of({**note, **note["details"]}), "team": self.member.team, "author": author}
        tags = [*scope_tags("project", note["project"]), *(tag for tag in note["tags"] if tag.startswith(_SHARED_TAGS))]
        return {"text": note["text"], "project": note["project"], "details": details | named, "tags": tags}

    def _rewrite(self, copy: Row, changes: dict[str, Any]) -> Row:
        if changes.get("text", copy["text"]) != copy["text"]:
            purging.owe(self._conn)
        return changing.rewrite(self._conn, self._retrieval, copy, changes)

    def _remove_copy(self, share: Row) -> None:
        if copy := self.copy_of(share):
            forgetting.remove(self._conn, self._retrieval, self.member.team_id, [copy])
            purging.owe(self._conn)

    def _set(self, share: Row, **values: object) -> None:
        self._conn.execute(update(shares).where(shares.c.id == share["id"]).values(values))


def offers_of(conn: Connection, member: Member, ids: Sequence[str]) -> dict[str, Row]:
    """By the id of the member's own note."""
    own = (shares.c.author_id == member.user_id, shares.c.origin.in_(ids), shares.c.team_id == member.team_id)
    return {row["origin"]: row for row in conn.execute(select(shares).where(*own)).mappings()}


def follow_feed(retrieval: Retrieval, conn: Connection, user_id: str, first_seq: int) -> None:
    """Runs before the commit of any transaction that changed the user's memories, whatever changed them."""
    if not (memberships := access.memberships(conn, user_id)):
        return
    changed = conn.execute(select(memories).where(m.user_id == user_id, m.seq >= first_seq)).mappings().all()
    buried = select(tombstones.c.id).where(tombstones.c.user_id == user_id, tombstones.c.seq >= first_seq)
    gone = conn.scalars(buried).all()
    automatic = conn.execute(select(auto_shares).where(auto_shares.c.user_id == user_id))
    since = {(row.team_id, row.project): row.since for row in automatic}
    ids = [*gone, *(note["id"] for note in changed)]
    # Not an older note that was moved into the project: a repository's remote can bring that about.
    added = [note for note in changed if note["id"] in feed.added_ids(conn)]
    for member in memberships:
        new = {note["id"] for note in added if _is_new(note, since.get((member.team_id, note["project"])))}
        if not new and not offers_of(conn, member, ids):  # most writes, which so never wait for the team's lock
            continue
        sharing = Sharing(conn, retrieval, member)
        offers = offers_of(conn, member, ids)  # again, as a maintainer may have acted before the lock was ours
        for id_ in gone:
            if id_ in offers and offers[id_]["state"] != "ended":
                sharing.end(offers[id_], "forgot")
        for note in changed:
            if (share := offers.get(note["id"])) and share["state"] != "ended":
                sharing.follow(note, share)
            elif not share and note["id"] in new:
                sharing.offer(note, None)


def _is_new(note: Row, since: str | None) -> bool:
    """Said after automatic sharing began, so that no import shares the past."""
    if since is None or note["kind"] != "note" or note["restored"] or note["replaced_by"] or obstacle(note):
        return False
    return bool(note["stated_at"] >= since)
