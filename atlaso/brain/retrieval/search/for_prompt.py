"""Finds and scores the notes and episodes that match a prompt. `recall.select` then chooses among them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, or_, select

from atlaso.brain.db.access import is_hidden
from atlaso.brain.db.schema import memories
from atlaso.brain.retrieval.search.candidates import Candidate
from atlaso.brain.retrieval.search.evidence import Evidence
from atlaso.brain.retrieval.search.query import EFFORTS, Query
from atlaso.brain.retrieval.search.relevance import Relevance
from atlaso.brain.retrieval.tables import entries, unindexed
from atlaso.recall import select as selection
from atlaso.recall import threads
from atlaso.recall.select import Match, Prompt, Selection
from atlaso.records import COLUMNS, Record, record_from

_IN_A_CHAT = 2 * threads.MOST_TURNS  # records read on each side of an episode: a turn may leave a note

m = memories.c
_RECORDS = select(*m[COLUMNS], m.details)
_SHOWN = _RECORDS.join(entries).where(
    unindexed(entries.c.space).in_(bindparam("spaces")), ~is_hidden(bindparam("user_id"))
)
_BY_ENTRY = _SHOWN.where(entries.c.id.in_(bindparam("keys")))
_BY_ID = _SHOWN.where(m.user_id.in_(bindparam("owners")), m.id == bindparam("id"))
_CHAT = _SHOWN.where(
    m.user_id == bindparam("user_id"),  # a team's note names no session
    m.session == bindparam("session"),
    or_(m.kind == "episode", m.kind == "note", m.kind == "rule"),
).limit(_IN_A_CHAT)
_SUMMARY = _RECORDS.where(m.user_id == bindparam("user_id"), m.session == bindparam("session"), m.kind == "summary")
_BEFORE = _CHAT.where(m.stated_at < bindparam("at")).order_by(m.stated_at.desc(), m.pk.desc())
_ONWARD = _CHAT.where(m.stated_at >= bindparam("at")).order_by(m.stated_at, m.pk)


class Shown(NamedTuple):
    """Which records the reader may be given."""

    user_id: str
    owners: list[str]
    spaces: list[int]


def choose(
    conn: Connection, shown: Shown, layers: Sequence[Evidence], query: Query, likeness: float | None
) -> Selection:
    """`likeness` is the prompt's cosine with those that need no memory."""
    source = _Source(conn, shown)
    best = [pair for evidence in layers for pair in _best(evidence, query)]
    source.read([found for found, _ in best])
    matches = [Match(source.known[found.id], score) for found, score in best if found.id in source.known]
    prompt = Prompt(layers[0].parsed.text, query.situation, query.exclude, query.limit)
    if likeness is not None:  # as far as the model could read the prompt
        readable = layers[0].parsed.readable
        prompt = prompt._replace(likeness=readable * likeness + (1 - readable) * prompt.likeness)
    return selection.select(matches, prompt, source)


def _best(evidence: Evidence, query: Query) -> list[tuple[Candidate, float]]:
    wanted = max(selection.CANDIDATES, 2 * query.limit)
    evidence.add_best(max(EFFORTS[query.budget].candidates // 2, wanted), evidence.within.among)
    relevance = Relevance(evidence)
    scored = [(found, relevance(found)) for found in evidence.candidates.values()]
    scored.sort(key=lambda pair: (pair[1], pair[0].stated_at), reverse=True)
    best = scored[:wanted]
    # One long chat may fill those places, and then the other chats' best are needed too.
    of_chat = Counter(found.thread for found, _ in best)
    for found, score in scored[wanted:]:
        places_taken = sum(min(count, selection.OF_ONE_CHAT) for count in of_chat.values())
        if found.kind == "episode" and places_taken < wanted and of_chat[found.thread] < selection.OF_ONE_CHAT:
            of_chat[found.thread] += 1
            best.append((found, score))
    return best


class _Source:
    def __init__(self, conn: Connection, shown: Shown) -> None:
        self._conn, self._shown = conn, shown
        self.known: dict[str, Record] = {}

    def read(self, found: Sequence[Candidate]) -> None:
        self.known |= {record["id"]: record for record in self._read(_BY_ENTRY, keys=[each.entry for each in found])}

    def get(self, id_: str) -> Record | None:
        return self.known.get(id_) or next(iter(self._read(_BY_ID, id=id_)), None)

    def chat_around(self, episode: Record) -> list[Record]:
        if not episode["session"]:
            return []
        place = {"session": episode["session"], "at": episode["stated_at"]}
        summary = self._read(_SUMMARY, session=episode["session"])
        return [*reversed(self._read(_BEFORE, **place)), *self._read(_ONWARD, **place), *summary]

    def _read(self, query: Select[Any], **values: object) -> list[Record]:
        rows = self._conn.execute(query, self._shown._asdict() | values).mappings()
        return [record_from(row, row["details"]) for row in rows]
