"""Links a note to the later one that gives up its value by name. Hiding a true note is the worse mistake."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, insert, select, update

from atlaso.brain.db import feed
from atlaso.brain.db.schema import memories
from atlaso.brain.retrieval.index import Index
from atlaso.brain.retrieval.search import WordMatches
from atlaso.brain.retrieval.tables import INDEXED_MEMORIES, entries, once_replaced, spaces, unindexed
from atlaso.language import changes
from atlaso.language.repeats import gist
from atlaso.language.stems import stems_of
from atlaso.recall.score import search_terms, without_noise
from atlaso.records import IMPORTED, MANUAL, TRANSCRIPT, authority, details_of, writer_of

NEIGHBOURS = 24  # the best by keyword
TERMS, POSTINGS = 24, 200  # that are looked up to find them, and read of each

Note = dict[str, Any]  # its row, with its details


def link(conn: Connection, index: Index, keys: Sequence[int]) -> None:
    """Marks what the new entries replace, and those of them that a note already here replaces.

    The caller holds the user's lock.
    """
    arrived = [note for note in _notes(conn, entries.c.id.in_(keys)) if not (note["restored"] or note["edited"])]
    statements = {note["pk"]: note for note in arrived if _may_replace(note)}
    for note in arrived:
        if _may_be_replaced(note) and IMPORTED not in note["tags"] and _came_late(conn, note):
            later = (other for other in _neighbours(conn, index, note) if _when(other) > _when(note))
            statements |= {other["pk"]: other for other in later if _may_replace(other)}
    for newer in sorted(statements.values(), key=_when):
        for older in _neighbours(conn, index, newer):
            was_undone = select(once_replaced).where(once_replaced.c.pk == older["pk"])
            if _replaces(newer, older) and not conn.execute(was_undone).first():
                after = older | authority.replacement(older, newer, newer["id"])
                change = {"replaced_by": after["replaced_by"], "details": details_of(after)}
                seq = feed.next_seq(conn, older["user_id"])
                conn.execute(update(memories).where(memories.c.pk == older["pk"]).values(**change, seq=seq))
                conn.execute(insert(once_replaced).values(pk=older["pk"]))


def repeated(conn: Connection, space: int, text: str, kind: str) -> int | None:
    """Gives the `pk` of the record that says the same, unless it has been replaced, if only on a branch."""
    alike = conn.execute(INDEXED_MEMORIES.where(entries.c.space == space, entries.c.gist == gist(text)))
    same = [row for row in alike if row.kind == kind and MANUAL not in row.tags]
    latest = max(same, key=lambda row: (row.stated_at, row.pk), default=None)
    if not latest or latest.replaced_by or latest.details.get("replaced_on"):
        return None
    return int(latest.pk)


def _notes(conn: Connection, where: ColumnElement[bool]) -> list[Note]:
    rows = conn.execute(INDEXED_MEMORIES.where(where).order_by(entries.c.id)).mappings()
    return [{**row, **row["details"]} for row in rows if row["kind"] in ("note", "rule")]


def _neighbours(conn: Connection, index: Index, note: Note) -> list[Note]:
    size = conn.execute(select(spaces.c.size).where(spaces.c.id == note["space"])).scalar_one()
    wanted = search_terms(without_noise(note["text"][: changes.LONGEST]), stems_of, TERMS)
    keys = WordMatches(conn, index, {note["space"]: size}, wanted, POSTINGS).best(NEIGHBOURS)
    return _notes(conn, entries.c.id.in_(keys))


def _came_late(conn: Connection, note: Note) -> bool:
    """Says whether something that was said after it was stored before it."""
    said_later = memories.c.user_id == note["user_id"], memories.c.stated_at > note["stated_at"]
    stored_before = unindexed(entries.c.space) == note["space"], unindexed(entries.c.id) < note["entry"]
    query = select(memories.c.pk).join(entries).where(*said_later, *stored_before)
    return conn.scalar(query.order_by(memories.c.stated_at).limit(1)) is not None


def _replaces(newer: Note, older: Note) -> bool:
    if _when(newer) <= _when(older) or not _may_be_replaced(older) or writer_of(older) == "user":
        return False
    if older["session"] and (older["session"], older["stated_at"]) == (newer["session"], newer["stated_at"]):
        return False  # two notes of one turn complete each other
    if max(older.get("confirmed_at", ""), older.get("kept_at", "")) > newer["stated_at"]:
        return False
    change = changes.change_in(newer["text"])
    is_in_package = newer.get("package") in (None, older.get("package"))
    return is_in_package and change is not None and changes.ends(change, older["text"])


def _may_replace(note: Note) -> bool:
    """Only the user's own words may. An import, an edit or a whole turn may hold someone else's."""
    if note["restored"] or note["edited"] or {"source:agent", TRANSCRIPT, IMPORTED}.intersection(note["tags"]):
        return False
    is_a_models = writer_of(note) in ("session", "agent")  # which names the notes that it replaces by id
    return not is_a_models and changes.change_in(note["text"]) is not None


def _may_be_replaced(note: Note) -> bool:
    is_the_users = MANUAL in note["tags"] and "source:agent" not in note["tags"]
    is_short = len(note["text"]) <= changes.LONGEST
    return note["kind"] == "note" and is_short and not is_the_users and not note["replaced_by"]


def _when(note: Note) -> tuple[str, int]:
    return note["stated_at"], note["pk"]
