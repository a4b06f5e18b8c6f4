"""Finds and scores the notes and episodes that match a prompt. `domain.selection` then chooses among them."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, bindparam, select

from atlaso.brain.db.access import Condition
from atlaso.brain.db.schema import memories
from atlaso.brain.retrieval.language import claims, conflicts
from atlaso.brain.retrieval.language.stems import stems
from atlaso.brain.retrieval.search.evidence import Candidate, Evidence
from atlaso.brain.retrieval.search.query import EFFORTS, Query
from atlaso.brain.retrieval.search.relevance import Relevance
from atlaso.domain import selection, threads
from atlaso.domain.records import Record, record_from
from atlaso.domain.selection import Match, Prompt, Selection

GENERIC = 0.62  # of the prompt's cosine with prompts that need no memory, is taken off every score
TYPICAL_GENERIC = 0.25  # the cosine that costs nothing
NEAR_MISSES = 3  # read from each layer: one may undo a better match, and `atlaso why` lists them
_IN_A_CHAT = 4 * threads.MOST_TURNS  # records read on each side of an episode: a turn may leave a few notes

m = memories.c
_BY_PKS = select(memories).where(m.pk.in_(bindparam("pks", expanding=True)))


def choose(
    conn: Connection, shown: Sequence[Condition], layers: Sequence[Evidence], query: Query, generic: float | None
) -> Selection:
    likeness = 0 if generic is None else layers[0].parsed.readable * (generic - TYPICAL_GENERIC)
    scored = [pair for evidence in layers for pair in _best(evidence, query, GENERIC * likeness)]
    source = _Source(conn, shown, [found for found, _ in scored])
    matches = [Match(source.known[found.id], score) for found, score in scored if found.id in source.known]
    return selection.select(matches, Prompt(query.text, query.situation, query.exclude, query.limit), source)


def _best(evidence: Evidence, query: Query, penalty: float) -> list[tuple[Candidate, float]]:
    evidence.add_best(max(EFFORTS[query.budget].candidates // 2, 2 * query.limit), evidence.within.among)
    relevance = Relevance(evidence)
    penalty += selection.penalty(query.text, evidence.within.size)
    scored = [
        (found, relevance(found) - penalty - selection.length_penalty(evidence.parsed.text, found.kind, found.text))
        for found in evidence.candidates.values()
    ]
    scored.sort(key=lambda pair: -pair[1])
    # Reading a record whole costs more than scoring it, and few can be given.
    best, places, near_misses = [], 2 * query.limit, NEAR_MISSES
    for found, score in scored:
        near_misses -= score < (selection.EPISODE if found.kind == "episode" else selection.OTHERS)
        if score <= 0 or near_misses < 0 or not places:
            break
        places -= not found.replaced_by and found.id not in query.exclude
        best.append((found, score))
    return best


class _Source:
    def __init__(self, conn: Connection, shown: Sequence[Condition], found: Sequence[Candidate]) -> None:
        self._conn, self._shown = conn, shown
        self._terms = {each.text: each.terms for each in found}
        records = self._read(_BY_PKS, pks=[each.pk for each in found]) if found else []
        self.known = {record["id"]: record for record in records}

    def get(self, id_: str) -> Record | None:
        return self.known.get(id_) or next(iter(self._read(select(memories).where(*self._shown, m.id == id_))), None)

    def chat_from(self, episode: Record) -> list[Record]:
        if not episode["session"]:
            return []
        same = [m.session == episode["session"], m.kind.in_(["episode", "note", "rule"])]
        chat, at = select(memories).where(*self._shown, *same).limit(_IN_A_CHAT), episode["stated_at"]
        before = self._read(chat.where(m.stated_at < at).order_by(m.stated_at.desc(), m.pk.desc()))
        return [*reversed(before), *self._read(chat.where(m.stated_at >= at).order_by(m.stated_at, m.pk))]

    def disputes(self, older: str, newer: str) -> bool:
        if max(len(older), len(newer)) > claims.MAX_READ:
            return False
        one, other = (self._terms.get(text) or self._terms.setdefault(text, stems(text)) for text in (older, newer))
        return conflicts.may_clash(one, other) and conflicts.disputes(older, newer)

    def announces_change(self, older: str, newer: str) -> bool:
        return conflicts.overtakes(older, newer)

    def _read(self, query: Select[Any], **values: object) -> list[Record]:
        return [
            record_from(row, row["details"]) for row in (r._asdict() for r in self._conn.execute(query, values).all())
        ]
