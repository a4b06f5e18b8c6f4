"""What is offered to a user to make binding, and what they are shown before they accept it."""

from collections.abc import Iterable
from typing import TypedDict

from atlaso.binding import is_binding, rules
from atlaso.records import Fields, digest

CHANGED = "it has changed since it was shown, so nothing was done; look at it again"


class Moment(TypedDict):
    id: str  # of the episode or the observation
    at: str
    text: str


class Proposal(TypedDict):
    blocks: list[str]
    protects: list[str]
    said: list[Moment]  # the user's own words, oldest first
    checked: int  # how many recorded commands and edits it was tried on
    stopped: int
    latest_stopped: list[Moment]


def is_proposal(record: Fields) -> bool:
    """Says whether its user has yet to decide on it. Pinning decides on one that would stop nothing."""
    is_open = record["kind"] == "note" or "would_block" in record or "would_protect" in record
    return "proposed" in record and is_open and "team" not in record and not record["replaced_by"]


def is_accepted(shared: Fields, records: Iterable[Fields]) -> bool:
    """Says whether the user's own rules among the records name all that a team's note would stop."""
    own = [rule for rule in records if is_binding(rule) and rule["project"] in (None, shared["project"])]
    blocks = {command for rule in own for command in rule.get("blocks", ())}
    protects = {glob for rule in own for glob in rule.get("protects", ())}
    offered = rules.proposed(shared)
    return blocks.issuperset(offered.blocks) and protects.issuperset(offered.protects)


def version(record: Fields) -> str:
    """Gives a digest of all that would bind, by which a change since it was shown is noticed."""
    offered = rules.proposed(record)
    return digest(record["text"], record["project"], list(offered.blocks), list(offered.protects))
