"""What makes a rule binding, and what changes when its user binds it, lifts it or accepts a proposal."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from atlaso.binding import is_binding, matching
from atlaso.errors import BadInput
from atlaso.records import MAX_DETAIL_ENTRIES, Fields, timestamp

FIELDS = ("blocks", "protects", "lifted_until")
PROPOSAL_FIELDS = ("proposed", "would_block", "would_protect")
ON_EVERY_BRANCH = dict.fromkeys(("branch", "abandoned_at", "replaced_on"))  # the changes to a note that becomes a rule
LONGEST_LIFT_SECONDS = 30 * 86_400
ONLY_THE_USER = "only the user can make, change or lift a binding rule, in a terminal of their own or in the viewer"


class Binding(NamedTuple):
    blocks: Sequence[str] = ()
    protects: Sequence[str] = ()
    lifted_until: str = ""

    @classmethod
    def of(cls, rule: Fields) -> "Binding":
        return cls(rule.get("blocks", ()), rule.get("protects", ()), rule.get("lifted_until", ""))

    def adding(self, commands: Sequence[str], globs: Sequence[str]) -> "Binding":
        """Checks what the user typed, and ends any lift."""
        blocks = dict.fromkeys([*self.blocks, *map(matching.checked_command, commands)])
        protects = dict.fromkeys([*self.protects, *map(matching.checked_glob, globs)])
        if max(len(blocks), len(protects)) > MAX_DETAIL_ENTRIES:
            raise BadInput(f"a rule may name at most {MAX_DETAIL_ENTRIES} commands and as many paths")
        return Binding(list(blocks), list(protects))


def is_lifted(rule: Fields) -> bool:
    return str(rule.get("lifted_until", "")) > timestamp(time.time())


def proposed(record: Fields) -> Binding:
    """Gives what would bind if the user accepted this note, imported rule or team's rule."""
    is_shared = bool(record.get("team"))
    binding = Binding() if is_shared else Binding.of(record)
    # An import or a teammate may name what is no command or path. That is neither shown nor bound.
    for command in record.get("blocks" if is_shared else "would_block", ()):
        with suppress(BadInput):
            binding = binding.adding([command], [])
    for glob in record.get("protects" if is_shared else "would_protect", ()):
        with suppress(BadInput):
            binding = binding.adding([], [glob])
    return binding


def changes_by_binding(binding: Binding) -> dict[str, Any]:
    """Gives the fields of a note or a rule that its user has bound so. An empty value removes one."""
    own = {"blocks": list(binding.blocks), "protects": list(binding.protects), "lifted_until": binding.lifted_until}
    return {"kind": "rule", "writer": "user", **dict.fromkeys(PROPOSAL_FIELDS), **ON_EVERY_BRANCH, **own}


def as_a_proposal(fields: Fields) -> dict[str, Any]:
    """Gives an imported record, with whatever would bind turned into a proposal."""
    kept = {name: value for name, value in fields.items() if name not in FIELDS}
    if fields.get("blocks") or fields.get("protects"):
        kept |= {"would_block": fields.get("blocks", []), "would_protect": fields.get("protects", [])}
        kept["proposed"] = "imported"
    return kept


def described(record: Fields) -> str:
    """Says in a few words what a rule stops, or would stop."""
    binding = Binding.of(record)
    if "proposed" in record:
        binding = Binding(record.get("would_block", ()), record.get("would_protect", ()))
    named = [*(f"`{command}`" for command in binding.blocks), *(f"edits of {glob}" for glob in binding.protects)]
    if not named or record["replaced_by"]:
        return ""
    if not is_binding(record) or "proposed" in record:
        return f"would stop {', '.join(named)}, if you accept it"
    lift = f", but is lifted until {binding.lifted_until[:16].replace('T', ' ')} UTC" if is_lifted(record) else ""
    return f"stops {', '.join(named)}{lift}"
