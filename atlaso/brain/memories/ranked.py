"""The reads that go through ranking: recall, search by words, and reflect."""

from typing import NamedTuple

from atlaso.brain.db import access
from atlaso.brain.db.database import Database
from atlaso.brain.memories import rows
from atlaso.brain.memories.listing import Page
from atlaso.brain.memories.requests import Recall, Reflect, Search
from atlaso.brain.memories.uses import Uses
from atlaso.brain.retrieval import Query, Retrieval
from atlaso.brain.retrieval.search.query import Hit
from atlaso.language.repeats import gist
from atlaso.recall import render
from atlaso.recall.results import current_first
from atlaso.recall.select import IN_THIS_CONTEXT
from atlaso.records import HeldBack, Record
from atlaso.records.visibility import said_once

SEARCH_DEPTH = 200  # matches that a search pages through; the same for every page, so that no two pages overlap


class Recalled(NamedTuple):
    results: list[Record]
    additional_context: str
    held_back: list[HeldBack]


class CitedDigest(NamedTuple):
    digest: str
    results: list[Record]


def recall(database: Database, retrieval: Retrieval, uses: Uses, user_id: str, request: Recall) -> Recalled:
    query = Query(
        request.q,
        mode=request.mode,
        limit=request.limit,
        budget=request.budget,
        bank=request.bank or None,
        teams=request.teams,
        project=request.project or None,
        exclude=request.exclude,
        situation=request.situation(),
        episodes=request.episodes,
        tags=request.tags,
    )
    if request.mode != "inject":
        found = current_first(_load(database, user_id, request.teams, retrieval.search(user_id, query)), request.q)
        return Recalled(found, render.block(found, request.max_tokens).text, [])
    given, held_back = retrieval.for_prompt(user_id, query)
    known = [held["id"] for held in held_back if held["reason"] == IN_THIS_CONTEXT]
    uses.note(user_id, [*(record["id"] for record in given), *known])
    found = said_once(list(map(rows.scrubbed, given)), gist)
    block = render.block(found, request.max_tokens)
    too_long = [record for record in found if record["id"] not in block.ids]
    held_back += [{"id": r["id"], "score": r["score"], "reason": "no room in the block"} for r in too_long]
    return Recalled([record for record in found if record["id"] in block.ids], block.text, held_back)


def search(database: Database, retrieval: Retrieval, user_id: str, request: Search) -> Page:
    end = request.offset + request.limit
    query = Query(
        request.q,
        limit=SEARCH_DEPTH,
        budget="high",
        bank=request.bank or None,
        teams=request.teams,
        project=request.project or None,
        all_projects=request.all_projects,
        scope=request.scope,
        kinds=request.kinds,
        tool=request.tool or None,
        session=request.session or None,
        tags=request.tags,
        since=request.since,
        until=request.until,
        matches_only=True,
    )
    hits = retrieval.search(user_id, query)
    if request.order == "relevance":
        page = _load(database, user_id, request.teams, hits[request.offset : end])
        return Page(current_first(page, request.q), len(hits) > end)
    found = sorted(_load(database, user_id, request.teams, hits), key=_when, reverse=request.order == "newest")
    return Page(found[request.offset : end], len(found) > end)


def reflect(database: Database, retrieval: Retrieval, user_id: str, request: Reflect) -> CitedDigest:
    query = Query(
        request.q,
        limit=request.limit,
        budget="high",
        bank=request.bank or None,
        teams=request.teams,
        project=request.project or None,
        matches_only=True,
    )
    found = sorted(_load(database, user_id, request.teams, retrieval.search(user_id, query)), key=_when)
    return CitedDigest("".join(map(_cited, found)).rstrip(), found)


def _cited(record: Record) -> str:
    successor = f", replaced by {record['replaced_by']}" if record["replaced_by"] else ""
    return f"{render.line(record).rstrip()} [{record['id']}{successor}]\n"


def _when(record: Record) -> tuple[str, str]:
    return record["stated_at"], record["created_at"]


def _load(database: Database, user_id: str, with_teams: bool, hits: list[Hit]) -> list[Record]:
    """A hit that was forgotten since it was ranked is left out."""
    if not hits:
        return []
    with database.read() as conn:
        stored = rows.by_pks(conn, user_id, [hit.pk for hit in hits], access.reader(conn, user_id, with_teams).teams)
    scored = ((stored[pk], round(float(score), 4)) for pk, score, _ in hits if pk in stored)
    return said_once([{**rows.to_record(row), "score": score} for row, score in scored], gist)
