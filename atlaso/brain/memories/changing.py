"""What an item does to a stored record that it replaces, confirms, revises or restores."""

from sqlalchemy import insert, select

from atlaso.brain.memories.drafts import KEPT_BY_THE_BRAIN, as_users_words
from atlaso.brain.memories.rows import INDEXED, Row, Transaction, pick
from atlaso.brain.retrieval.tables import once_replaced
from atlaso.forgetting import mentions
from atlaso.language.repeats import gist
from atlaso.records import DETAILS, MANUAL, MAX_DETAIL_ENTRIES, MAX_TAGS, STATEMENT, authority, writer_of

_FILLED_IN = ("type", "files", "commands", "errors", "subject", "applies", "triggers")
_OWN_TO_A_NOTE = ("scope:", "project:", "polarity:", "source:")


def replace(tx: Transaction, old: Row, new: Row, successor: str) -> str | None:
    """Gives the reason if `old` stays as it is."""
    if old["id"] == new["id"] or old["replaced_by"]:
        return None
    was_replaced = _was_replaced(tx, old)
    is_users_later_word = "source:user" in new["tags"] and new["stated_at"] > old.get("edited_at", "")
    if was_replaced and writer_of(new) != "user" and not is_users_later_word:
        return "the user brought it back"
    reason = authority.protection(old, new)
    if not reason:
        if not was_replaced:
            tx.conn.execute(insert(once_replaced).values(pk=old["pk"]))
        tx.rewrite(old, authority.replacement(old, new, successor))
    return reason


def confirmation(note: Row, new: Row, *, with_tags: bool) -> Row:
    """The note gains the item's sources and any details that it lacks. Its writer stays whoever worded it."""
    writer, has_same_words = writer_of(new), gist(new["text"]) == gist(note["text"])
    kept = {"kept_at": max(note.get("kept_at", ""), new["stated_at"]), "missing": [], "mentions": []}
    if writer == "user" and not has_same_words:  # the user kept it in a review
        return kept
    changes = pick(new | note, *_FILLED_IN)
    for place in ("branch", "package"):  # said elsewhere too, it holds more widely
        if note.get(place) != new.get(place):
            changes[place] = ""
    changes["abandoned_at"] = ""
    for name in ("sources", "quotes"):
        changes[name] = list(dict.fromkeys(note.get(name, []) + new.get(name, [])))
        del changes[name][1 : 1 - MAX_DETAIL_ENTRIES]  # the first and the latest stay
    if not new["session"] or new["session"] != note["session"]:
        changes["confirmations"] = note.get("confirmations", 0) + 1
    changes["confirmed_at"] = max(note.get("confirmed_at", ""), new["stated_at"])
    if writer == "user":
        changes |= {**kept, "writer": "user"}
    tags = list(note["tags"])
    if with_tags:  # only the user adds `manual`, which would keep the note from ever being replaced
        tags += [
            tag for tag in new["tags"] if not tag.startswith(_OWN_TO_A_NOTE) and (tag != MANUAL or writer == "user")
        ]
    if writer == "user" or (writer == "gate" and has_same_words and "source:user" in new["tags"]):
        tags = as_users_words(tags)
    if STATEMENT in new["tags"] and writer_of(note) == "gate":  # or an old guess would swallow it, unseen
        tags.append(STATEMENT)
    return {**changes, "tags": list(dict.fromkeys(tags))[:MAX_TAGS]}


def revision(stored: Row, new: Row) -> Row:
    changes = pick(new, *INDEXED, *DETAILS, "revision")
    changes |= {name: stored[name] for name in KEPT_BY_THE_BRAIN if name in stored}
    if "mentions" in stored or "mentions" in new:
        changes["mentions"] = mentions.after_revision(stored, new)
    return changes


def lost_since_backup(tx: Transaction, stored: Row, offered: Row) -> Row:
    """Gives what a device's copy of a record knows and this one does not, as after a brain is restored."""
    edited, edited_here = offered.get("edited_at", ""), stored.get("edited_at", "")
    if edited > edited_here:
        return pick(offered, *INDEXED, *DETAILS, "replaced_by", "edited")
    if edited < edited_here:
        if not edited or "mentions" not in stored or stored["kind"] == "summary":
            return {}
        # A repeated forget has just marked the record again, but the user had erased those mentions.
        erased = [f"{stored['id']}-{key}" for key in mentions.keys_in(stored) - mentions.keys_in(offered)]
        changes = mentions.settled(stored, erased, ())
        return {} if changes.get("text") == "" else changes
    changes = {}
    if stored["kind"] == offered["kind"] == "summary" and offered["stated_at"] > stored["stated_at"]:
        changes |= pick(offered, "text", "stated_at", *DETAILS)
    if offered.get("confirmations", 0) > stored.get("confirmations", 0):
        changes |= pick(offered, "tags", *DETAILS)
    if offered.get("kept_at", "") > stored.get("kept_at", ""):
        changes |= pick(offered, "kept_at", "missing")
    if offered["replaced_by"] and not stored["replaced_by"] and not _was_replaced(tx, stored):
        tx.conn.execute(insert(once_replaced).values(pk=stored["pk"]))
        changes["replaced_by"] = offered["replaced_by"]
    return changes


def _was_replaced(tx: Transaction, row: Row) -> bool:
    return tx.conn.scalar(select(once_replaced).filter_by(pk=row["pk"])) is not None
