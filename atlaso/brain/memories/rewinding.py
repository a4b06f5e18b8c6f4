"""Withdrawing turns that the user took back. It runs in a transaction that already holds the user's feed lock.

Unlike a forget, this cuts no quote: the user often sends nearly the same words in their place. The records are
removed as expired, so that no device cuts quotes either.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, Text, delete, or_, select, type_coerce

from atlaso.brain.db.schema import memories
from atlaso.brain.memories import changing, forgetting, rows
from atlaso.brain.memories.quoting import WithdrawnRow
from atlaso.brain.memories.rows import Row
from atlaso.brain.retrieval import Retrieval
from atlaso.brain.retrieval.tables import once_replaced
from atlaso.forgetting.mentions import is_history
from atlaso.forgetting.merges import rests_only_on
from atlaso.records import details_of

_AT_ONCE = 100  # SQLite limits the depth of a condition


def withdraw(conn: Connection, retrieval: Retrieval, user_id: str, ids: Collection[str], now: str) -> list[str]:
    """`ids` names the turns' episodes and statements. Gives the ids of all that went."""
    named = rows.by_ids(conn, user_id, ids)
    history = [row for row in named.values() if is_history(row)]
    touched = {id_: row for id_, row in named.items() if not is_history(row)} | _mentioning(conn, user_id, ids)
    successors = select(memories).where(memories.c.user_id == user_id, memories.c.replaced_by.in_(touched))
    formers = {row["id"]: row for row in conn.execute(successors).mappings()} | _mentioning(conn, user_id, touched)
    notes = []
    for note in touched.values():
        replaced = [_flat(former) for former in formers.values() if note["id"] in _successors(former)]
        if rests_only_on(_flat(note), ids, replaced):
            notes.append(note)
    doomed = {row["id"]: row for row in (*history, *notes, *forgetting.merged_from(conn, user_id, notes))}
    forgetting.remove(conn, retrieval, user_id, list(doomed.values()), expired=True)
    # Each is written even if nothing changes, because the device may have changed its copy on less knowledge.
    for note in rows.by_ids(conn, user_id, touched).values():
        sources = [source for source in note["details"].get("sources", []) if source not in ids]
        changing.rewrite(conn, retrieval, note, {"details": details_of(note["details"] | {"sources": sources})})
    for id_, former in formers.items():
        if id_ not in doomed and not {*doomed, *touched}.isdisjoint(_successors(former)):
            _bring_back(conn, retrieval, rows.by_ids(conn, user_id, [id_])[id_], doomed)
    emptied = forgetting.withdraw(
        conn, retrieval, user_id, [WithdrawnRow(r) for r in history if r["kind"] == "episode"], now
    )
    return [*doomed, *(row["id"] for row in emptied)]


def _bring_back(conn: Connection, retrieval: Retrieval, note: Row, gone: Collection[str]) -> None:
    """One that holds again is indexed anew, since what the user said instead may replace it too."""
    branches = [entry for entry in note["details"].get("replaced_on", []) if entry.partition(" ")[2] not in gone]
    note = changing.rewrite(conn, retrieval, note, {"details": details_of(note["details"] | {"replaced_on": branches})})
    if not note["replaced_by"] and not branches:
        conn.execute(delete(once_replaced).where(once_replaced.c.pk == note["pk"]))
        retrieval.removed(conn, note["user_id"], [note["pk"]])
        retrieval.added(conn, [note])


def _mentioning(conn: Connection, user_id: str, ids: Collection[str]) -> dict[str, Row]:
    """Gives the notes that name one of these records in their details."""
    found: dict[str, Row] = {}
    wanted, details = list(ids), type_coerce(memories.c.details, Text)
    for first in range(0, len(wanted), _AT_ONCE):
        names_one = or_(*(details.contains(id_, autoescape=True) for id_ in wanted[first : first + _AT_ONCE]))
        query = select(memories).where(memories.c.user_id == user_id, memories.c.kind.in_(("note", "rule")), names_one)
        found |= {row["id"]: row for row in conn.execute(query).mappings()}
    return found


def _successors(note: Row) -> Sequence[str | None]:
    return [note["replaced_by"], *(entry.partition(" ")[2] for entry in note["details"].get("replaced_on", []))]


def _flat(row: Row) -> Row:
    return {**row, **row["details"]}
