"""An entry of the index, read with what scoring needs of its memory."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from atlaso.brain.db.schema import memories
from atlaso.brain.retrieval.tables import entries

_BY_ENTRY = (
    select(
        *entries.c["id", "space", "gist", "thread", "place", "pk"],
        *memories.c["id", "kind", "stated_at", "replaced_by"],
        memories.c.restored | memories.c.edited,
        *memories.c["tags", "text"],
        entries.c.terms,
    )
    .join_from(entries, memories)
    .where(entries.c.id.in_(bindparam("keys")))
)


@dataclass(slots=True, eq=False)
class Candidate:
    entry: int
    space: int
    gist: int
    thread: int | None
    place: int
    pk: int
    id: str
    kind: str
    stated_at: str
    replaced_by: str | None
    as_given: bool  # restored from an export, or edited by its user
    tags: list[str]
    text: str
    terms: list[str]

    def when(self) -> tuple[str, int]:
        return self.stated_at, self.pk


def load(conn: Connection, keys: Collection[int]) -> list[Candidate]:
    """Those of the entries that still exist, oldest first."""
    rows = sorted(conn.execute(_BY_ENTRY, {"keys": list(keys)})) if keys else []
    return [Candidate(*row[:-1], row[-1].split()) for row in rows]  # type: ignore[call-arg]
