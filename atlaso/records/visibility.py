"""Where a memory lies, and which ones a request is shown. The brain and the local copy both follow this."""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypedDict

from atlaso.records import ALL_BANKS, Record

Choice = tuple[tuple[str, str | None], ...]  # fields and values, of which a record must match one


class View(NamedTuple):
    """Personal memories and one project's, in one bank. None is the default bank, and `ALL_BANKS` every one."""

    bank: str | None
    project: str | None = None
    all_projects: bool = False

    def choices(self) -> list[Choice]:
        """Gives the rule as data, so that Python and each store's SQL read the same one. All choices must hold."""
        choices: list[Choice] = []
        if self.bank != ALL_BANKS:  # a team's notes lie in every bank
            choices.append((("bank", self.bank or None), ("bank", ALL_BANKS)))
        if not self.all_projects:
            personal = ("scope", "personal")
            choices.append((personal, ("project", self.project)) if self.project else (personal,))
        return choices

    def shows(self, record: Record) -> bool:
        return all(any(record.get(field) == value for field, value in choice) for choice in self.choices())


def _words(text: str) -> Hashable:
    return tuple(re.findall(r"[^\s.,;!]+(?:[.,]\w+)*", text.casefold()))


def said_once(records: Sequence[Record], key: Callable[[str], Hashable] = _words) -> list[Record]:
    """Drops the teams' notes that only repeat another. A rule stays before a note, then one's own, then the first."""
    if not any("team" in record for record in records):
        return list(records)
    said, repeated = set(), set()
    for record in sorted(records, key=lambda record: (record["kind"] != "rule", "team" in record)):
        if record["kind"] in ("note", "rule") and not record["replaced_by"]:
            fact = key(record["text"])
            if fact in said and "team" in record:
                repeated.add(record["id"])
            said.add(fact)
    return [record for record in records if record["id"] not in repeated]


class Move(TypedDict):
    """One project's memories moved into another."""

    source: str
    target: str
    at: str
    lasting: bool  # asked for by the user, so the old key means the new one for good


def moved_bank(bank: str, source: str, target: str) -> str:
    """A bank's name may be made from the project's key."""
    return re.sub(rf"(?<![^\W_]){re.escape(source)}(?![^\W_])", lambda _: target, bank)
