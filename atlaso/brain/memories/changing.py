"""Changes to a stored record. Each function runs in a transaction that already holds the user's feed lock."""

from typing import Any

from sqlalchemy import Connection, insert, select, update

from atlaso.brain.db import feed
from atlaso.brain.db.schema import memories
from atlaso.brain.memories.rows import Row
from atlaso.brain.retrieval import Retrieval
from atlaso.brain.retrieval.tables import once_replaced
from atlaso.forgetting import mentions
from atlaso.language.repeats import gist
from atlaso.records import MANUAL, MAX_DETAIL_ENTRIES, MAX_TAGS, STATEMENT, authority, details_of, writer_of

INDEXED = ("text", "kind", "scope", "project", "bank", "tags", "stated_at")
_INDEXED_DETAILS = ("subject", "triggers", "branch", "package")  # where a statement holds decides what it replaces
_FILLED_IN = ("type", "files", "commands", "errors", "subject", "applies", "triggers")
_OWN_TO_A_NOTE = ("scope:", "project:", "polarity:", "source:")


def rewrite(conn: Connection, retrieval: Retrieval, row: Row, changes: dict[str, Any]) -> Row:
    """Change a record, in the table, the index and the feed."""
    changed = {**changes, "seq": feed.next_seq(conn, row["user_id"])}
    after = {**row, **changed}
    reindex = any(row[name] != after[name] for name in INDEXED)
    reindex |= any(after["details"].get(name) != row["details"].get(name) for name in _INDEXED_DETAILS)
    if reindex:
        retrieval.removed(conn, row["user_id"], [row["pk"]])
    conn.execute(update(memories).where(memories.c.pk == row["pk"]).values(changed))
    if reindex:
        retrieval.added(conn, [after])
    return after


def replace(conn: Connection, retrieval: Retrieval, old: Row, new: Row, successor: str) -> str | None:
    """Gives the reason if `old` stays as it is."""
    if old["id"] == new["id"] or old["replaced_by"]:
        return None
    was_replaced = _was_replaced(conn, old)
    is_users_later_word = "source:user" in new["tags"] and new["stated_at"] > old["details"].get("edited_at", "")
    if was_replaced and writer_of(_flat(new)) != "user" and not is_users_later_word:
        return "the user brought it back"
    if reason := authority.protection(_flat(old), _flat(new)):
        return reason
    if not was_replaced:
        conn.execute(insert(once_replaced).values(pk=old["pk"]))
    rewrite(conn, retrieval, old, authority.replacement(_flat(old), _flat(new), successor))
    return None


def confirm(conn: Connection, retrieval: Retrieval, note: Row, new: Row, *, with_tags: bool) -> Row:
    """The note gains the item's sources and any details that it lacks. Its writer stays whoever worded it."""
    had, writer = note["details"], writer_of(_flat(new))
    has_same_words = gist(new["text"]) == gist(note["text"])
    kept = {"kept_at": max(had.get("kept_at", ""), new["stated_at"]), "missing": [], "mentions": []}
    if writer == "user" and not has_same_words:  # the user kept it in a review
        return rewrite(conn, retrieval, note, {"details": details_of(had | kept)})
    known = {name: value for name, value in new["details"].items() if name in _FILLED_IN}
    details = known | had
    for place in ("branch", "package"):  # said elsewhere too, it holds more widely
        if had.get(place) != new["details"].get(place):
            details[place] = ""
    details["abandoned_at"] = ""
    for name in ("sources", "quotes"):
        details[name] = list(dict.fromkeys(had.get(name, []) + new["details"].get(name, [])))
        del details[name][1 : 1 - MAX_DETAIL_ENTRIES]  # the first and the latest stay
    if not new["session"] or new["session"] != note["session"]:
        details["confirmations"] = had.get("confirmations", 0) + 1
    details["confirmed_at"] = max(had.get("confirmed_at", ""), new["stated_at"])
    if writer == "user":
        details |= {**kept, "writer": "user"}
    tags = note["tags"]
    if with_tags:
        tags = [*tags, *(tag for tag in new["tags"] if not tag.startswith(_OWN_TO_A_NOTE))]
        if writer != "user" and MANUAL not in note["tags"]:  # it would keep the note from ever being replaced
            tags = [tag for tag in tags if tag != MANUAL]
    if writer == "user" or (writer == "gate" and has_same_words and "source:user" in new["tags"]):
        tags = ["source:user" if tag == "source:agent" else tag for tag in tags]
    if STATEMENT in new["tags"] and writer_of(_flat(note)) == "gate":  # or an old guess would swallow it, unseen
        tags = [*tags, STATEMENT]
    return rewrite(conn, retrieval, note, {"details": details_of(details), "tags": [*dict.fromkeys(tags)][:MAX_TAGS]})


def lost_since_backup(conn: Connection, stored: Row, offered: Row) -> dict[str, Any]:
    """What a device's copy of a record knows that this one does not, as after a brain is restored."""
    edited, edited_here = (row["details"].get("edited_at", "") for row in (offered, stored))
    if edited and edited < edited_here and "mentions" in stored["details"] and stored["kind"] != "summary":
        # A repeated forget has just marked the record again, but the user had erased those mentions.
        erased = [f"{stored['id']}-{key}" for key in mentions.keys_in(_flat(stored)) - mentions.keys_in(_flat(offered))]
        after = mentions.settled(_flat(stored), erased, ())
        text = after.get("text", stored["text"])
        return {"text": text, "details": details_of(stored["details"] | after)} if after and text else {}
    if edited != edited_here:
        later = (*INDEXED, "details", "replaced_by", "edited")
        return {name: offered[name] for name in later} if edited > edited_here else {}
    changes: dict[str, Any] = {}
    if stored["kind"] == offered["kind"] == "summary" and offered["stated_at"] > stored["stated_at"]:
        changes |= {name: offered[name] for name in ("text", "stated_at", "details")}
    if offered["details"].get("confirmations", 0) > stored["details"].get("confirmations", 0):
        changes |= {"details": offered["details"], "tags": offered["tags"]}
    if offered["details"].get("kept_at", "") > stored["details"].get("kept_at", ""):
        kept = {name: offered["details"].get(name) for name in ("kept_at", "missing")}
        changes["details"] = details_of({**stored, **changes}["details"] | kept)
    if offered["replaced_by"] and not stored["replaced_by"] and not _was_replaced(conn, stored):
        conn.execute(insert(once_replaced).values(pk=stored["pk"]))
        changes["replaced_by"] = offered["replaced_by"]
    return changes


def _was_replaced(conn: Connection, row: Row) -> bool:
    return conn.execute(select(once_replaced).where(once_replaced.c.pk == row["pk"])).first() is not None


def _flat(row: Row) -> Row:
    return {**row, **row["details"]}
