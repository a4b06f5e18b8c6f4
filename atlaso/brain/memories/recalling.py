"""The reads that choose among records: recall, search by words, reflect, and the briefing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, and_, or_, select

from atlaso.brain.db import access
from atlaso.brain.db.access import Condition
from atlaso.brain.db.schema import has_tag, memories
from atlaso.brain.memories.reading import Page, Reading
from atlaso.brain.memories.requests import Briefing, Recall, Reflect, Search
from atlaso.brain.memories.rows import NEWEST_FIRST, Row, fetch, has_detail, m, scrubbed, to_record
from atlaso.brain.retrieval import Query
from atlaso.language.repeats import gist
from atlaso.recall import briefing, handoff, render
from atlaso.recall.eligibility import BACKING_DETAILS, MEMORY_FILE_DETAILS
from atlaso.recall.results import current_first
from atlaso.recall.select import IN_THIS_CONTEXT
from atlaso.records import IMPORTED, MANUAL, TRANSCRIPT, HeldBack, Kind, Record, details_of, record_from
from atlaso.records.visibility import View, said_once

SEARCH_DEPTH = 200  # matches that a search pages through; the same for every page, so that no two pages overlap
LATEST_NOTES = 60  # of a place, whatever they are
KEY_NOTES = 100  # and as many that are standing, saved by hand, confirmed or fetched,
KEY_NOTES_AMONG = 2_000  # out of this many of the latest

_IS_KEY = or_(
    has_tag(MANUAL) & ~has_tag(TRANSCRIPT),
    m.edited,
    has_detail(*briefing.STANDING_TYPES, "command", "confirmations", "fetches", "kept_at", "always"),
)
# Thousands of commits would otherwise crowd out what was said.
_IS_NO_BARE_IMPORT = or_(
    ~has_tag(IMPORTED), m.kind == "rule", has_detail(*BACKING_DETAILS), and_(*map(has_detail, MEMORY_FILE_DETAILS))
)


class Recalled(NamedTuple):
    results: list[Record]
    additional_context: str
    held_back: list[HeldBack]


class CitedDigest(NamedTuple):
    digest: str
    results: list[Record]


class Recalling(Reading):
    def recall(self, user_id: str, request: Recall) -> Recalled:
        query = _query(request, "limit", "budget", "exclude", "episodes", "tags", situation=request.situation())
        if request.mode != "inject":
            found = current_first(_shown(self.retrieval.search(user_id, query)), request.q)
            return Recalled(found, render.block(found, request.max_tokens).text, [])
        given, held_back = self.retrieval.for_prompt(user_id, query)
        known = [held["id"] for held in held_back if held["reason"] == IN_THIS_CONTEXT]
        self.note_uses(user_id, [*(record["id"] for record in given), *known])
        found = _shown(given)
        block = render.block(found, request.max_tokens)
        too_long = [record for record in found if record["id"] not in block.ids]
        held_back += [{"id": r["id"], "score": r["score"], "reason": "no room in the block"} for r in too_long]
        return Recalled([record for record in found if record["id"] in block.ids], block.text, held_back)

    def search(self, user_id: str, request: Search) -> Page:
        if not request.q.strip():
            return self.by_date(user_id, request)
        filters = ("all_projects", "scope", "kinds", "tool", "session", "tags", "since", "until")
        query = _query(request, *filters, limit=SEARCH_DEPTH, budget="high", matches_only=True)
        hits, end = self.retrieval.search(user_id, query), request.offset + request.limit
        if request.order == "relevance":
            return Page(current_first(_shown(hits[request.offset : end]), request.q), len(hits) > end)
        found = sorted(_shown(hits), key=_when, reverse=request.order == "newest")
        return Page(found[request.offset : end], len(found) > end)

    def reflect(self, user_id: str, request: Reflect) -> CitedDigest:
        query = _query(request, "limit", budget="high", matches_only=True)
        found = sorted(_shown(self.retrieval.search(user_id, query)), key=_when)
        return CitedDigest("\n".join(map(_cited, found)), found)

    def briefing(self, user_id: str, request: Briefing) -> list[Record]:
        with self.database.read() as conn:
            reader = access.reader(conn, user_id, request.teams)
            own, *of_teams = access.visible_by_owner(reader, View(request.bank, request.project))
            found = _summaries_and_their_replaced_notes(conn, own, request)
            if request.project:
                for shown in (own, *of_teams):
                    found += _rules_and_notes(conn, [*shown, m.project == request.project])
            found += _rules_and_notes(conn, [*own, m.project.is_(None)])
        records = {row["id"]: record_from(row, details_of(row)) for row in found}
        chosen = briefing.choose(said_once(list(records.values()), gist), request.situation(), request.max_tokens)
        return [scrubbed(record) for record in chosen]

    def handoff(self, user_id: str, request: Briefing, tools: Sequence[str]) -> Record | None:
        own = access.visible(access.Reader(user_id), View(request.bank, request.project))
        with self.database.read() as conn:
            found = [to_record(row) for row in _summaries_and_their_replaced_notes(conn, own, request)]
        summaries, untrue = ([record for record in found if record["kind"] == kind] for kind in ("summary", "note"))
        return handoff.choose(summaries, request.branch, untrue, tools)


def _shown(found: list[Record]) -> list[Record]:
    return said_once([scrubbed(record) for record in found], gist)


def _query(request: Recall | Search | Reflect, *names: str, **others: Any) -> Query:
    """Takes the request's place and its named fields. An empty text means that none was given."""
    given = request.model_dump(include={"bank", "teams", "project", *names})
    return Query(request.q, **{name: value for name, value in given.items() if value != ""}, **others)


def _cited(record: Record) -> str:
    successor = f", replaced by {record['replaced_by']}" if record["replaced_by"] else ""
    return f"{render.line(record).rstrip()} [{record['id']}{successor}]"


def _when(record: Record) -> tuple[str, str]:
    return record["stated_at"], record["created_at"]


def _rules_and_notes(conn: Connection, place: list[Condition]) -> list[Row]:
    def latest(kind: Kind, limit: int) -> Select[Any]:
        where = (*place, m.kind == kind, m.replaced_by.is_(None), _IS_NO_BARE_IMPORT)
        return select(memories).where(*where).order_by(*NEWEST_FIRST).limit(limit)

    notes = fetch(conn, latest("note", LATEST_NOTES))
    if len(notes) == LATEST_NOTES:
        # Tested inside the limit, or PostgreSQL may test every row of the table first.
        among = latest("note", KEY_NOTES_AMONG).with_only_columns(m.pk, _IS_KEY.label("is_key"))
        pk, is_key = among.correlate(None).subquery().c
        is_chosen = m.pk.in_(select(pk).where(is_key))
        notes += fetch(conn, select(memories).where(is_chosen).order_by(*NEWEST_FIRST).limit(KEY_NOTES))
    return fetch(conn, latest("rule", briefing.MOST_RULES)) + notes


def _summaries_and_their_replaced_notes(conn: Connection, shown: list[Condition], request: Briefing) -> list[Row]:
    latest = select(memories).where(*shown).order_by(*NEWEST_FIRST)
    summaries = latest.where(m.project == (request.project or None), m.kind == "summary")
    found = fetch(conn, summaries.limit(handoff.CONSIDERED))
    if not found:
        return []
    # Replaced notes are few. The concatenations keep the planner from reading whole chats, or everything by date.
    of_those_chats = m.session.concat("").in_([row["session"] for row in found])
    replaced = select(memories).where(*shown, of_those_chats, m.kind == "note", m.replaced_by.is_not(None))
    return found + fetch(conn, replaced.order_by(m.stated_at.concat("").desc()).limit(KEY_NOTES))
