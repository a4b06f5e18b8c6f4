"""Which notes go together when a merged note, or a note that it was made from, is forgotten or edited.

The brain applies these rules, and a client does the same to its own files, since it may be offline.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from atlaso.forgetting import quotes
from atlaso.records import writer_of
from atlaso.records.authority import Fields, is_vouched_for

Note = TypeVar("Note", bound=Mapping[str, Any])  # a record, or a row with its details


def is_replaced_by(note: Mapping[str, Any], successor: str) -> bool:
    """Says whether that note has taken its place, everywhere or on a branch."""
    on_branches = [entry.partition(" ")[2] for entry in note.get("replaced_on", ())]
    return successor in (note["replaced_by"], *on_branches)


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
    found: dict[str, Note] = {}
    gone_ids = {note["id"] for note in gone}
    waiting = [(note["id"], note) for note in gone]
    merged_into: dict[str, list[Note]] = {}
    for note in candidates:
        for id_ in note.get("merged", ()):
            merged_into.setdefault(id_, []).append(note)
    while waiting:
        id_, original = waiting.pop()
        for note in merged_into.get(id_, ()):
            is_new = note["id"] not in found and note["id"] not in gone_ids
            if is_new and _may_say(note, original, edited_to):
                found[note["id"]] = note
                waiting.append((note["id"], original))
    return list(found.values())


def _may_say(merged: Mapping[str, Any], original: Mapping[str, Any], edited_to: str | None) -> bool:
    """A note that the user has reworded or pinned since is theirs, and goes only if it still repeats a sentence."""
    if writer_of(merged) != "user":
        return True
    return bool(quotes.cut(merged["text"], quotes.fingerprints(original, edited_to)) != merged["text"])


def rests_only_on(note: Fields, gone: Collection[str], replaced: Iterable[Fields]) -> bool:
    """`gone` has the ids of what the turns left. Sources that a note took over from `replaced` do not count."""
    if note["kind"] != "note" or is_vouched_for(note) or note.get("merged"):
        return False
    sources = note.get("sources", [])
    if not sources:  # episodes are not kept
        return note["id"] in gone and not note.get("confirmations")
    inherited = {source for former in replaced for source in former.get("sources", [])}
    return sources[0] in gone and all(source in gone or source in inherited for source in sources)
