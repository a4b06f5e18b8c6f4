"""Keeps an entry in the keyword index for each memory, inside the transaction that writes the memory."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select, update

from atlaso.brain.db import feed
from atlaso.brain.db.database import Database
from atlaso.brain.db.schema import memories
from atlaso.brain.retrieval.index import Index, IndexedTerms
from atlaso.brain.retrieval.tables import LAYERS, UNEMBEDDED, entries, once_replaced, spaces, state
from atlaso.forgetting import quotes
from atlaso.language import stems
from atlaso.language.repeats import gist, number
from atlaso.records import COMMIT, episodes

Row = Mapping[Any, Any]  # the columns of `memories`
CHUNK = 500


class Place(NamedTuple):
    user_id: str
    bank: str
    scope: str
    project: str
    layer: str

    @classmethod
    def of(cls, row: Row) -> "Place":
        # Thousands of commits would raise the bar for the few notes that were said.
        layer = "commits" if row["kind"] == "note" and COMMIT in row["tags"] else LAYERS[row["kind"]]
        return cls(row["user_id"], row["bank"] or "", row["scope"], row["project"] or "", layer)


_SPACE = select(spaces.c.id).where(*(spaces.c[name] == bindparam(name) for name in Place._fields))
_NEW_SPACE = insert(spaces).returning(spaces.c.id)
_RESIZE = update(spaces).where(spaces.c.id == bindparam("space")).values(size=spaces.c.size + bindparam("by"))
_LAST_PLACE = select(func.max(entries.c.place)).where(entries.c.thread == bindparam("thread"))
_INSERT = insert(entries).returning(entries.c.pk, entries.c.id)


def find_space(conn: Connection, place: Place) -> int | None:
    space: int | None = conn.scalar(_SPACE, place._asdict())
    return space


def add(conn: Connection, index: Index, rows: Sequence[Row]) -> dict[tuple[str, int], list[int]]:
    """Gives the new entries, by user and space. The caller holds the user's lock."""
    by_place = defaultdict(list)
    for row in rows:
        by_place[Place.of(row)].append(row)
    added = {}
    for place, members in by_place.items():
        space = find_space(conn, place) or conn.execute(_NEW_SPACE, {**place._asdict(), "size": 0}).scalar_one()
        conn.execute(_RESIZE, {"space": space, "by": len(members)})
        values = _entry_values(conn, space, members)
        ids = {pk: entry for pk, entry in conn.execute(_INSERT, values)}  # noqa: C416
        index.add_terms(conn, [IndexedTerms(ids[value["pk"]], space, value["terms"].split()) for value in values])
        added[place.user_id, space] = list(ids.values())
    # A link that came with an import can be undone like one of ours, and must then stay undone.
    if linked := [row["pk"] for row in rows if row["replaced_by"]]:
        unlisted = ~exists().where(once_replaced.c.pk == memories.c.pk)
        fresh = select(memories.c.pk).where(memories.c.pk.in_(linked), unlisted)
        conn.execute(insert(once_replaced).from_select(["pk"], fresh))
    return added


def remove(conn: Connection, index: Index, pks: Sequence[int]) -> None:
    for start in range(0, len(pks), CHUNK):
        gone = delete(entries).where(entries.c.pk.in_(pks[start : start + CHUNK]))
        rows = sorted(conn.execute(gone.returning(entries.c.id, entries.c.space, entries.c.terms)))
        if not rows:
            continue
        index.remove_terms(conn, [IndexedTerms(entry, space, terms.split()) for entry, space, terms in rows])
        sizes = Counter(row.space for row in rows)
        for space, size in sizes.items():
            conn.execute(_RESIZE, {"space": space, "by": -size})
        conn.execute(delete(spaces).where(spaces.c.id.in_(list(sizes)), spaces.c.size <= 0))  # it names a project


def sharing_words(conn: Connection, index: Index, note: Row) -> list[int]:
    """The records, wherever the note is shown, that have a few stems of one of its sentences."""
    where = [spaces.c.user_id == note["user_id"], spaces.c.bank == note["bank"]]
    where += [spaces.c.project.in_((note["project"], ""))] if note["project"] else []
    within, found = conn.scalars(select(spaces.c.id).where(*where)).all(), set[int]()
    for sentence in quotes.sentences(note["text"]) if within else ():
        if not (wanted := set(stems.stems(sentence))):
            continue
        # Such a record has one of the rarer stems, so the long lists of the common ones need not be read.
        enough, most = min(len(wanted), 2 if len(wanted) < 10 else 3), 256
        while True:
            lists = [ids for ids in index.postings(conn, within, list(wanted), most) if len(ids) < most]
            if (unread := len(wanted) - len(lists)) < enough:
                break
            most *= 8
        counts = Counter(entry for ids in lists for entry in ids)
        likely = [entry for entry, shared in counts.items() if shared + unread >= enough]
        for start in range(0, len(likely), CHUNK):
            listed = select(entries.c.pk, entries.c.terms).where(entries.c.id.in_(likely[start : start + CHUNK]))
            found |= {pk for pk, terms in conn.execute(listed) if len(wanted.intersection(terms.split())) >= enough}
    return sorted(found)


def catch_up(database: Database, index: Index) -> None:
    """Index the memories that have no entry: all of them, if the terms were made by another release."""
    with database.read() as conn:
        current = conn.execute(select(state.c.terms_version)).scalar_one() == stems.VERSION
    if not current:
        with database.write() as conn:
            if conn.execute(
                update(state).where(state.c.terms_version != stems.VERSION).values(terms_version=stems.VERSION)
            ).rowcount:
                index.clear_terms(conn)
                conn.execute(delete(spaces))
    missing = ~exists().where(entries.c.pk == memories.c.pk)
    with database.read() as conn:
        waiting = conn.execute(select(memories.c.user_id, memories.c.pk).where(missing).order_by(memories.c.pk)).all()
    by_user = defaultdict(list)
    for user_id, pk in waiting:
        by_user[user_id].append(pk)
    for user_id, pks in by_user.items():
        for start in range(0, len(pks), CHUNK):
            with database.write() as conn:
                feed.lock(conn, user_id)
                chunk = select(memories).where(memories.c.pk.in_(pks[start : start + CHUNK]), missing)
                add(conn, index, conn.execute(chunk.order_by(memories.c.pk)).mappings().all())


def _entry_values(conn: Connection, space: int, rows: Sequence[Row]) -> list[dict[str, Any]]:
    places: dict[int, count[int]] = {}
    values = []
    for row in sorted(rows, key=lambda row: row["stated_at"]):
        thread = number(f"{space} {row['session']}") if row["session"] else None
        if thread is not None and thread not in places:
            places[thread] = count((conn.scalar(_LAST_PLACE, {"thread": thread}) or 0) + 1)
        values.append(
            {
                "pk": row["pk"],
                "space": space,
                "generation": UNEMBEDDED,
                "gist": gist(row["text"]),
                "thread": thread,
                "place": None if thread is None else next(places[thread]),
                "terms": " ".join(stems.stems(episodes.searchable({**row, **row["details"]}))),
            }
        )
    return values
