"""Which of the memories within a reader's reach a request is shown. The brain and the local copy both follow this."""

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
        """The rule, as data, so that Python and each store's SQL read the same one. All of its choices must hold."""
        bank: Choice = (("bank", self.bank or None), ("bank", ALL_BANKS))  # a team's notes lie in every bank
        place: Choice = (("scope", "personal"), *([("project", self.project)] if self.project else []))
        return [*([] if self.bank == ALL_BANKS else [bank]), *([] if self.all_projects else [place])]

    def shows(self, record: Record) -> bool:
        return all(any(record.get(field) == value for field, value in choice) for choice in self.choices())


def _words(text: str) -> Hashable:
    return tuple(re.findall(r"[^\s.,;!]+(?:[.,]\w+)*", text.casefold()))


def said_once(records: Sequence[Record], key: Callable[[str], Hashable] = _words) -> list[Record]:
    """Without the teams' notes that only repeat another. A rule stays before a note, then one's own, then the first."""
    if not any("team" in record for record in records):
        return list(records)
    said, repeated = set(), set()
    for record in sorted(records, key=lambda record: (record["kind"] != "rule", "team" in record)):
        if record["kind"] in ("note", "rule") and not record["replaced_by"]:
            if (fact := key(record["text"])) in said and "team" in record:
                repeated.add(record["id"])
            said.add(fact)
    return [record for record in records if record["id"] not in repeated]


class Move(TypedDict):
    source: str
    target: str
    at: str
    lasting: bool  # asked for by the user, so the old key means the new one for good


def moved_bank(bank: str, source: str, target: str) -> str:
    """A bank's name may be made from the project's key."""
    return re.sub(rf"(?<![^\W_]){re.escape(source)}(?![^\W_])", lambda _: target, bank)
