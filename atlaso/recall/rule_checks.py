"""What a text must be to become a rule: short enough for a briefing, and no rule yet."""

from collections.abc import Iterable

from atlaso.errors import BadInput
from atlaso.recall.eligibility import has_ended
from atlaso.records import Record, replacement

MAX_RULE_BYTES = 4_000  # a briefing of the default size holds this, and a few notes besides


def is_too_long(text: str) -> bool:
    return len(text.encode()) > MAX_RULE_BYTES


def require_short(text: str) -> None:
    if is_too_long(text):
        raise BadInput(
            f"a rule holds at most {MAX_RULE_BYTES:,} bytes, so that a briefing has room for it, and this text has "
            f"{len(text.encode()):,}; shorten it, or keep it as a note"
        )


def wording(text: str) -> tuple[str, ...]:
    """Gives what two rules have in common if they differ only in case, spacing or punctuation."""
    return tuple(word.rstrip(".,;!") for word in text.casefold().split())


def twin_of(text: str, project: str | None, rules: Iterable[Record]) -> Record | None:
    """Finds the rule in force that has these words in that project, or among the personal ones."""
    words = wording(text)
    in_force = (rule for rule in rules if rule["kind"] == "rule" and not (rule["replaced_by"] or has_ended(rule)))
    return next((rule for rule in in_force if rule["project"] == project and wording(rule["text"]) == words), None)


def require_givable(before: Record, after: Record, rules: Iterable[Record]) -> None:
    """Refuses a change that makes a rule which no chat would be given, or a second one with the same words.

    A stored rule that is too long or has a twin can still be bound, lifted, unpinned and forgotten.
    """
    if after["kind"] != "rule":
        return
    is_new = before["kind"] != "rule"
    if is_new and (after["replaced_by"] or has_ended(after)):
        raise BadInput(f"this note is {replacement(after) or 'past its end date'}, so no chat would be given it")
    if is_new or after["text"] != before["text"]:
        require_short(after["text"])
    if is_new or any(before.get(name) != after.get(name) for name in ("text", "project", "replaced_by")):
        twin = twin_of(after["text"], after["project"], (rule for rule in rules if rule["id"] != after["id"]))
        if twin:
            raise BadInput(f"the rule {twin['id']} says that already; change that one, or forget one of the two")
