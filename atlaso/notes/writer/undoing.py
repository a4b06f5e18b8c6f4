"""What a tidying did, and what it takes to undo it, given all that may have happened to its notes since."""

import time
from collections.abc import Mapping
from typing import NamedTuple, TypedDict

from atlaso.forgetting.merges import is_replaced_by
from atlaso.records import RETIRED, Item, Record, digest, replacement, scope_tags, timestamp, writer_of
from atlaso.store.backlog import Tidied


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
