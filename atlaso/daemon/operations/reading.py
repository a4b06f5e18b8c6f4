"""Operations that read. Those that the local copy can answer fall back to it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from atlaso.brain_client.records import objects_in, records_in
from atlaso.daemon import llm
from atlaso.daemon.operations.request import Request, bounded, plain_id
from atlaso.domain.records import ALL_BANKS, KINDS, MAX_QUERY, Kind, Record
from atlaso.errors import BadInput, SignedOut, Unavailable
from atlaso.store.replica_recall import ReplicaRecall

MOST_RESULTS = 100
Fields = dict[str, Any]


def recall(request: Request, query: str, limit: int) -> Fields:
    fields = {"q": request.text(query, "the query", MAX_QUERY), "limit": bounded(limit, "limit", 1, MOST_RESULTS)}
    fields |= {"project": request.project, "budget": request.settings.recall_budget}
    return _or_offline(request, "/v1/recall", fields, lambda local: local.recall(str(fields["q"]), limit, inject=False))


def recent(request: Request, limit: int, kinds: list[Kind]) -> Fields:
    bounded(limit, "limit", 1, MOST_RESULTS)
    fields = {"project": request.project, "kinds": _known(kinds), "order": "newest", "limit": limit}
    return _or_offline(request, "/v1/search", fields, lambda local: local.newest(kinds or KINDS, limit))


def get(request: Request, ids: list[str]) -> Fields:
    bounded(len(ids), "the number of ids", 1, MOST_RESULTS)
    wanted = list(map(plain_id, ids))
    return _or_offline(request, "/v1/memories/get", {"ids": wanted}, lambda local: local.get(wanted))


def search(request: Request, query: str | None, filters: Fields, limit: int, offset: int) -> Fields:
    _known(filters["kinds"])
    fields = {name: value for name, value in filters.items() if value}
    fields["tags"] = [request.text(tag, "a tag", MAX_QUERY) for tag in filters["tags"]]
    fields["q"] = request.text(query, "the query", MAX_QUERY) if query else None
    fields |= {"limit": bounded(limit, "limit", 1, MOST_RESULTS), "offset": bounded(offset, "offset", 0, 10_000)}
    return _found(request, request.ask("POST", "/v1/search", fields | {"project": request.project}))


def timeline(request: Request, id_: str, before: int, after: int) -> Fields:
    fields = {"before": bounded(before, "before", 0, 50), "after": bounded(after, "after", 0, 50)}
    return _found(request, request.ask("GET", f"/v1/memories/{plain_id(id_)}/timeline", fields))


def reflect(request: Request, topic: str, limit: int) -> Fields:
    topic = request.text(topic, "the topic", MAX_QUERY)
    reply = request.ask(
        "POST", "/v1/reflect", {"q": topic, "project": request.project, "limit": bounded(limit, "limit", 1, 50)}
    )
    text, records = str(reply.get("digest") or ""), records_in(reply)
    if records and llm.is_configured(request.settings):
        with suppress(Unavailable):
            text = f"{llm.reflect(request.settings, request.runtime.brains.vault, topic, records)}\n\n{text}"
    return {"text": text, "records": records}


def stats(request: Request) -> Fields:
    return request.ask("GET", "/v1/stats", {"bank": request.view.bank or ALL_BANKS})


def projects(request: Request) -> list[Fields]:
    return objects_in(request.ask("GET", "/v1/projects", {"bank": request.view.bank or ALL_BANKS}), "projects")


def _known(kinds: list[Kind]) -> list[Kind]:
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise BadInput(f"{unknown[0]!r} is not a kind of memory; choose from {', '.join(KINDS)}")
    return kinds


def _or_offline(
    request: Request, path: str, fields: Fields, locally: Callable[[ReplicaRecall], list[Record]]
) -> Fields:
    account = request.account
    try:
        return _found(request, request.ask("POST", path, fields))
    except (Unavailable, SignedOut):
        return {"records": locally(request.store.offline(account, request.view)), "offline": True}


def _found(request: Request, reply: Fields) -> Fields:
    outbox = request.store.outbox(request.account)  # the brain may not have heard of a forget yet
    records = [record for record in records_in(reply) if not outbox.was_forgotten(record["id"])]
    return {"records": records, "has_more": bool(reply.get("has_more"))}
