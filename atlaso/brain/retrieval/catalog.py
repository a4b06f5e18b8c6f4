"""Keeps an entry in the keyword index for each memory, inside the transaction that writes the memory."""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, exists, func, insert, select, update

from atlaso.brain.db import feed
from atlaso.brain.db.database import Database
from atlaso.brain.db.schema import memories
from atlaso.brain.retrieval.index import Index, IndexedTerms
from atlaso.brain.retrieval.tables import UNEMBEDDED, entries, once_replaced, spaces, state
from atlaso.forgetting import quotes
from atlaso.language import stems
from atlaso.language.repeats import gist, number
from atlaso.recall.score import layer_of
from atlaso.records import episodes

Row = Mapping[Any, Any]  # the columns of `memories`
CHUNK = 500


class Place(NamedTuple):
    """What the records of one space have in common."""

    user_id: str
    bank: str
    scope: str
    project: str
    layer: str

    @classmethod
    def of(cls, row: Row) -> "Place":
        return cls(row["user_id"], row["bank"] or "", row["scope"], row["project"] or "", layer_of(row))


def find_space(conn: Connection, place: Place) -> int | None:
    space: int | None = conn.scalar(select(spaces.c.id).filter_by(**place._asdict()))
    return space


def add(conn: Connection, index: Index, rows: Sequence[Row]) -> list[int]:
    """Gives the new entries. The caller holds the user's lock."""
    by_place = defaultdict(list)
    for row in rows:
        by_place[Place.of(row)].append(row)
    added: list[int] = []
    for place, members in by_place.items():
        space = find_space(conn, place)
        if space is None:
            space = conn.execute(insert(spaces).values(**place._asdict(), size=0).returning(spaces.c.id)).scalar_one()
        _resize(conn, space, len(members))
        made = conn.execute(insert(entries).returning(entries.c.id, entries.c.terms), _entries(conn, space, members))
        documents = [IndexedTerms(entry, space, terms.split()) for entry, terms in sorted(made)]
        index.add_terms(conn, documents)
        added += [document.entry for document in documents]
    # A link that came with an import can be undone like one of ours, and must then stay undone.
    linked = [row["pk"] for row in rows if row["replaced_by"]]
    if linked:
        unlisted = ~exists().where(once_replaced.c.pk == memories.c.pk)
        fresh = select(memories.c.pk).where(memories.c.pk.in_(linked), unlisted)
        conn.execute(insert(once_replaced).from_select(["pk"], fresh))
    return added


def remove(conn: Connection, index: Index, pks: Sequence[int]) -> None:
    for chunk in _chunks(pks):
        gone = delete(entries).where(entries.c.pk.in_(chunk))
        rows = sorted(conn.execute(gone.returning(entries.c.id, entries.c.space, entries.c.terms)))
        if not rows:
            continue
        index.remove_terms(conn, [IndexedTerms(entry, space, terms.split()) for entry, space, terms in rows])
        sizes = Counter(row.space for row in rows)
        for space, size in sizes.items():
            _resize(conn, space, -size)
        conn.execute(delete(spaces).where(spaces.c.id.in_(list(sizes)), spaces.c.size <= 0))  # it names a project


def sharing_words(conn: Connection, index: Index, note: Row) -> list[int]:
    """Gives the `pk` of each record, wherever the note is shown, that has a few stems of one of its sentences."""
    shown_in = select(spaces.c.id).where(spaces.c.user_id == note["user_id"], spaces.c.bank == note["bank"])
    if note["project"]:
        shown_in = shown_in.where(spaces.c.project.in_((note["project"], "")))
    within = conn.scalars(shown_in).all()
    if not within:
        return []
    sentences = [set(stems.stems(sentence)) for sentence in quotes.sentences(note["text"])]
    terms = list(set().union(*sentences))
    holders = dict(zip(terms, index.postings(conn, within, terms, sys.maxsize), strict=True))
    found: set[int] = set()
    for wanted in sentences:
        enough = min(len(wanted), 2 if len(wanted) < 10 else 3)
        shared = Counter(entry for term in wanted for entry in holders[term])
        found.update(entry for entry, number_shared in shared.items() if number_shared >= enough)
    of_chunks = (select(entries.c.pk).where(entries.c.id.in_(chunk)) for chunk in _chunks(list(found)))
    return sorted(pk for query in of_chunks for pk in conn.scalars(query))


def catch_up(database: Database, index: Index) -> None:
    """Indexes the memories that have no entry: all of them, if the terms were made by another release."""
    with database.read() as conn:
        is_current = conn.scalar(select(state.c.terms_version)) == stems.VERSION
    if not is_current:
        with database.write() as conn:
            change = update(state).where(state.c.terms_version != stems.VERSION).values(terms_version=stems.VERSION)
            if conn.execute(change).rowcount:  # or another brain was first
                index.clear_terms(conn)
                conn.execute(delete(spaces))
    missing = ~exists().where(entries.c.pk == memories.c.pk)
    with database.read() as conn:
        waiting = conn.execute(select(memories.c.user_id, memories.c.pk).where(missing).order_by(memories.c.pk)).all()
    by_user = defaultdict(list)
    for user_id, pk in waiting:
        by_user[user_id].append(pk)
    for user_id, pks in by_user.items():
        for chunk in _chunks(pks):
            with database.write() as conn:
                feed.lock(conn, user_id)
                rows = select(memories).where(memories.c.pk.in_(chunk), missing).order_by(memories.c.pk)
                add(conn, index, conn.execute(rows).mappings().all())


def _entries(conn: Connection, space: int, rows: Sequence[Row]) -> list[dict[str, Any]]:
    last_places: dict[int, int] = {}  # by thread
    made = []
    for row in sorted(rows, key=lambda row: row["stated_at"]):
        thread = place = None
        if row["session"]:
            thread = number(f"{space} {row['session']}")
            stored = select(func.max(entries.c.place)).where(entries.c.thread == thread)
            place = last_places[thread] = (last_places.get(thread) or conn.scalar(stored) or 0) + 1
        terms = " ".join(stems.stems(episodes.searchable({**row, **row["details"]})))
        position = {"space": space, "thread": thread, "place": place}
        made.append({"pk": row["pk"], "generation": UNEMBEDDED, "gist": gist(row["text"]), "terms": terms, **position})
    return made


def _resize(conn: Connection, space: int, by: int) -> None:
    conn.execute(update(spaces).where(spaces.c.id == space).values(size=spaces.c.size + by))


def _chunks(keys: Sequence[int]) -> list[Sequence[int]]:
    return [keys[start : start + CHUNK] for start in range(0, len(keys), CHUNK)]
