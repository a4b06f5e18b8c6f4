"""Which of the memories within a reader's reach a request is shown. The brain and the local copy both follow this."""

from typing import NamedTuple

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
