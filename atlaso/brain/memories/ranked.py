"""The reads that go through ranking: recall, search by words, and reflect."""

from typing import Any, NamedTuple

from atlaso.brain.memories.reading import Page, Reading
from atlaso.brain.memories.requests import Recall, Reflect, Search
from atlaso.brain.memories.rows import scrubbed
from atlaso.brain.retrieval import Query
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


class Ranking(Reading):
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
            page = _shown(hits[request.offset : end])
            return Page(current_first(page, request.q), len(hits) > end)
        found = sorted(_shown(hits), key=_when, reverse=request.order == "newest")
        return Page(found[request.offset : end], len(found) > end)

    def reflect(self, user_id: str, request: Reflect) -> CitedDigest:
        query = _query(request, "limit", budget="high", matches_only=True)
        found = sorted(_shown(self.retrieval.search(user_id, query)), key=_when)
        return CitedDigest("\n".join(map(_cited, found)), found)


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
