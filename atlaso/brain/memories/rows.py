"""From rows to records, and the conditions that decide which rows a caller sees."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, select

from atlaso.brain.db.access import Reader, visible
from atlaso.brain.db.schema import memories
from atlaso.errors import NotFound
from atlaso.records import ALL_BANKS, ID_LENGTH, Record, is_id_prefix, only_match, record_from
from atlaso.records.visibility import View
from atlaso.scrubbing.scrubber import scrub_stored

Row = Mapping[Any, Any]
Condition = ColumnElement[bool]

NEWEST_FIRST = (memories.c.stated_at.desc(), memories.c.pk.desc())
OLDEST_FIRST = (memories.c.stated_at, memories.c.pk)

_BY_PKS = select(memories).where(memories.c.pk.in_(bindparam("pks", expanding=True)))


def to_record(row: Row) -> Record:
    return scrubbed(record_from(row, row["details"]))


def scrubbed(record: Record) -> Record:
    """Its text may have been stored before the scrubber knew that kind of secret."""
    return {**record, "text": scrub_stored(record["text"])}


def records(conn: Connection, query: Select[Any]) -> list[Record]:
    return [to_record(row) for row in conn.execute(query).mappings().all()]


def owned(user_id: str, bank: str) -> list[Condition]:
    return visible(Reader(user_id), View(bank, all_projects=True))


def by_ids(conn: Connection, user_id: str, ids: Iterable[str]) -> dict[str, Row]:
    query = select(memories).where(memories.c.user_id == user_id, memories.c.id.in_(list(ids)))
    return {row["id"]: row for row in conn.execute(query).mappings()}


def by_pks(conn: Connection, user_id: str, pks: Sequence[int], teams: Sequence[str] = ()) -> dict[int, Row]:
    found = conn.execute(_BY_PKS, {"pks": list(pks)}).mappings() if pks else ()
    return {row["pk"]: row for row in found if row["user_id"] in (user_id, *teams)}


def starting_with(conn: Connection, user_id: str, prefix: str, bank: str = ALL_BANKS) -> Sequence[Row]:
    """The first few records whose id begins so."""
    if not is_id_prefix(prefix):
        return []
    span = memories.c.id.between(prefix, prefix.ljust(ID_LENGTH, "z"))
    return conn.execute(select(memories).where(*owned(user_id, bank), span).limit(5)).mappings().all()


def full_ids(
    conn: Connection, user_id: str, given: Iterable[str], bank: str = ALL_BANKS, teams: Sequence[str] = ()
) -> list[str]:
    """Each prefix becomes the one id that it begins. Any other stays as it is."""
    return [
        id_
        if len(id_) >= ID_LENGTH
        else only_match(
            id_, (row["id"] for owner in (user_id, *teams) for row in starting_with(conn, owner, id_, bank))
        )
        for id_ in given
    ]


def one(conn: Connection, user_id: str, record_id: str, bank: str = ALL_BANKS) -> Row:
    wanted = record_id.strip().lower()
    if not (found := starting_with(conn, user_id, wanted, bank)):
        raise no_such_memory()
    only_match(wanted, (row["id"] for row in found))
    return found[0]


def no_such_memory() -> NotFound:
    return NotFound("there is no memory with that id; it may have been forgotten")
