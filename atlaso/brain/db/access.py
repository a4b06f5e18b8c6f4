"""Who may see what, as SQL: whose memories a reader reaches, and which of them `View` shows."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, or_

from atlaso.brain.db.schema import DEFAULT_BANK, memories
from atlaso.domain.visibility import View

Condition = ColumnElement[bool]


class Reader(NamedTuple):
    user_id: str
    teams: tuple[str, ...] = ()  # a team owns its notes as a user does

    @property
    def owners(self) -> tuple[str, ...]:
        return (self.user_id, *self.teams)


def visible(reader: Reader, view: View, table: Table = memories) -> list[Condition]:
    """For `memories`, or for the index's spaces, which have the same columns of owner and place."""
    shown = (or_(*(table.c[field] == (value or DEFAULT_BANK) for field, value in choice)) for choice in view.choices())
    return [or_(*(table.c.user_id == owner for owner in reader.owners)), *shown]
