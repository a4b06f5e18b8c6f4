"""Which notes go along with one that is removed or edited, and which hold again.

The brain applies these rules, and a client does the same to its own files, since it may be offline.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from atlaso.forgetting import quotes
from atlaso.records import Fields, writer_of
from atlaso.records.authority import is_vouched_for

Note = TypeVar("Note", bound=Fields)


def successors_of(note: Fields) -> set[str]:
    """Gives the notes that have taken its place, everywhere or on a branch."""
    on_branches = {entry.partition(" ")[2] for entry in note.get("replaced_on", ())}
    return {note["replaced_by"], *on_branches} - {None}


def is_replaced_by(note: Fields, successor: str) -> bool:
    return successor in successors_of(note)


def released(note: Fields, removed: Mapping[str, str | None]) -> dict[str, Any]:
    """Gives the changes by which a note passes to a removed successor's own successor, or holds again.

    `removed` has the `replaced_by` of each removed record, by its id.
    """
    successor, passed = note["replaced_by"], {note["id"]}  # an imported file can hold a loop
    while successor in removed and successor not in passed:
        passed.add(successor)
        successor = removed[successor]
    on_branches = [entry for entry in note.get("replaced_on", ()) if entry.partition(" ")[2] not in removed]
    return {"replaced_by": None if successor in passed else successor, "replaced_on": on_branches}


def originals(notes: Sequence[Note], fetch: Callable[[list[str]], Iterable[Note]]) -> list[Note]:
    """Gives the notes that these were merged from, at any remove. One that the user brought back stands by itself."""
    found = {note["id"]: note for note in notes}
    given, waiting = len(found), [note for note in notes if note.get("merged")]
    while waiting:
        merged = waiting.pop()
        for original in fetch(merged.get("merged", [])):
            was_brought_back = "edited_at" in original and not is_replaced_by(original, merged["id"])
            if original["id"] not in found and not was_brought_back:
                found[original["id"]] = original
                waiting.append(original)
    return list(found.values())[given:]


def made_from(gone: Sequence[Note], candidates: Sequence[Note], edited_to: str | None = None) -> list[Note]:
    """Gives the candidates that were merged from one of these notes, at any remove, and so hold its words."""
    merged_into: dict[str, list[Note]] = {}
    for note in candidates:
        for id_ in note.get("merged", ()):
            merged_into.setdefault(id_, []).append(note)
    found = {note["id"]: note for note in gone}
    given, waiting = len(found), list(found.items())
    while waiting:
        id_, original = waiting.pop()
        for note in merged_into.get(id_, ()):
            if note["id"] not in found and _may_say(note, original, edited_to):
                found[note["id"]] = note
                waiting.append((note["id"], original))
    return list(found.values())[given:]


def rests_only_on(note: Fields, gone: Collection[str], replaced: Iterable[Fields]) -> bool:
    """Says whether it goes with rewound turns' records. Sources that it took over from `replaced` do not count."""
    if note["kind"] != "note" or is_vouched_for(note) or note.get("merged"):
        return False
    sources = note.get("sources", [])
    if not sources:  # episodes are not kept
        return note["id"] in gone and not note.get("confirmations")
    inherited = {source for former in replaced for source in former.get("sources", [])}
    return sources[0] in gone and all(source in gone or source in inherited for source in sources)


def _may_say(merged: Fields, original: Fields, edited_to: str | None) -> bool:
    """A note that the user has reworded or pinned since is theirs, and goes only if it still repeats a sentence."""
    text: str = merged["text"]
    return writer_of(merged) != "user" or quotes.cut(text, quotes.fingerprints(original, edited_to)) != text
