"""A team's copy of a note, from the offer to its end. It follows the author's own note while they are a member."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select, update

from atlaso.brain.accounts.teams import note_event
from atlaso.brain.accounts.tokens import new_id
from atlaso.brain.db import access, feed
from atlaso.brain.db.access import Member
from atlaso.brain.db.schema import tombstones
from atlaso.brain.db.team_tables import auto_shares, hidden, shares
from atlaso.brain.memories import deleting
from atlaso.brain.memories.rows import Row, Rows, Transaction, m, pick
from atlaso.brain.retrieval import Retrieval
from atlaso.forgetting import mentions
from atlaso.records import ALL_BANKS, NO_PROJECT, RETIRED, digest, record_id, scope_tags, writer_of

# A team sees these of a note, and nothing else. Its sources, session, tool and the author's own tags stay behind.
_LABELS = ("subject", "applies", "triggers", "on_commands", "blocks", "protects")
_SUBSTANCE = ("text", "project", "type", "files", "commands", "errors", "branch", "package")
_STANDING = ("ends_at", "abandoned_at", "confirmations", "confirmed_at", "moved", "missing")
_SHARED_TAGS = ("source:", "polarity:")


def obstacle(note: Row) -> str | None:
    """Says why it can never be shared, or gives None."""
    if mentions.is_history(note):
        return "is work history, which is never shared"
    if note["scope"] != "project":
        return "is personal, and personal notes are never shared"
    return "belongs to no project" if note["project"] in (None, NO_PROJECT) else None


class Sharing(Transaction):
    """One member's dealings with one team. The rows and the lock are the team's, and a `share` is a row of `shares`."""

    def __init__(self, conn: Connection, retrieval: Retrieval, member: Member) -> None:
        super().__init__(conn, retrieval, member.team_id)
        self.member = member

    def offer(self, note: Row, share: Row | None) -> str:
        """Offers the member's own note, and gives the state that it is in then."""
        if share and share["state"] != "ended":
            return str(share["state"])
        offered = {"state": "waiting", "origin_digest": digest(note["text"], note["project"]), "origin_replaced": False}
        if share:
            self._set(share, **offered)
        else:
            share = {"id": new_id(), "team_id": self.member.team_id, "author_id": self.member.user_id, "copy": None}
            self.conn.execute(insert(shares), {**share, **offered, "origin": note["id"]})
        if self.member.needs_approval:
            self.log("offered", share)
            return "waiting"
        self.publish(note, share, self.member.name, note["kind"] if self.member.is_maintainer else "note")
        self.log("shared", share)
        return "shared"

    def publish(self, note: Row, share: Row, author: str, kind: str = "note") -> None:
        client_id = f"shared:{new_id()}"
        copy = {
            **self._content(note, author),
            "user_id": self.member.team_id,
            "id": record_id(client_id),
            "client_id": client_id,
            "kind": kind,
            "scope": "project",
            "bank": ALL_BANKS,
            "tool": None,
            "session": None,
            "stated_at": note["stated_at"],
            "created_at": self.now,
            "replaced_by": None,
            "revision": 0,
            "edited": False,
            "restored": True,  # so that it never merges with or replaces another member's note
        }
        self.insert([copy])
        self.conn.execute(insert(hidden), {"pk": copy["pk"], "user_id": note["user_id"], "by_choice": False})
        self._set(share, state="shared", copy=copy["id"])

    def end(self, share: Row, what: str) -> None:
        self._remove_copy(share)
        self._set(share, state="ended", copy=None, origin_digest="")
        self.log(what, share)

    def change(self, share: Row, copy: Row, changes: Row, what: str) -> Row:
        """Changes the copy alone. Its author is given it from then on, as it is no longer their own words."""
        self.conn.execute(delete(hidden).filter_by(pk=copy["pk"], by_choice=False))
        self.log(what, share)
        if "text" in changes:
            changes = changes | mentions.labels_after_edit(copy, changes["text"])
            self.schedule_vacuum()
        return self.rewrite(copy, changes)

    def follow(self, note: Row, share: Row) -> None:
        """Carries a change of the author's own note over."""
        copy = self.one(share["copy"]) if share["copy"] else None
        is_replaced = bool(note["replaced_by"])
        if obstacle(note) or (is_replaced and not copy):
            self.end(share, "withdrew")
            return
        project = (copy or note)["project"]
        is_changed = digest(note["text"], project) != share["origin_digest"]
        self._set(share, origin_digest=digest(note["text"], note["project"]), origin_replaced=is_replaced)
        if copy and self.member.needs_approval and (is_changed or project != note["project"]):
            self._remove_copy(share)
            self._set(share, state="ended" if is_replaced else "waiting", copy=None)
            self.log("changed, and so offered again,", share)
            return
        if is_changed:
            self.log("edited", share)
        if not copy:
            return
        changes = self._content(note, self.member.name)
        if is_changed:
            changes["kind"] = copy["kind"] if self.member.is_maintainer else "note"
        elif self.member.needs_approval or copy["text"] != note["text"]:
            changes |= pick(copy, "text", *_LABELS)  # they stay as a maintainer approved or mended them
        if project != note["project"]:
            self.log("moved", share)
        if is_replaced != share["origin_replaced"]:
            changes["replaced_by"] = RETIRED if is_replaced else None
            self.log("retired" if is_replaced else "brought back", share)
        if self.update(copy, changes)["text"] != copy["text"]:
            self.schedule_vacuum()

    def share_of(self, copy_id: str) -> Row | None:
        share = self.conn.execute(select(shares).filter_by(copy=copy_id, team_id=self.member.team_id)).first()
        return share._asdict() if share else None

    def log(self, what: str, share: Row) -> None:
        note_event(self.conn, self.member.team_id, self.member.name, what, share["id"])

    def _content(self, note: Row, author: str) -> Row:
        tags = [*scope_tags("project", note["project"]), *(tag for tag in note["tags"] if tag.startswith(_SHARED_TAGS))]
        named = {"writer": writer_of(note), "team": self.member.team, "author": author}
        return {**pick(note, *_SUBSTANCE, *_LABELS, *_STANDING), **named, "tags": tags}

    def _remove_copy(self, share: Row) -> None:
        if share["copy"]:
            deleting.remove(self, [self.one(share["copy"])])
            self.schedule_vacuum()

    def _set(self, share: Row, **values: object) -> None:
        self.conn.execute(update(shares).filter_by(id=share["id"]).values(values))


def offers_of(conn: Connection, member: Member, ids: Sequence[str]) -> dict[str, Row]:
    """Gives the shares of the member's own notes, by the note's id."""
    query = select(shares).filter_by(author_id=member.user_id, team_id=member.team_id).where(shares.c.origin.in_(ids))
    return {row.origin: row._asdict() for row in conn.execute(query)}


def follow_feed(retrieval: Retrieval, conn: Connection, user_id: str, first_seq: int) -> None:
    """Runs before the commit of any transaction that changed the user's memories, whatever changed them."""
    memberships = access.memberships(conn, user_id)
    if not memberships:
        return
    changed = Rows(conn, user_id).find(m.seq >= first_seq)
    gone = conn.scalars(select(tombstones.c.id).filter_by(user_id=user_id).where(tombstones.c.seq >= first_seq)).all()
    automatic = conn.execute(select(auto_shares).filter_by(user_id=user_id))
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
        live = {id_: share for id_, share in offers.items() if share["state"] != "ended"}
        for id_ in gone:
            if id_ in live:
                sharing.end(live[id_], "forgot")
        for note in changed:
            if note["id"] in live:
                sharing.follow(note, live[note["id"]])
            elif note["id"] in new and note["id"] not in offers:
                sharing.offer(note, None)


def _is_new(note: Row, since: str | None) -> bool:
    """Says whether it was said after automatic sharing began, so that no import shares the past."""
    if since is None or note["kind"] != "note" or note["restored"] or note["replaced_by"] or obstacle(note):
        return False
    return bool(note["stated_at"] >= since)
