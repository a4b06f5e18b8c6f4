"""The memory routes of docs/protocol.md."""

from typing import Any

from atlaso.brain.accounts import note_capture
from atlaso.brain.api import compat
from atlaso.brain.api.routing import Call, route
from atlaso.brain.memories import requests
from atlaso.brain.memories.rows import no_such_memory
from atlaso.domain import render
from atlaso.domain.records import CAPABILITIES

Reply = dict[str, Any]


def recall(call: Call) -> Reply:
    asked = call.body(requests.Recall)
    found = call.memories.recall(call.user_id, asked)
    reply = {"results": compat.records(call.readable(found.results)), "additional_context": found.additional_context}
    return {**reply, "held_back": found.held_back} if asked.explain else reply


def batch(call: Call) -> Reply:
    items = call.body(requests.Batch).items
    outcomes = call.memories.store(call.user_id, items, call.caller.tool, decode=compat.plain_item)
    if any(outcome["status"] == "added" for outcome in outcomes):
        note_capture(call.request, call.caller)
    return {"results": outcomes}


def recent(call: Call) -> Reply:
    asked = call.query(requests.Recent)
    search = requests.Search(all_projects=True, bank=asked.bank, limit=asked.limit, kinds=call.readable_kinds())
    page = call.memories.search(call.user_id, search)
    return {"deposits": compat.records(page.results)}


def sync(call: Call) -> Reply:
    page = call.memories.changes(call.user_id, call.query(requests.Changes))
    return {**page._asdict(), "deposits": compat.records(call.readable(page.deposits))}


def ambient(call: Call) -> Reply:
    asked = call.query(requests.Briefing)
    chosen = call.memories.briefing(call.user_id, asked)
    return {"block": render.block(chosen, asked.max_tokens).text or None, "results": compat.records(chosen)}


def search(call: Call) -> Reply:
    asked = call.body(requests.Search)
    asked.kinds = asked.kinds or call.readable_kinds()
    page = call.memories.search(call.user_id, asked)
    return {"results": compat.records(page.results), "has_more": page.has_more}


def get(call: Call) -> Reply:
    asked = call.body(requests.Get)
    return {"results": compat.records(call.memories.get(call.user_id, asked.ids, asked.bank))}


def timeline(call: Call) -> Reply:
    found = call.memories.timeline(call.user_id, call.request.path_params["id"], call.query(requests.Timeline))
    return {"results": compat.records(call.readable(found))}


def reflect(call: Call) -> Reply:
    reflection = call.memories.reflect(call.user_id, call.body(requests.Reflect))
    return {"digest": reflection.digest, "results": compat.records(call.readable(reflection.results))}


def edit(call: Call) -> Reply:
    edited = call.memories.edit(call.user_id, call.request.path_params["id"], call.body(requests.Edit))
    return compat.records([edited])[0]


def delete(call: Call) -> Reply:
    wanted = requests.Forget.parse({"ids": [call.request.path_params["id"]]})
    if not call.memories.forget(call.user_id, wanted).forgotten:
        raise no_such_memory()
    return {"deleted": True}


def forget(call: Call) -> Reply:
    return call.memories.forget(call.user_id, call.body(requests.Forget))._asdict()


def cleanup(call: Call) -> Reply:
    return call.memories.cleanup(call.user_id, call.body(requests.Cleanup))._asdict()


def stats(call: Call) -> Reply:
    return call.memories.stats(call.user_id, call.query(requests.InBank).bank)


def projects(call: Call) -> Reply:
    return {"projects": call.memories.projects(call.user_id, call.query(requests.InBank).bank)}


def health(call: Call) -> Reply:
    state = call.request.app.state
    state.readiness.check()
    return {
        "deposit_count": call.memories.count(call.user_id, call.query(requests.Health).bank),
        "pending": state.retrieval.pending(call.user_id),
        "embedding": state.retrieval.state(),
        "capabilities": CAPABILITIES,
    }


ROUTES = [
    route("POST", "/v1/recall", recall),  # first, because routes are tried in order
    route("POST", "/v1/memories/batch", batch),
    route("GET", "/v1/memories", recent),
    route("GET", "/v1/memories/sync", sync),
    route("GET", "/v1/ambient", ambient),
    route("POST", "/v1/search", search),
    route("POST", "/v1/memories/get", get),
    route("GET", "/v1/memories/{id}/timeline", timeline),
    route("POST", "/v1/reflect", reflect),
    route("PATCH", "/v1/memories/{id}", edit),
    route("DELETE", "/v1/memories/{id}", delete),
    route("POST", "/v1/memories/forget", forget),
    route("POST", "/v1/cleanup", cleanup),
    route("GET", "/v1/stats", stats),
    route("GET", "/v1/projects", projects),
    route("GET", "/v1/health", health),
    *compat.ROUTES,
]
