"""The tags that atlaso sets and acts on. A user's own must not pass for one of them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from atlaso.records import Scope

MANUAL = "manual"  # stored on purpose, and so never folded into another note
TRANSCRIPT = "transcript"  # a whole turn, kept with `capture = "full"`
FAILED = "failed"  # an observation of a failure
UNFINISHED = "unfinished"  # a summary that leaves work to do
COMMIT = "from:git"  # a note made from a commit
STATEMENT = "source:statement"  # a note that holds what the user said is to hold from now on
SCRIPT = "source:script"  # from a turn that a script began, and not a person
IMPORTED = "from:import"  # a note from a commit, a document or another memory; it replaces nothing

RESERVED = (MANUAL, TRANSCRIPT, FAILED, UNFINISHED, COMMIT, IMPORTED)
RESERVED_PREFIXES = ("scope:", "project:", "polarity:", "source:", "action:")


def scope_tags(scope: "Scope", project: str | None) -> list[str]:
    return ["scope:project", f"project:{project}"] if scope == "project" and project else [f"scope:{scope}"]


def scope_of(tags: list[str]) -> tuple["Scope", str | None]:
    """The inverse of `scope_tags`. Tags that contradict each other mean `project`, so that nothing leaks."""
    project = next((tag.removeprefix("project:") for tag in tags if tag.startswith("project:")), None)
    return ("project", project or None) if "scope:project" in tags else ("personal", None)


def is_reserved(tag: str) -> bool:
    tag = "".join(tag.lower().split())
    return tag in RESERVED or tag.startswith(RESERVED_PREFIXES)
