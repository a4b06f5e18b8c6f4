"""Links a note to the later one that makes it untrue. Hiding a true note is the worse mistake, so doubt means no."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, exists, insert, select, update

from atlaso.brain.db import feed
from atlaso.brain.db.schema import memories
from atlaso.brain.retrieval.embedding.encoder import Encoder
from atlaso.brain.retrieval.index.protocol import Index
from atlaso.brain.retrieval.index.tables import entries, once_replaced, spaces
from atlaso.brain.retrieval.language import claims, conflicts, topics
from atlaso.brain.retrieval.language.repeats import gist
from atlaso.brain.retrieval.search.evidence import Candidate, Evidence, SearchSpace, load
from atlaso.brain.retrieval.search.parsed_query import prepare
from atlaso.brain.retrieval.search.query import EFFORTS

NEIGHBOURS = 12  # from each index
COMPARED = 5  # the closest of those; reading a pair costs far more than finding it
READABLE = 0.8  # the share of both notes that the model must read, for its cosine to count
CLEAR_LEAD = 0.1  # that the likeliest of two different notes needs, to be the one meant

_EFFORT = EFFORTS["low"]._replace(terms=24, tokens=160)
_SIZE = select(spaces.c.size).where(spaces.c.id == bindparam("space"))
_UNDONE = select(once_replaced.c.pk).where(once_replaced.c.pk.in_(bindparam("pks", expanding=True)))
_SAME = select(entries.c.id).where(entries.c.gist == bindparam("gist"), entries.c.space == bindparam("space"))


class Link(NamedTuple):
    older: Candidate
    newer: Candidate


class Judge:
    """Compares notes with their neighbours in one space."""

    def __init__(
        self,
        conn: Connection,
        index: Index,
        encoder: Encoder | None,
        user_id: str,
        space: int,
        give_way: Callable[[], None] = lambda: None,
    ) -> None:
        self._give_way = give_way
        self._likeness = encoder.comparer() if encoder else None
        self._conn, self._index, self._encoder = conn, index, encoder
        self._within = SearchSpace(user_id, [space], conn.execute(_SIZE, {"space": space}).scalar() or 0)

    def links(self, arrived: Sequence[Candidate]) -> list[Link]:
        """What the new notes replace, and what replaces those of them that are older than notes already here."""
        changes = {note.entry: note for note in arrived if _may_replace(note)}
        for note in arrived:
            if _may_be_replaced(note) and not note.as_given and self._came_late(note):
                later = (other for other in self._neighbours(note) if other.when() > note.when())
                changes |= {other.entry: other for other in later if _may_replace(other)}
        links: dict[int, Link] = {}
        for newer in sorted(changes.values(), key=Candidate.when):
            for older in self._replaced_by(newer, taken=set(links)):
                links[older.pk] = Link(older, newer)
        return list(links.values())

    def repeated(self, text: str, kind: str) -> Candidate | None:
        """The note that says the same, unless anything said since may have overtaken it."""
        keys = self._conn.execute(_SAME, {"gist": gist(text), "space": self._within.spaces[0]}).scalars().all()
        same = [note for note in load(self._conn, keys) if note.kind == kind and "manual" not in note.tags]
        if not same or (note := max(same, key=Candidate.when)).replaced_by:
            return None
        later = (other for other in self._neighbours(note) if other.when() > note.when() and other.gist != note.gist)
        return None if any(conflicts.disputes(note.text, other.text) for other in later) else note

    def _replaced_by(self, newer: Candidate, taken: set[int]) -> Iterator[Candidate]:
        earlier = [note for note in self._neighbours(newer) if note.when() < newer.when() and note.pk not in taken]
        if not any(map(_may_be_replaced, earlier)):
            return
        found = []
        for older in sorted(earlier, key=lambda note: -_closeness(note, newer))[:COMPARED]:
            if older.replaced_by in (None, newer.id):
                self._give_way()
                conflict = self._compare(older, newer)
                # An agent reports all day on what it has changed, and its findings hold when a setting changes.
                if conflict.replaces and (conflict.by_name or "source:agent" not in (*older.tags, *newer.tags)):
                    found.append((conflict.chance, older))
        if not found:
            return
        found.sort(key=lambda pair: -pair[0])
        strongest, best = found[0]
        meant = [note for _, note in found if note is best or conflicts.agree(best.text, note.text)]
        rivals = (note for chance, note in found if note not in meant and chance > strongest - CLEAR_LEAD)
        if not all(conflicts.disputes(note.text, best.text) for note in rivals):
            return  # "the port is 7000 now", and two things have a port
        undone = set(self._conn.execute(_UNDONE, {"pks": [note.pk for note in meant]}).scalars())
        for note in meant:
            if _may_be_replaced(note) and note.pk not in undone and _outranks(newer, note):
                yield note

    def _neighbours(self, note: Candidate) -> list[Candidate]:
        self._give_way()
        parsed = prepare(note.text[: claims.MAX_READ], self._encoder, _EFFORT)
        evidence = Evidence(self._conn, self._index, self._encoder, self._within, parsed)
        evidence.look_up_words(_EFFORT, parsed.topics.touched)
        evidence.add_best(NEIGHBOURS, None)
        return [other for other in evidence.candidates.values() if other.entry != note.entry]

    def _compare(self, older: Candidate, newer: Candidate) -> conflicts.Conflict:
        encoder = self._encoder
        readable = encoder and min(encoder.readable_share(older.text), encoder.readable_share(newer.text)) > READABLE
        return conflicts.compare(older.text, newer.text, self._likeness if readable else None)

    def _came_late(self, note: Candidate) -> bool:
        earlier = entries.join(memories)
        ahead = (
            exists()
            .select_from(earlier)
            .where(
                memories.c.user_id == self._within.user_id,
                memories.c.stated_at > note.stated_at,
                entries.c.space == note.space,
                entries.c.id < note.entry,
            )
        )
        return bool(self._conn.execute(select(ahead)).scalar())


def apply(conn: Connection, user_id: str, links: Sequence[Link]) -> None:
    """The caller holds the user's lock. A link is dropped if either note has changed since it was judged."""
    for older, newer in links:
        now = {note.entry: note for note in load(conn, [older.entry, newer.entry])}
        undone = conn.execute(_UNDONE, {"pks": [older.pk]}).first()
        if len(now) == 2 and not now[older.entry].replaced_by and not undone:
            change = update(memories).where(memories.c.pk == older.pk)
            conn.execute(change.values(replaced_by=newer.id, seq=feed.next_seq(conn, user_id)))
            conn.execute(insert(once_replaced).values(pk=older.pk))


def _closeness(older: Candidate, newer: Candidate) -> float:
    """By words and topics alone: a note of the same batch has no vector yet, and batching must not decide."""
    one, other = set(older.terms), set(newer.terms)
    same_topic = topics.topics_of(older.terms).touched & topics.topics_of(newer.terms).touched
    return (sum(map(topics.weight, one & other)) + bool(same_topic)) / math.sqrt(len(one) + 1)


def _may_replace(note: Candidate) -> bool:
    stated = note.kind in ("note", "rule") and not note.as_given and "transcript" not in note.tags
    # Notes that are stored as given often list like things in bulk, and an agent's reports are full of numbers.
    worded = claims.announces_change if {"manual", "source:agent"} & {*note.tags} else claims.may_be_a_change
    return stated and len(note.text) <= claims.MAX_READ and worded(note.text)


def _may_be_replaced(note: Candidate) -> bool:
    return note.kind in ("note", "rule") and "manual" not in note.tags and not note.replaced_by


def _outranks(newer: Candidate, older: Candidate) -> bool:
    """Only the user takes back a rule. Two notes from one turn are the question and its answer."""
    same_turn = older.thread == newer.thread and older.stated_at == newer.stated_at
    return "source:agent" not in newer.tags or not (older.kind == "rule" or same_turn)
