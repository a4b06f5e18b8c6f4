"""Tidying a project's notes: the model merges those on one subject, and drops those that are over. Also its undo."""

import time
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple, TypedDict, cast

from atlaso.forgetting.merges import is_replaced_by
from atlaso.notes.items import polarity_tag
from atlaso.notes.writer import calls, operations, proposing, request
from atlaso.notes.writer.calls import APPLIES, TEXT, TEXTS, BrokenRule, Entry, ModelCall, object_of, text_of
from atlaso.notes.writer.jobs import Job, JobOutcome, closest_first
from atlaso.records import (
    IMPORTED,
    MAX_DETAIL_ENTRIES,
    RETIRED,
    STATEMENT,
    Details,
    Item,
    Record,
    details_of,
    digest,
    is_reserved,
    record_id,
    replacement,
    scope_tags,
    timestamp,
    writer_of,
)
from atlaso.records.times import seconds_of
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.backlog import Tidied
from atlaso.store.sessions import Origin

INSTRUCTIONS = files(__package__).joinpath("tidying.txt").read_text(encoding="utf-8")
_OPERATION = object_of(
    op={**TEXT, "enum": ["merge", "mark", "drop"]},
    notes=TEXTS,
    subject=TEXT,
    text=TEXT,
    applies=APPLIES,
    triggers=TEXTS,
    reason=TEXT,
    by=TEXT,
)
SCHEMA = object_of(operations={"type": "array", "items": _OPERATION})

LEAST_CHANGES = 8  # new notes since the last tidying; a quarter of them all, in a project that has many
_MOST_NOTES = 120
_FROM_ITS_NOTES = 0.7  # the least share of a merged note's words that the notes before it had
# In a merged note:
_MOST_LISTED = {"sources": 10, "files": 10, "errors": 10, "on_commands": 10, "quotes": MAX_DETAIL_ENTRIES}


class Tidying(Job):
    """`origin` is the chat that was read last. It gives the project, and the tool whose model is asked."""

    def __init__(self, store: Store, account: Account, origin: Origin, patterns: Sequence[str], context: int) -> None:
        super().__init__(store, account, origin, patterns)
        notes = [note for note in self.notes_in_force() if IMPORTED not in note["tags"]]
        self.changeable = list(filter(_may_be_tidied, notes))
        seen_until = self._log.tidied_until(self._view)
        self._changed = [n for n in self.changeable if seconds_of(n["created_at"]) > seen_until and "merged" not in n]
        others = closest_first(notes, " ".join(note["text"] for note in self._changed))
        wanted = list({note["id"]: note for note in (*self._changed, *others)}.values())[:_MOST_NOTES]
        room = request.room_beside(INSTRUCTIONS, context)
        shown = wanted[: len(request.fitting([self._entry("N000", note) for note in wanted], room))]
        self._shown = {f"N{n}": note for n, note in enumerate(sorted(shown, key=lambda note: note["stated_at"]), 1)}
        data = {"notes": [self._entry(label, note) for label, note in self._shown.items()]}
        self.call = ModelCall(INSTRUCTIONS, request.as_json(data), SCHEMA)

    @property
    def is_due(self) -> bool:
        return len(self._changed) >= max(LEAST_CHANGES, len(self.changeable) // 4)

    def apply(self, reply: str) -> JobOutcome:
        entries, _ = calls.parse(reply)
        items: list[Item] = []
        removed: list[str] = []
        refusals = []
        for entry in entries:
            try:
                notes = self._named(entry, removed)
                items += self._items(entry, notes)
            except BrokenRule as refusal:
                refusals.append(f"in tidying, {refusal}")
            else:
                removed += [note["id"] for note in notes]
        made = [record_id(item["client_id"]) for item in items if "retires" not in item]
        with self._store.db.transaction():
            if not self._are_unchanged(self._shown.values()):
                return JobOutcome()
            for item in items:
                self._outbox.add(item, self.origin.tool)
            for reason in refusals:
                self._log.add_refusal(self.origin.session, reason)
            self._mark_seen()
            if removed:
                self._log.add_tidying(self._view, made, removed)
        return JobOutcome(0, len(made), len(removed), refusals)

    def fail(self, *, was_asked: bool) -> None:
        if was_asked:  # the same notes would most likely fail again, so it waits for more to change
            self._mark_seen()

    def _mark_seen(self) -> None:
        if self.changeable:
            self._log.set_tidied_until(self._view, max(seconds_of(note["created_at"]) for note in self.changeable))

    def _entry(self, label: str, note: Record) -> dict[str, Any]:
        note = self._scrubbed(note)
        fields = {"id": label, "date": note["stated_at"][:10], "text": note["text"][: calls.MOST_CHARACTERS]}
        if not _may_be_tidied(note):
            return {**fields, "locked": True}
        marks = {name: note.get(name) for name in ("subject", "applies", "triggers", "branch")}
        state = {
            "by": "user" if request.is_the_users(note) else "",
            "confirmed": "confirmations" in note,
            "gone": note.get("missing"),
        }
        return request.without_empty({**fields, **marks, **state})

    def _named(self, entry: Entry, taken: Sequence[str]) -> list[Record]:
        labels = list(dict.fromkeys(label.upper() for label in calls.texts_of(entry, "notes")))
        if not labels or not set(labels) <= self._shown.keys():
            raise BrokenRule("an operation names a note that was not shown")
        notes = sorted((self._shown[label] for label in labels), key=lambda note: note["stated_at"])
        if not all(map(_may_be_tidied, notes)):
            raise BrokenRule("an operation names a note that the user wrote, kept or pinned")
        if any(note["id"] in taken for note in notes):
            raise BrokenRule("a note is in two operations")
        return notes

    def _items(self, entry: Entry, notes: list[Record]) -> list[Item]:
        match text_of(entry, "op").lower():
            case "merge":
                return [self._merged(entry, notes, self._merged_text(entry, notes))]
            case "mark" if len(notes) == 1:
                return [self._merged(entry, notes, notes[0]["text"])]
            case "drop":
                by = self._shown.get(text_of(entry, "by").upper())
                if any("confirmations" in note for note in notes) and (not by or by in notes):
                    raise BrokenRule("a note that the user has repeated is dropped with no note that undoes it")
                return list(map(self._dropped, notes))
        raise BrokenRule("an operation is not a merge, a drop, or the marking of one note")

    def _merged_text(self, entry: Entry, notes: Sequence[Record]) -> str:
        text, before = calls.note_text(entry), "\n".join(note["text"] for note in notes)
        if len({note.get("branch") for note in notes}) > 1:
            raise BrokenRule("notes of different branches are merged")
        if operations.share_found(text, before) < _FROM_ITS_NOTES:
            raise BrokenRule("a merged text says what its notes did not")
        operations.check_addresses(text, before)
        return self._scrub(text)

    def _merged(self, entry: Entry, notes: Sequence[Record], text: str) -> Item:
        latest, ids = notes[-1], [note["id"] for note in notes]
        marks = calls.marks_of(entry, details_of(latest))
        may_be_always = any(request.is_the_users(note) or note.get("applies") == "always" for note in notes)
        details: dict[str, Any] = {
            **marks,
            **self._scrubbed_details(marks),
            "applies": marks["applies"]
            if may_be_always or latest.get("type") in operations.AN_AGENT_MAY_KNOW
            else "when",
            "writer": "session",
            "type": latest.get("type"),
            "merged": ids,
        }
        if proposing.holds_a_repeat(notes, self._copy):
            details["proposed"] = "repeated"
        for name, most in _MOST_LISTED.items():
            entries = (one for note in reversed(notes) for one in cast(dict[str, list[str]], note).get(name, []))
            details[name] = list(dict.fromkeys(entries))[:most]
        for name in ("branch", "package", "ends_at"):
            if len({note.get(name) for note in notes}) == 1:
                details[name] = latest.get(name)
        return {**self._item(notes, text, details_of(details)), "replaces": ids}

    def _dropped(self, note: Record) -> Item:
        details = Details(writer="session", branch=note.get("branch", ""))
        return {**self._item([note], "Tidied by the session writer.", details), "retires": note["id"]}

    def _item(self, notes: Sequence[Record], text: str, details: Details) -> Item:
        """It takes the chat, the date and the user's own tags of the notes that it stands for."""
        latest = notes[-1]
        source = "source:user" if any(map(request.is_the_users, notes)) else "source:agent"
        own_tags = [tag for note in notes for tag in note["tags"] if not is_reserved(tag)]
        tags = list(dict.fromkeys([polarity_tag(text), source, *own_tags]))
        client_id = digest("tidied", text, *(note["id"] for note in notes))
        item = self.origin.item(client_id, "note", text, seconds_of(latest["stated_at"]), tags=tags, details=details)
        return {**item, "tool": latest["tool"], "session": latest["session"]}


def _may_be_tidied(note: Record) -> bool:
    """Says whether a model wrote this note of a project, and the user has not made it their own."""
    if note["kind"] != "note" or note["scope"] != "project" or note.keys() & {"kept_at", "edited_at"}:
        return False
    if "proposed" in note:  # it waits for the user as it is
        return False
    if note.get("replaced_on"):  # a merged note would bring it back on the branch that amended it
        return False
    return writer_of(note) in ("session", "agent") and STATEMENT not in note["tags"]


class Merge(TypedDict):
    note: Record
    originals: list[Record]


class TidyingReport(TypedDict):
    """A tidying, with its notes as they are now."""

    at: str
    merged: list[Merge]
    dropped: list[Record]
    forgotten: list[str]  # the ids of its notes that are no longer stored


class Left(TypedDict):
    """A note that an undo leaves as it is."""

    id: str
    reason: str


class Undo(NamedTuple):
    """Notes are brought back before the merged ones are retired, so an undo that failed halfway can be planned anew."""

    bring_back: list[tuple[Record, list[str]]]  # each with the `replaced_on` that it is to have
    retire: list[Record]
    left: list[Left]


def report(tidied: Tidied, notes: Mapping[str, Record]) -> TidyingReport:
    """`notes` has those of the tidying's notes that are still stored, by id."""
    made = [notes[id_] for id_ in tidied.made if id_ in notes]
    merged = [
        Merge(note=note, originals=[notes[id_] for id_ in note.get("merged", []) if id_ in notes]) for note in made
    ]
    in_a_merge = {id_ for note in made for id_ in note.get("merged", [])}
    others = [notes[id_] for id_ in tidied.removed if id_ in notes and id_ not in in_a_merge]
    # The rest were the originals of a merged note that is gone, and came back when it went.
    dropped = [note for note in others if is_replaced_by(note, RETIRED) or "edited_at" in note]
    forgotten = [id_ for id_ in (*tidied.made, *tidied.removed) if id_ not in notes]
    return TidyingReport(at=timestamp(tidied.at), merged=merged, dropped=dropped, forgotten=forgotten)


def plan(done: TidyingReport) -> Undo:
    undo = Undo([], [], [Left(id=id_, reason="it has been forgotten") for id_ in done["forgotten"]])
    for merge in done["merged"]:
        note = merge["note"]
        replaced = [original for original in merge["originals"] if is_replaced_by(original, note["id"])]
        if note["replaced_by"] == RETIRED and not replaced:  # an earlier try got this far
            continue
        if reason := _why_it_stays(note):
            undo.left.append(Left(id=note["id"], reason=f"{reason}, so its originals are not brought back"))
            continue
        for original in replaced:
            own = [entry for entry in original.get("replaced_on", []) if entry.partition(" ")[2] != note["id"]]
            # What has amended the merged note on a branch amends its originals there.
            undo.bring_back.append((original, [*own, *note.get("replaced_on", [])]))
        undo.retire.append(note)
    for note in done["dropped"]:
        branches = note.get("replaced_on", [])
        if note["replaced_by"] == RETIRED:
            undo.bring_back.append((note, branches))
        elif is_replaced_by(note, RETIRED) and "edited_at" not in note:
            undo.bring_back.append((note, [entry for entry in branches if entry.partition(" ")[2] != RETIRED]))
    return undo


def retirement(note: Record) -> Item:
    """It names no branch, so the note is retired on all of them."""
    now, tags = timestamp(time.time()), scope_tags(note["scope"], note["project"])
    item = Item(client_id=digest("undo", note["id"], now), text="Undone.", tags=tags, bank=note["bank"])
    return {**item, "captured_at": now, "writer": "user", "retires": note["id"]}


def _why_it_stays(merged: Record) -> str | None:
    if merged["replaced_by"]:
        return f"it has since been {replacement(merged)}"
    if writer_of(merged) == "user" or "kept_at" in merged or merged["scope"] == "personal":
        return "you have since edited, kept or pinned it"
    return None
