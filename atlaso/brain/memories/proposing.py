"""Which rule a note proposes once it is confirmed, amended or merged. The user is not asked the same thing twice."""

from collections.abc import Sequence

from atlaso.binding.rules import PROPOSAL_FIELDS
from atlaso.brain.memories.rows import Row, Transaction, m, pick
from atlaso.language import bans
from atlaso.language.prompts import key_words
from atlaso.language.repeats import gist
from atlaso.records import IMPORTED, MAX_DETAIL_ENTRIES, STATEMENT, writer_of

_NAMES = ("would_block", "would_protect")
_STILL_SAYS = 0.6  # the share of a note's words that an amendment keeps, if it is the same instruction


def after_confirming(tx: Transaction, note: Row, new: Row) -> Row:
    """Gives the changes to `note`. The session writer says what it proposes; a standing statement is judged here."""
    is_statement = writer_of(new) == "gate" and STATEMENT in new["tags"]
    # A chat that was forked or resumed holds the other's turns again, with their times.
    is_elsewhere = new["session"] != note["session"] and new["stated_at"] != note["stated_at"]
    if is_statement and is_elsewhere and "source:user" in note["tags"]:
        new = {**new, "proposed": "repeated"}
    if "proposed" not in new or IMPORTED in note["tags"] or note.get("edited_at", "") > new["stated_at"]:
        return {}
    return {} if _is_settled(tx, [note]) else _joined([note, new])


def after_replacing(tx: Transaction, formers: Sequence[Row], new: Row) -> Row:
    """Gives the changes to `new`, which the session writer made from `formers`."""
    pending = [note if "merged" in new else _still_meant(note, new["text"]) for note in formers if "proposed" in note]
    if "proposed" in new and _is_settled(tx, formers):
        before = "\n".join(note["text"] for note in formers)
        new_bans = {name: [one for one in new.get(name, []) if _is_added(one, before, new["text"])] for name in _NAMES}
        own = {"proposed": "banned", **new_bans} if any(new_bans.values()) else {}
    else:
        own = pick(new, *PROPOSAL_FIELDS)
    changes = _joined([*pending, own])
    if changes["proposed"]:  # the device may not have seen every time that the user said it
        changes |= {name: _all_of(name, [new, *formers]) for name in ("sources", "quotes")}
    return changes


def _joined(proposals: Sequence[Row]) -> Row:
    reasons = [one["proposed"] for one in proposals if one.get("proposed")]
    reason = "repeated" if "repeated" in reasons else next(iter(reasons), None)
    return {"proposed": reason, **{name: _all_of(name, proposals) for name in _NAMES}}


def _all_of(name: str, rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(entry for row in rows for entry in row.get(name) or ()))[:MAX_DETAIL_ENTRIES]


def _still_meant(note: Row, text: str) -> Row:
    """Gives what is left of a proposal once its note reads so. An amendment may lift a ban, or add a condition."""
    blocks = [command for command in note.get("would_block", ()) if bans.bans_command(text, command)]
    protects = [glob for glob in note.get("would_protect", ()) if bans.bans_path(text, glob)]
    words = key_words(note["text"])
    is_alike = len(words & key_words(text)) >= _STILL_SAYS * len(words)
    if blocks or protects or (is_alike and bool(bans.banning(text)) >= bool(bans.banning(note["text"]))):
        return {"proposed": note["proposed"], "would_block": blocks, "would_protect": protects}
    return {}


def _is_added(name: str, before: str, after: str) -> bool:
    return bool(bans.stems_of(name) & (bans.stems_of(after) - bans.stems_of(before)))


def _is_settled(tx: Transaction, notes: Sequence[Row]) -> bool:
    """Says whether the user has a rule that says the same, or kept one of these or a note that it replaced."""
    said = {gist(note["text"]) for note in notes}
    places = {(note["bank"], project) for note in notes for project in (None, note["project"])}
    rules = tx.find(m.kind == "rule", m.replaced_by.is_(None))
    if any(gist(rule["text"]) in said and (rule["bank"], rule["project"]) in places for rule in rules):
        return True
    seen: set[str] = set()
    while notes:
        if any(note["kind"] == "rule" or "kept_at" in note for note in notes):
            return True
        seen |= {note["id"] for note in notes}
        formers = tx.find(m.kind == "note", m.replaced_by.in_([note["id"] for note in notes]))
        notes = [note for note in formers if note["id"] not in seen]
    return False
