"""Taking a batch in, so that any part of it can be sent again without harm."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NotRequired, TypedDict, cast

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from atlaso.brain.db import feed
from atlaso.brain.db.schema import memories, repeats, tombstones
from atlaso.brain.memories import rows
from atlaso.brain.memories.forgetting import summary_ban
from atlaso.brain.memories.requests import NewItem
from atlaso.brain.memories.rows import Row
from atlaso.brain.retrieval import Retrieval
from atlaso.brain.retrieval.language.repeats import gist
from atlaso.domain.records import (
    ALL_BANKS,
    MAX_NAME,
    MAX_TEXT,
    SCOPES,
    Scope,
    checked_details,
    record_id,
    scope_of,
    scope_tags,
)
from atlaso.errors import BadInput
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.scrubbing.scrubber import scrub, scrub_to

Draft = dict[str, Any]  # a row of `memories` that has no `pk` or `seq` yet

_INSERT = insert(memories).returning(memories.c.id, memories.c.pk)
_IDS: Any = bindparam("ids", expanding=True)
_FORGOTTEN = select(tombstones.c.id).where(tombstones.c.user_id == bindparam("user_id"), tombstones.c.id.in_(_IDS))
_FOLDED = select(repeats).where(repeats.c.user_id == bindparam("user_id"), repeats.c.id.in_(_IDS))
_INDEXED = ("text", "kind", "scope", "project", "tags", "stated_at")
_REVISED = (*_INDEXED, "details", "revision")


class Outcome(TypedDict):
    client_id: str | None
    status: Literal["added", "duplicate", "rejected", "invalid"]
    id: str | None
    text: str | None
    reason: NotRequired[str]


def draft(user_id: str, fields: object, tool: str | None, now: str) -> Draft:
    """Checked and scrubbed. This is the slow part, so it happens before any lock is taken."""
    item = NewItem.parse(fields)
    if item.bank == ALL_BANKS:
        raise BadInput(f"bank: {ALL_BANKS} means every bank, and a memory goes in one")
    tags = [_canonical(tag) for tag in item.tags if tag]
    if any(tag.lower().startswith("scope:") and tag.removeprefix("scope:") not in SCOPES for tag in tags):
        raise BadInput(f"tags: this brain knows only the scopes {' and '.join(SCOPES)}; upgrade it")
    try:
        details = checked_details({**cast(dict[str, Any], fields), "ends_at": item.ends_at}, _storable_detail)
    except ValueError as error:
        raise BadInput(str(error)) from None
    scope, project = scope_of(tags)
    own_id = record_id(item.client_id)
    return {
        "user_id": user_id,
        "id": own_id,
        "client_id": item.client_id,
        "text": storable_text(item.text),
        "details": details,
        "kind": item.kind,
        "scope": scope,
        "project": project,
        "bank": item.bank,
        "tool": item.tool or tool,
        "session": item.session or None,
        "tags": with_scope(tags, scope, project),
        "stated_at": item.captured_at or now,
        "created_at": now,
        "replaced_by": item.replaced_by if item.replaced_by not in ("", own_id) else None,
        "revision": item.revision,
        "edited": False,
        "restored": item.restored,
    }


def invalid(fields: object, error: BadInput) -> Outcome:
    given = fields.get("client_id") if isinstance(fields, dict) else None
    client_id = given if isinstance(given, str) else None
    return {"client_id": client_id, "status": "invalid", "id": None, "text": None, "reason": str(error)}


def storable_text(text: str) -> str:
    if not (scrubbed := scrub_to(text, MAX_TEXT)).strip():
        raise BadInput("text: is empty, or is all private")
    return scrubbed


def _storable_detail(text: str) -> str:
    return scrub(valid_unicode(text))


def with_scope(tags: Sequence[str], scope: Scope, project: str | None) -> list[str]:
    """The same tags in the same order, but that those which name a place say only this one."""
    place = scope_tags(scope, project)
    kept = [tag for tag in tags if tag in place or not tag.startswith(("scope:", "project:"))]
    return list(dict.fromkeys([*kept, *place]))


@lru_cache(maxsize=256)
def _canonical(tag: str) -> str:
    """`Scope:Project` taken as an ordinary tag would make a project's note personal."""
    lowered = tag.lower().replace(" ", "") if tag.lower().startswith("scope:") else tag.lower()
    if lowered in ("manual", "scope:personal", "scope:project"):
        return lowered
    if lowered.startswith("project:"):
        return f"project:{tag[len('project:') :].strip()}"
    return " ".join(scrub(tag).split())[:MAX_NAME] or "private"


def rewrite(conn: Connection, retrieval: Retrieval, row: Row, changes: dict[str, Any]) -> Row:
    """Change a record, in the table, the index and the feed."""
    changed = {**changes, "seq": feed.next_seq(conn, row["user_id"])}
    reindex = any(row[name] != changed.get(name, row[name]) for name in _INDEXED)
    if reindex:
        retrieval.removed(conn, row["user_id"], [row["pk"]])
    conn.execute(update(memories).where(memories.c.pk == row["pk"]).values(changed))
    after = {**row, **changed}
    if reindex:
        retrieval.added(conn, [after])
    return after


class Intake:
    """One batch of one user's, inside one transaction. It gathers new rows so as to insert them together."""

    def __init__(self, conn: Connection, retrieval: Retrieval, user_id: str, drafts: Sequence[Draft]) -> None:
        self._conn, self._retrieval, self._user_id = conn, retrieval, user_id
        feed.lock(conn, user_id)
        ids = [new["id"] for new in drafts]
        related = {other for new in drafts for other in (new["replaced_by"], _ban(new)) if other}
        self._forgotten = set(conn.scalars(_FORGOTTEN, {"user_id": user_id, "ids": [*ids, *related]}))
        folded = conn.execute(_FOLDED, {"user_id": user_id, "ids": ids})
        self._folded = {row.id: (row.survivor, row.revision) for row in folded}
        self._stored = rows.by_ids(conn, user_id, [*ids, *(survivor for survivor, _ in self._folded.values())])
        self._waiting: dict[str, Draft] = {}
        self._gists: set[int] = set()

    def take(self, new: Draft) -> Outcome:
        if new["id"] in self._waiting:
            self.flush()
        if stored := self._stored.get(new["id"]):
            return self._revise(stored, new)
        if new["id"] in self._forgotten or _ban(new) in self._forgotten:
            return {"client_id": new["client_id"], "status": "rejected", "id": new["id"], "text": None}
        if survivor := self._fold(new):
            return _already_held(new, survivor)
        if new["replaced_by"] in self._forgotten:
            new["replaced_by"] = None
        self._waiting[new["id"]] = new
        return _added(new)

    def flush(self) -> None:
        if not self._waiting:
            return
        fresh = list(self._waiting.values())
        for seq, row in enumerate(fresh, feed.next_seq(self._conn, self._user_id, len(fresh))):
            row["seq"] = seq
        for own_id, pk in self._conn.execute(_INSERT, fresh).all():
            self._waiting[own_id]["pk"] = pk
        self._retrieval.added(self._conn, fresh)
        self._stored.update(self._waiting)
        self._waiting = {}

    def _revise(self, stored: Row, new: Draft) -> Outcome:
        if new["revision"] <= stored["revision"] or stored["edited"]:
            return _already_held(new, stored)
        self._stored[new["id"]] = rewrite(self._conn, self._retrieval, stored, {name: new[name] for name in _REVISED})
        return _added(new)

    def _fold(self, new: Draft) -> Row | None:
        """The record that this item only repeats, if there is one."""
        if new["id"] in self._folded:
            survivor_id, revision = self._folded[new["id"]]
            if new["revision"] <= revision:
                return self._stored[survivor_id]
            del self._folded[new["id"]]  # a later revision may say something new
            self._conn.execute(delete(repeats).where(repeats.c.user_id == self._user_id, repeats.c.id == new["id"]))
        if new["restored"] or "manual" in new["tags"] or new["kind"] not in ("note", "rule"):
            return None
        if (said := gist(new["text"])) in self._gists:  # the index must see the earlier item first
            self.flush()
        self._gists.add(said)
        if (pk := self._retrieval.find_repeat(self._conn, self._user_id, new)) is None:
            return None
        survivor = rows.by_pks(self._conn, self._user_id, [pk])[pk]
        link = {"user_id": self._user_id, "id": new["id"], "survivor": survivor["id"], "revision": new["revision"]}
        self._conn.execute(insert(repeats), link)
        self._folded[new["id"]] = survivor["id"], new["revision"]
        self._stored[survivor["id"]] = survivor
        return survivor


def _ban(new: Draft) -> str | None:
    return summary_ban(new["session"]) if new["kind"] == "summary" and new["session"] else None


def _added(new: Draft) -> Outcome:
    return {"client_id": new["client_id"], "status": "added", "id": new["id"], "text": new["text"]}


def _already_held(new: Draft, held: Row) -> Outcome:
    text = held["text"] if held["text"] == new["text"] else scrub(held["text"])
    return {"client_id": new["client_id"], "status": "duplicate", "id": held["id"], "text": text}
