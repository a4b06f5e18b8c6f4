"""Reading and writing the table of memories. A row here has its columns and its details side by side."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Select, Text, insert, or_, select, type_coerce, update

from atlaso.brain.db import feed
from atlaso.brain.db.access import Condition, Reader, visible
from atlaso.brain.db.schema import instance, memories
from atlaso.brain.retrieval import Retrieval
from atlaso.errors import NotFound
from atlaso.records import (
    ALL_BANKS,
    DETAILS,
    ID_LENGTH,
    Record,
    details_of,
    is_id_prefix,
    only_match,
    record_from,
    timestamp,
)
from atlaso.records.visibility import View
from atlaso.scrubbing.scrubber import scrub_stored

Row = dict[str, Any]

m = memories.c

NEWEST_FIRST = (m.stated_at.desc(), m.pk.desc())
OLDEST_FIRST = (m.stated_at, m.pk)
IS_NOTE_OR_RULE = m.kind.in_(("note", "rule"))
DETAILS_JSON = type_coerce(m.details, Text)
INDEXED = ("text", "kind", "scope", "project", "bank", "tags", "stated_at")
_INDEXED_DETAILS = ("subject", "triggers", "branch", "package")  # where a statement holds decides what it replaces


def owned(user_id: str, *where: Condition, bank: str = ALL_BANKS) -> Select[Any]:
    return select(memories).where(*visible(Reader(user_id), View(bank, all_projects=True)), *where)


def has_detail(*words: str) -> Condition:
    """Matches the records whose details have one of these as a name or as a value."""
    return or_(*(DETAILS_JSON.contains(f'"{word}"') for word in words))


def fetch(conn: Connection, query: Select[Any]) -> list[Row]:
    found = [dict(row) for row in conn.execute(query).mappings()]
    for row in found:
        row |= row.pop("details")
    return found


def records(conn: Connection, query: Select[Any]) -> list[Record]:
    return [to_record(row) for row in fetch(conn, query)]


def to_record(row: Row) -> Record:
    return scrubbed(record_from(row, details_of(row)))


def scrubbed(record: Record) -> Record:
    """Its text may have been stored before the scrubber knew that kind of secret."""
    return {**record, "text": scrub_stored(record["text"])}


def to_columns(row: Row) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name in m} | {"details": details_of(row)}


def changed(row: Row, changes: Row) -> Row:
    """Gives the row with these changes. An empty value removes a detail."""
    return {name: value for name, value in (row | changes).items() if value or name not in DETAILS}


def pick(row: Row, *names: str) -> Row:
    """Gives the changes that copy these fields from the row, and remove those that it lacks."""
    return {name: row.get(name) for name in names}


def no_such_memory() -> NotFound:
    return NotFound("there is no memory with that id; it may have been forgotten")


class Rows:
    """The rows of one user, or of one team."""

    def __init__(self, conn: Connection, user_id: str) -> None:
        self.conn, self.user_id = conn, user_id

    def find(self, *where: Condition) -> list[Row]:
        return fetch(self.conn, owned(self.user_id, *where))

    def by_ids(self, ids: Iterable[str]) -> dict[str, Row]:
        return {row["id"]: row for row in self.find(m.id.in_(list(ids)))}

    def by_pks(self, pks: Sequence[int]) -> list[Row]:
        found = fetch(self.conn, select(memories).where(m.pk.in_(pks))) if pks else []
        return [row for row in found if row["user_id"] == self.user_id]

    def starting_with(self, prefix: str, bank: str = ALL_BANKS) -> list[Row]:
        """Gives the first few rows whose id begins so."""
        if not is_id_prefix(prefix):
            return []
        span = m.id.between(prefix, prefix.ljust(ID_LENGTH, "z"))
        return fetch(self.conn, owned(self.user_id, span, bank=bank).limit(5))

    def one(self, record_id: str, bank: str = ALL_BANKS) -> Row:
        wanted = record_id.strip().lower()
        found = self.starting_with(wanted, bank)
        if not found:
            raise no_such_memory()
        only_match(wanted, (row["id"] for row in found))
        return found[0]

    def full_ids(self, given: Iterable[str], bank: str = ALL_BANKS, teams: Sequence[str] = ()) -> list[str]:
        """Turns each prefix into the one id that it begins, and drops repeats. An unknown id stays as it is."""
        owners = [Rows(self.conn, owner) for owner in (self.user_id, *teams)]
        ids = []
        for id_ in given:
            if len(id_) < ID_LENGTH:
                id_ = only_match(id_, (row["id"] for owner in owners for row in owner.starting_with(id_, bank)))
            ids.append(id_)
        return list(dict.fromkeys(ids))


class Transaction(Rows):
    """Writes one owner's rows under that owner's lock, and keeps the index and the feed in step with them."""

    def __init__(self, conn: Connection, retrieval: Retrieval, user_id: str) -> None:
        super().__init__(conn, user_id)
        feed.lock(conn, user_id)
        self.retrieval, self.now = retrieval, timestamp(time.time())

    def insert(self, new: Sequence[Row]) -> None:
        """Sets each row's `seq` and `pk`."""
        for seq, row in enumerate(new, feed.next_seq(self.conn, self.user_id, len(new))):
            row["seq"] = seq
        added = self.conn.execute(insert(memories).returning(m.id, m.pk), [to_columns(row) for row in new])
        pks = {row.id: row.pk for row in added}
        for row in new:
            row["pk"] = pks[row["id"]]
        self.retrieval.added(self.conn, [to_columns(row) for row in new])
        feed.added_ids(self.conn).update(pks)

    def rewrite(self, row: Row, changes: Row, *, reindex: bool = False) -> Row:
        """Gives the row as it is afterwards. It enters the feed again even if nothing has changed."""
        changes = {**changes, "seq": feed.next_seq(self.conn, self.user_id)}
        after = changed(row, changes)
        columns = to_columns(after)
        written = pick(columns, *("details" if name in DETAILS else name for name in changes))
        reindex |= any(row.get(name) != after.get(name) for name in (*INDEXED, *_INDEXED_DETAILS))
        if reindex:
            self.retrieval.removed(self.conn, [row["pk"]])
        self.conn.execute(update(memories).where(m.pk == row["pk"]).values(written))
        if reindex:
            self.retrieval.added(self.conn, [columns])
        return after

    def update(self, row: Row, changes: Row) -> Row:
        """Rewrites the row only if that changes it."""
        return row if changed(row, changes) == row else self.rewrite(row, changes)

    def schedule_vacuum(self) -> None:
        """Notes that text has been removed. A crash can then put the vacuum off, but cannot cancel it."""
        if self.conn.dialect.name == "sqlite":
            self.conn.execute(update(instance).values(purges_owed=instance.c.purges_owed + 1))
