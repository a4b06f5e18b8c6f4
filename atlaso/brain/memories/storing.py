"""Taking a batch in, so that any part of it can be sent again without harm."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

from sqlalchemy import Connection, bindparam, delete, insert, select

from atlaso.brain.db import feed
from atlaso.brain.db.schema import memories, repeats, tombstones
from atlaso.brain.memories import changing, purging, rows
from atlaso.brain.memories.drafts import KEPT_BY_THE_BRAIN, Draft
from atlaso.brain.memories.forgetting import import_bans, summary_ban
from atlaso.brain.memories.quoting import RecentWithdrawals, WithdrawnRow
from atlaso.brain.memories.rows import Row
from atlaso.brain.retrieval import Retrieval
from atlaso.errors import BadInput
from atlaso.forgetting import mentions
from atlaso.language.repeats import gist
from atlaso.records import MANUAL, MAX_TEXT, RETIRED, details_of
from atlaso.records.authority import is_vouched_for
from atlaso.scrubbing.scrubber import scrub

_INSERT = insert(memories).returning(memories.c.id, memories.c.pk)
_GONE, _FOLDED = (
    select(*table.c[names]).where(table.c.user_id == bindparam("user_id"), table.c.id.in_(bindparam("ids")))
    for table, names in ((tombstones, ("id", "expired")), (repeats, ("id", "survivor", "revision")))
)
_REVISED = (*changing.INDEXED, "details", "revision")
_UNKNOWN = "no one memory has that id"


class ItemOutcome(TypedDict):
    client_id: str | None
    status: Literal["added", "duplicate", "rejected", "invalid"]
    id: str | None
    text: str | None
    reason: NotRequired[str]
    warning: NotRequired[str]
    kept: NotRequired[dict[str, str]]  # the notes that it was to replace and may not, each with the reason


def invalid(fields: object, error: BadInput) -> ItemOutcome:
    given = fields.get("client_id") if isinstance(fields, dict) else None
    client_id = given if isinstance(given, str) else None
    return {"client_id": client_id, "status": "invalid", "id": None, "text": None, "reason": str(error)}


class Intake:
    """One batch of one user's, inside one transaction. It gathers new rows so as to insert them together."""

    def __init__(self, conn: Connection, retrieval: Retrieval, user_id: str, drafts: Sequence[Draft]) -> None:
        self._conn, self._retrieval, self._user_id = conn, retrieval, user_id
        feed.lock(conn, user_id)
        ids = [draft.row["id"] for draft in drafts]
        related = {other for draft in drafts for other in (draft.row["replaced_by"], _ban(draft.row)) if other}
        related.update(id_ for draft in drafts for id_ in draft.row["details"].get("merged", ()))
        self._import_bans = import_bans(conn, user_id, [draft.row for draft in drafts])
        related.update(ban for bans in self._import_bans.values() for ban in bans)
        gone = conn.execute(_GONE, {"user_id": user_id, "ids": [*ids, *related]})
        self._expired: dict[str | None, bool] = {id_: bool(expired) for id_, expired in gone}  # else it was forgotten
        folded = conn.execute(_FOLDED, {"user_id": user_id, "ids": ids})
        self._folded = {id_: (survivor, revision) for id_, survivor, revision in folded}
        self._stored = rows.by_ids(conn, user_id, [*ids, *(survivor for survivor, _ in self._folded.values())])
        self._waiting: dict[str, dict[str, Any]] = {}
        self._gists: set[int] = set()
        self._withdrawn = RecentWithdrawals(conn, user_id, [draft.row for draft in drafts])
        self.edits: list[WithdrawnRow] = []  # that a device gave back to a brain which had lost them

    def take(self, draft: Draft) -> ItemOutcome:
        new = draft.row
        if new["id"] in self._waiting or draft.confirms or draft.retires:
            self.flush()
        if draft.confirms or draft.retires:
            return self._change_note(draft)
        quoted = self._withdrawn.cut(new)
        if not new["text"].strip():
            return _rejected(new, "forgotten")
        outcome = self._store(draft)
        if quoted:
            outcome["reason"] = "forgotten"
        if draft.was_cut:
            outcome["warning"] = f"the text was cut to {MAX_TEXT:,} characters"
        if draft.replaces and outcome["status"] == "added":
            self.flush()
            if kept := {id_: why for id_ in draft.replaces if (why := self._replace(id_, new, new["id"]))}:
                outcome["kept"] = kept
        return outcome

    def flush(self) -> None:
        if not self._waiting:
            return
        fresh = list(self._waiting.values())
        for seq, row in enumerate(fresh, feed.next_seq(self._conn, self._user_id, len(fresh))):
            row["seq"] = seq
        for own_id, pk in self._conn.execute(_INSERT, fresh).all():
            self._waiting[own_id]["pk"] = pk
        self._retrieval.added(self._conn, fresh)
        feed.added_ids(self._conn).update(self._waiting)
        self._stored.update(self._waiting)
        self._waiting = {}

    def _store(self, draft: Draft) -> ItemOutcome:
        new = draft.row
        if new["replaced_by"] in self._expired:
            new["replaced_by"] = None
        if stored := self._stored.get(new["id"]):
            return self._revise(stored, new)
        if reason := self._refusal(new):
            return _rejected(new, reason)
        if not draft.replaces and (survivor := self._fold(new)):
            return _already_held(new, survivor)
        self._forget_repeat(new)
        if draft.replaces and new["details"].get("writer") == "session":
            self._inherit_standing(new, draft.replaces)
        self._waiting[new["id"]] = new
        return _added(new)

    def _inherit_standing(self, new: dict[str, Any], replaced: Sequence[str]) -> None:
        """A note that the session writer has amended or merged is no less confirmed, or wanted, than before."""
        former = [row["details"] for row in rows.by_ids(self._conn, self._user_id, replaced).values()]
        for name in ("confirmations", "fetches"):
            if count := sum(details.get(name, 0) for details in former):
                new["details"] = {**new["details"], name: count}

    def _refusal(self, new: Row) -> str | None:
        if False in map(self._expired.get, (new["id"], _ban(new), *self._import_bans.get(new["id"], ()))):
            return "forgotten"
        if reason := self._stale_merge(new):
            return reason
        if new["id"] in self._expired:
            if not new["restored"] and new["kind"] != "summary":
                return "expired"
            where = (tombstones.c.user_id == self._user_id, tombstones.c.id == new["id"])
            self._conn.execute(delete(tombstones).where(*where))
        return None

    def _stale_merge(self, new: Row) -> str | None:
        """A device may have merged notes that were forgotten or edited elsewhere while it was offline."""
        ids = new["details"].get("merged")
        if not ids or new["details"].get("writer") == "user":
            return None
        if any(self._expired.get(id_) is False for id_ in ids):
            return "a note that it was merged from has been forgotten"
        originals = () if new["restored"] else rows.by_ids(self._conn, self._user_id, ids).values()
        if any(is_vouched_for({**row, **row["details"]}) for row in originals):
            return "the user has edited, kept or pinned a note that it was merged from"
        return None

    def _revise(self, stored: Row, new: Row) -> ItemOutcome:
        if new["restored"] and (changes := changing.lost_since_backup(self._conn, stored, new)):
            if changes.get("text", stored["text"]) != stored["text"] and "edited_at" in new["details"]:
                purging.owe(self._conn)
                self.edits.append(WithdrawnRow(stored, changes["text"]))
            self._stored[new["id"]] = changing.rewrite(self._conn, self._retrieval, stored, changes)
            return _added(new)
        if new["revision"] <= stored["revision"] or stored["edited"]:
            return _already_held(new, stored)
        changes = {name: new[name] for name in _REVISED}
        changes["details"] |= {name: value for name, value in stored["details"].items() if name in KEPT_BY_THE_BRAIN}
        if "mentions" in stored["details"] or "mentions" in new["details"]:
            marked = mentions.after_revision({**stored, **stored["details"]}, {**new, **new["details"]})
            changes["details"] = details_of(changes["details"] | {"mentions": marked})
        self._stored[new["id"]] = changing.rewrite(self._conn, self._retrieval, stored, changes)
        return _added(new)

    def _change_note(self, draft: Draft) -> ItemOutcome:
        new, wanted = draft.row, draft.confirms or draft.retires
        if not (note := self._named(wanted)):
            return _rejected(new, _UNKNOWN)
        if draft.retires:
            reason = self._replace(wanted, new, RETIRED)
            return _rejected(new, reason) if reason else _already_held(new, note)
        if note["kind"] not in ("note", "rule") or note["bank"] != new["bank"]:
            return _rejected(new, "it is not a note of this bank")
        return _already_held(new, note if new["id"] in self._folded else self._confirm(note, new, by_name=True))

    def _replace(self, wanted: str, new: Row, successor: str) -> str | None:
        """Gives the reason if the note stays as it is."""
        old = self._named(wanted)
        return changing.replace(self._conn, self._retrieval, old, new, successor) if old else _UNKNOWN

    def _named(self, wanted: str) -> Row | None:
        """Read afresh, since storing this batch may have changed it. A repeat's id stands for its note."""
        folded = self._conn.execute(_FOLDED, {"user_id": self._user_id, "ids": [wanted]}).all()
        found = rows.starting_with(self._conn, self._user_id, folded[0][1] if folded else wanted)
        return found[0] if len(found) == 1 else None

    def _fold(self, new: Row) -> Row | None:
        """The record that this item only repeats, if there is one. A later revision may say something new."""
        survivor_id, revision = self._folded.get(new["id"], ("", -1))
        if new["revision"] <= revision:
            return self._stored[survivor_id]
        if new["restored"] or MANUAL in new["tags"] or new["kind"] not in ("note", "rule"):
            return None
        if (said := gist(new["text"])) in self._gists:  # the index must see the earlier item first
            self.flush()
        self._gists.add(said)
        if (pk := self._retrieval.find_repeat(self._conn, self._user_id, new)) is None:
            return None
        return self._confirm(rows.by_pks(self._conn, self._user_id, [pk])[pk], new, by_name=False)

    def _confirm(self, note: Row, new: Row, *, by_name: bool) -> Row:
        if self._folded.get(new["id"], ("", 0))[0] != note["id"]:  # each item counts once
            note = changing.confirm(self._conn, self._retrieval, note, new, with_tags=by_name)
        self._forget_repeat(new)
        link = {"user_id": self._user_id, "id": new["id"], "survivor": note["id"], "revision": new["revision"]}
        self._conn.execute(insert(repeats), link)
        self._folded[new["id"]] = note["id"], new["revision"]
        self._stored[note["id"]] = note
        return note

    def _forget_repeat(self, new: Row) -> None:
        if self._folded.pop(new["id"], None):
            self._conn.execute(delete(repeats).where(repeats.c.user_id == self._user_id, repeats.c.id == new["id"]))


def _ban(new: Row) -> str | None:
    return summary_ban(new["session"]) if new["kind"] == "summary" and new["session"] else None


def _added(new: Row) -> ItemOutcome:
    return {"client_id": new["client_id"], "status": "added", "id": new["id"], "text": new["text"]}


def _rejected(new: Row, reason: str) -> ItemOutcome:
    return {"client_id": new["client_id"], "status": "rejected", "id": new["id"], "text": None, "reason": reason}


def _already_held(new: Row, held: Row) -> ItemOutcome:
    text = held["text"] if held["text"] == new["text"] else scrub(held["text"])
    return {"client_id": new["client_id"], "status": "duplicate", "id": held["id"], "text": text}
