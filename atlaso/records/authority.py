"""Which writer may replace or retire which note. The brain enforces it, and a client can tell beforehand."""

from typing import Any

from atlaso.records import WRITERS, Fields, writer_of


def outranks(one: Fields, other: Fields) -> bool:
    return WRITERS.index(writer_of(one)) < WRITERS.index(writer_of(other))


def is_vouched_for(note: Fields) -> bool:
    """Tells whether the user wrote the note, edited it or kept it in a review."""
    return writer_of(note) == "user" or bool(note.get("kept_at") or note.get("edited_at"))


def looked_at(note: Fields) -> str:
    """Gives the time at which the user last kept or edited the note, or an empty text."""
    return max(str(note.get(name, "")) for name in ("kept_at", "edited_at"))


def protection(old: Fields, new: Fields) -> str | None:
    """Says why `new` may not take the place of `old`, or gives None if it may."""
    writer = writer_of(new)
    if old["kind"] not in ("note", "rule"):
        return "it is not a note"
    if (old["bank"] or None) != (new["bank"] or None):
        return "it is in another bank"
    if writer == "user":
        return None
    if old["kind"] == "rule":
        return "it is a rule, which only the user can change"
    if new["scope"] == "project" and old["project"] != new["project"]:
        return "it is in another project" if old["project"] else "it is personal, and holds in other projects too"
    if new.get("package") and old.get("package") not in (None, new["package"]):
        return "it is about another package"
    if "source:user" in new["tags"]:
        return None
    if is_vouched_for(old):
        did = "wrote" if writer_of(old) == "user" else "kept"
        return f"the user {did} it, so only the user's own words can replace it"
    # An agent in a chat names the note on purpose, and before the user's eyes.
    if "source:user" in old["tags"] and writer != "agent" and not outranks(new, old):
        return "it holds the user's words"
    return None


def replacement(old: Fields, new: Fields, successor: str) -> dict[str, Any]:
    """Gives the change to `old`. A note from an unmerged branch replaces it there alone, until the merge."""
    if not new.get("branch") or new["branch"] == old.get("branch") or old["scope"] == "personal":
        return {"replaced_by": successor}
    entries = [entry for entry in old.get("replaced_on", []) if entry.partition(" ")[0] != new["branch"]]
    return {"replaced_on": [*entries[-9:], f"{new['branch']} {successor}"]}
