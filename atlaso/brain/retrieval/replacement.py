"""Links a note to the later one that gives up its value by name. Hiding a true note is the worse mistake."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, bindparam, insert, select, update

from atlaso.brain.db import feed
from atlaso.brain.db.schema import memories
from atlaso.brain.retrieval.index import Index
from atlaso.brain.retrieval.search.candidates import Candidate, load
from atlaso.brain.retrieval.search.evidence import Evidence, SearchSpace
from atlaso.brain.retrieval.search.parsed_query import prepare
from atlaso.brain.retrieval.search.query import EFFORTS
from atlaso.brain.retrieval.tables import entries, once_replaced, spaces, unindexed
from atlaso.language import changes
from atlaso.language.repeats import gist
from atlaso.records import IMPORTED, MANUAL, TRANSCRIPT, authority, details_of, writer_of

NEIGHBOURS = 24  # records of any kind, by keyword

_EFFORT = EFFORTS["low"]._replace(terms=24, tokens=160)
_SIZE = select(spaces.c.size).where(spaces.c.id == bindparam("space"))
_UNDONE = select(once_replaced.c.pk).where(once_replaced.c.pk == bindparam("pk"))
_SAME = select(entries.c.id).where(entries.c.gist == bindparam("gist"), entries.c.space == bindparam("space"))
_SAID_LATER = (
    select(memories.c.pk)
    .join(entries)
    .where(memories.c.user_id == bindparam("user_id"), memories.c.stated_at > bindparam("at"))
    .where(unindexed(entries.c.space) == bindparam("space"), unindexed(entries.c.id) < bindparam("entry"))
    .order_by(memories.c.stated_at)
    .limit(1)
)


class Judge:
    """Compares notes with their neighbours in one space. The caller holds the user's lock."""

    def __init__(self, conn: Connection, index: Index, user_id: str, space: int) -> None:
        self._conn, self._index, self._user_id, self._space = conn, index, user_id, space

    @cached_property
    def _within(self) -> SearchSpace:
        return SearchSpace(self._user_id, [self._space], self._conn.scalar(_SIZE, {"space": self._space}) or 0)

    def link(self, keys: Sequence[int]) -> None:
        """Marks what the new notes replace, and those of them that a note already here replaces."""
        arrived = [note for note in load(self._conn, keys) if note.kind in ("note", "rule") and not note.as_given]
        statements = {note.entry: note for note in arrived if _may_replace(note)}
        for note in arrived:
            if _may_be_replaced(note) and IMPORTED not in note.tags and self._came_late(note):
                later = (other for other in self._neighbours(note) if other.when() > note.when())
                statements |= {other.entry: other for other in later if _may_replace(other)}
        for newer in sorted(statements.values(), key=Candidate.when):
            for older in self._replaced_by(newer):
                change = update(memories).where(memories.c.pk == older.pk)
                seq = feed.next_seq(self._conn, self._user_id)
                after = self._fields(older)
                after |= authority.replacement(after, self._fields(newer), newer.id)
                self._conn.execute(change.values(replaced_by=after["replaced_by"], details=details_of(after), seq=seq))
                self._conn.execute(insert(once_replaced).values(pk=older.pk))

    def repeated(self, text: str, kind: str) -> Candidate | None:
        """Gives the note that says the same, unless it has been replaced, if only on a branch."""
        keys = self._conn.scalars(_SAME, {"gist": gist(text), "space": self._space}).all()
        same = [note for note in load(self._conn, keys) if note.kind == kind and MANUAL not in note.tags]
        if not same:
            return None
        note = max(same, key=Candidate.when)
        return None if note.replaced_by or self._fields(note).get("replaced_on") else note

    def _replaced_by(self, newer: Candidate) -> Iterator[Candidate]:
        change, new = changes.change_in(newer.text), self._fields(newer)
        if not change or writer_of(new) in ("session", "agent"):  # a model names the notes that it replaces by id
            return
        for older in self._neighbours(newer):
            if not (_may_overrule(newer, older) and changes.ends(change, older.text)):
                continue
            old = self._fields(older)
            was_undone = self._conn.execute(_UNDONE, {"pk": older.pk}).first()
            was_upheld_since = max(old.get("confirmed_at", ""), old.get("kept_at", "")) > newer.stated_at
            is_in_package = new.get("package") in (None, old.get("package"))
            if is_in_package and writer_of(old) != "user" and not was_undone and not was_upheld_since:
                yield older

    def _fields(self, note: Candidate) -> dict[str, Any]:
        row = self._conn.execute(select(memories).where(memories.c.pk == note.pk)).mappings().one()
        return {**row, **row["details"]}

    def _neighbours(self, note: Candidate) -> list[Candidate]:
        parsed = prepare(note.text[: changes.LONGEST], None, _EFFORT)
        evidence = Evidence(self._conn, self._index, None, self._within, parsed)
        evidence.look_up_words(_EFFORT)
        evidence.add_best(NEIGHBOURS, None)
        found = evidence.candidates.values()
        return [other for other in found if other.entry != note.entry and other.kind in ("note", "rule")]

    def _came_late(self, note: Candidate) -> bool:
        place = {"user_id": self._user_id, "space": note.space, "entry": note.entry}
        return self._conn.scalar(_SAID_LATER, {"at": note.stated_at, **place}) is not None


def _may_overrule(newer: Candidate, older: Candidate) -> bool:
    """Two notes of one turn complete each other."""
    if newer.when() <= older.when() or not (_is_said(newer) and _may_be_replaced(older)):
        return False
    same_turn = older.thread is not None and (older.thread, older.stated_at) == (newer.thread, newer.stated_at)
    return not same_turn


def _is_said(note: Candidate) -> bool:
    """By the user: not an agent's report, and not imported, edited or a whole turn, which may hold others' words."""
    is_own = {"source:agent", TRANSCRIPT, IMPORTED}.isdisjoint(note.tags)
    return note.kind in ("note", "rule") and not note.as_given and is_own


def _may_replace(note: Candidate) -> bool:
    return _is_said(note) and changes.change_in(note.text) is not None


def _may_be_replaced(note: Candidate) -> bool:
    is_users = MANUAL in note.tags and "source:agent" not in note.tags
    return note.kind == "note" and not is_users and not note.replaced_by and len(note.text) <= changes.LONGEST
