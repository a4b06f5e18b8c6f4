"""Finds and scores the notes and episodes that match a prompt. `domain.selection` then chooses among them."""

import json
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, or_, select

from atlaso.brain.db.access import is_hidden
from atlaso.brain.db.prepared import Among, Prepared, unindexed
from atlaso.brain.db.schema import memories, split_lines
from atlaso.brain.retrieval.index.tables import entries
from atlaso.brain.retrieval.search.candidates import Candidate
from atlaso.brain.retrieval.search.evidence import Evidence
from atlaso.brain.retrieval.search.query import EFFORTS, Query
from atlaso.brain.retrieval.search.relevance import Relevance
from atlaso.domain import selection, threads
from atlaso.domain.records import COLUMNS, Record, record_from
from atlaso.domain.selection import Match, Prompt, Selection

GENERIC = 0.62  # of the prompt's cosine with prompts that need no memory, is taken off every score
TYPICAL_GENERIC = 0.25  # the cosine that costs nothing
NEAR_MISSES = 3  # read from each layer, since `atlaso why` lists them
_IN_A_CHAT = 4 * threads.MOST_TURNS  # records read on each side of an episode: a turn may leave a few notes

m = memories.c
_RECORDS = select(*m[COLUMNS], m.details)
_SHOWN = _RECORDS.join(entries).where(Among(unindexed(entries.c.space), "spaces"), ~is_hidden(bindparam("user_id")))
_BY_ENTRY = Prepared(_SHOWN.where(Among(entries.c.id, "keys")))
_BY_ID = Prepared(_SHOWN.where(Among(m.user_id, "owners"), m.id == bindparam("id")))
_CHAT = _SHOWN.where(
    m.user_id == bindparam("user_id"),  # a team's note names no session
    m.session == bindparam("session"),
    or_(m.kind == "episode", m.kind == "note", m.kind == "rule"),
).limit(_IN_A_CHAT)
_BEFORE = Prepared(_CHAT.where(m.stated_at < bindparam("at")).order_by(m.stated_at.desc(), m.pk.desc()))
_ONWARD = Prepared(_CHAT.where(m.stated_at >= bindparam("at")).order_by(m.stated_at, m.pk))


class Shown(NamedTuple):
    """Which records the reader may be given."""

    user_id: str
    owners: list[str]
    spaces: list[int]


def choose(
    conn: Connection, shown: Shown, layers: Sequence[Evidence], query: Query, generic: float | None
) -> Selection:
    likeness = 0 if generic is None else layers[0].parsed.readable * (generic - TYPICAL_GENERIC)
    source = _Source(conn, shown)
    scored = (_scored(evidence, query, GENERIC * likeness) for evidence in layers)
    matches = [match for best_first in scored for match in _read_best(best_first, query, source)]
    return selection.select(matches, Prompt(query.text, query.situation, query.exclude, query.limit), source)


def _scored(evidence: Evidence, query: Query, penalty: float) -> list[tuple[Candidate, float]]:
    """Those that may be given, and the near misses. The best first."""
    evidence.add_best(max(EFFORTS[query.budget].candidates // 2, 2 * query.limit), evidence.within.among)
    relevance, text = Relevance(evidence), evidence.parsed.text
    penalty += selection.penalty(query.text, evidence.within.size)
    scored = [
        (found, relevance(found) - penalty - selection.length_penalty(text, found.kind, found.text))
        for found in evidence.candidates.values()
    ]
    scored.sort(key=itemgetter(1), reverse=True)
    near_misses = NEAR_MISSES
    for place, (found, score) in enumerate(scored):
        near_misses -= score < (selection.EPISODE if found.kind == "episode" else selection.OTHERS)
        if score <= 0 or near_misses < 0:
            return scored[:place]
    return scored


def _read_best(best_first: list[tuple[Candidate, float]], query: Query, source: "_Source") -> Iterator[Match]:
    """Reading a record whole costs more than scoring it, and few can be given."""
    places = 2 * query.limit
    while places and best_first:
        batch, best_first = best_first[:places], best_first[places:]
        source.read([found for found, _ in batch])
        for found, score in batch:
            if record := source.known.get(found.id):
                places -= not record["replaced_by"] and found.id not in query.exclude
                yield Match(record, score)


class _Source:
    def __init__(self, conn: Connection, shown: Shown) -> None:
        self._conn, self._shown = conn, shown
        self.known: dict[str, Record] = {}

    def read(self, found: Sequence[Candidate]) -> None:
        self.known |= {record["id"]: record for record in self._read(_BY_ENTRY, keys=[each.entry for each in found])}

    def get(self, id_: str) -> Record | None:
        return self.known.get(id_) or next(iter(self._read(_BY_ID, id=id_)), None)

    def chat_from(self, episode: Record) -> list[Record]:
        if not episode["session"]:
            return []
        place = {"session": episode["session"], "at": episode["stated_at"]}
        return [*reversed(self._read(_BEFORE, **place)), *self._read(_ONWARD, **place)]

    def _read(self, query: Prepared, **values: object) -> list[Record]:
        return [_record(row) for row in query.rows(self._conn, **self._shown._asdict(), **values)]


def _record(row: Sequence[Any]) -> Record:
    fields = dict(zip(COLUMNS, row, strict=False))
    fields["tags"] = split_lines(fields["tags"])
    return record_from(fields, json.loads(row[-1]))
