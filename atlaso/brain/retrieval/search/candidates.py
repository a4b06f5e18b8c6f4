"""An entry of the index, read with what scoring needs of its memory."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, select

from atlaso.brain.db.prepared import Among, Prepared
from atlaso.brain.db.schema import memories, split_lines
from atlaso.brain.retrieval.index.tables import entries

KEPT_CHARS = 2_000_000  # some 8 MB
_CHARS_A_RECORD = 300  # what its other fields weigh

_BY_ENTRY = Prepared(
    select(
        *entries.c["id", "space", "gist", "thread", "place", "pk"],
        *memories.c["id", "kind", "stated_at", "replaced_by"],
        memories.c.restored | memories.c.edited,
        *memories.c["tags", "text"],
        entries.c.terms,
    )
    .join_from(entries, memories)
    .where(Among(entries.c.id, "keys"))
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
    tag_lines: str
    text: str
    terms: list[str]

    @property
    def tags(self) -> list[str]:
        return split_lines(self.tag_lines)

    def when(self) -> tuple[str, int]:
        return self.stated_at, self.pk


def load(conn: Connection, keys: Collection[int]) -> list[Candidate]:
    """Those of the entries that still exist, oldest first."""
    rows = sorted(_BY_ENTRY.rows(conn, keys=list(keys))) if keys else []
    return [Candidate(*row[:-1], row[-1].split()) for row in rows]  # type: ignore[call-arg]


class RecentCandidates:
    """Keeps what it loads, since the prompts of one chat meet the same records again and again.

    A changed text gets a new entry, so what is kept scores as it should. But the memory may have been replaced or
    removed since, so only a caller that reads it afresh may use this.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._kept: dict[int, Candidate] = {}
        self._words: dict[str, str] = {}  # so that each term is held once
        self._chars = 0

    def load(self, conn: Connection, keys: Collection[int]) -> list[Candidate]:
        if self._chars > KEPT_CHARS:
            self.clear()
        kept = self._kept
        for found in load(conn, [key for key in keys if key not in kept]):
            found.terms = list(map(self._words.setdefault, found.terms, found.terms))
            kept[found.entry] = found
            self._chars += _CHARS_A_RECORD + len(found.text)
        return [kept[key] for key in sorted(keys) if key in kept]
