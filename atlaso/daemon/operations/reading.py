"""Operations that read. Those that the local copy can answer fall back to it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from atlaso.capture.handoff import latest
from atlaso.daemon.operations.reflecting import reasoned_answer
from atlaso.daemon.operations.request import Request, bounded
from atlaso.errors import BadInput, SignedOut, StorageError, Unavailable
from atlaso.forgetting.mentions import is_history
from atlaso.notes.writer import endpoint
from atlaso.records import KINDS, MAX_QUERY, NO_PROJECT, SHORT_ID, Kind, Record, week
from atlaso.store.local_recall import LocalRecall
from atlaso.sync.api import BrainApi, Results, SearchFilters
from atlaso.sync.round import send_counts
from atlaso.system import late_hooks

MOST_RESULTS = 100
_LATE_HOOKS_SECONDS, _COUNTING_SECONDS = 2, 0.2
Fields = dict[str, Any]


def recall(request: Request, query: str, limit: int) -> Fields:
    query, budget = request.text(query, "the query", MAX_QUERY), request.settings.recall_budget
    bounded(limit, "limit", 1, MOST_RESULTS)
    return _or_from_local_copy(
        request,
        lambda brain: Results(brain.recall(query, project=request.project, limit=limit, budget=budget).records),
        lambda local: local.search(query, limit),
    )


def recent(request: Request, limit: int, kinds: list[Kind]) -> Fields:
    bounded(limit, "limit", 1, MOST_RESULTS)
    filters = SearchFilters(kinds=_known(kinds), order="newest")
    return _or_from_local_copy(
        request,
        lambda brain: brain.search(None, request.project, filters, limit),
        lambda local: local.newest(kinds or KINDS, limit),
    )


def get(request: Request, ids: list[str]) -> Fields:
    bounded(len(ids), "the number of ids", 1, MOST_RESULTS)
    wanted = request.full_ids(ids)
    by_an_agent = bool(request.tool)
    found = _or_from_local_copy(
        request, lambda brain: Results(brain.get(wanted, fetch=by_an_agent)), lambda local: local.get(wanted)
    )
    if by_an_agent:
        with suppress(StorageError):
            request.store.counts(request.account).add(fetched=len(found["records"]), lock_timeout=_COUNTING_SECONDS)
    return found


def projects_of(request: Request, ids: list[str]) -> list[str]:
    """Gives the projects that these records belong to, without counting as a use of them."""
    bounded(len(ids), "the number of ids", 1, MOST_RESULTS)
    store, account, wanted = request.store, request.account, request.full_ids(ids)
    known = {record["id"]: record for record in store.local_copy(account).get(wanted)}
    if any(map(store.outbox(account).holds, wanted)):
        known |= {record["id"]: record for record in store.outbox(account).records() if record["id"] in wanted}
    if unknown := [id_ for id_ in wanted if id_ not in known]:
        with suppress(Unavailable, SignedOut):
            known |= {record["id"]: record for record in request.brain().get(unknown)}
    projects = sorted({record["project"] or NO_PROJECT for record in known.values() if record["scope"] != "personal"})
    if request.tool and any(map(store.projects.paused().cover, projects)):
        raise BadInput("that id belongs to a project in which the user has paused the memory")
    return projects


def search(request: Request, query: str | None, filters: SearchFilters, limit: int, offset: int) -> Fields:
    _known(filters["kinds"])
    filters["session"] = request.full_session(filters.get("session"))
    filters["tags"] = [request.text(tag, "a tag", MAX_QUERY) for tag in filters["tags"]]
    query = request.text(query, "the query", MAX_QUERY) if query else None
    limit, offset = bounded(limit, "limit", 1, MOST_RESULTS), bounded(offset, "offset", 0, 10_000)
    return _found(request, request.brain().search(query, request.project, filters, limit, offset))


def timeline(request: Request, id_: str, before: int, after: int) -> Fields:
    before, after = bounded(before, "before", 0, 50), bounded(after, "after", 0, 50)
    return _found(request, Results(request.brain().timeline(request.full_ids([id_])[0], before, after)))


def handoff(request: Request, branch: str) -> Record | None:
    request.catch_up()  # the work may have been done on another device
    return latest(request.store, request.account, request.view, branch)


def reflect(request: Request, topic: str, limit: int) -> Fields:
    topic = request.text(topic, "the topic", MAX_QUERY)
    text, records = request.brain().reflect(topic, request.project, bounded(limit, "limit", 1, 50))
    still_there = _unforgotten(request, records)
    gone = [record["id"][:SHORT_ID] for record in records if record not in still_there]
    lines = [line for line in text.splitlines() if not any(id_ in line for id_ in gone)]
    if still_there and endpoint.is_configured(request.settings):
        with suppress(Unavailable):
            lines[:0] = [reasoned_answer(request.settings, request.runtime.brains.vault, topic, still_there), ""]
    return {"text": "\n".join(lines), "records": still_there}


def stats(request: Request) -> Fields:
    """Without the brain, the week is this device's alone, and the counts that only the brain has are None."""
    late_hooks.wait_for(request.store.folder, _LATE_HOOKS_SECONDS)
    request.require_access()
    with suppress(StorageError):
        request.catch_up()
    counts = request.store.counts(request.account)
    try:
        brain = request.brain()
        with suppress(StorageError):
            send_counts(counts, brain)
        days = brain.this_week()
        return {**brain.stats(), **week.totals(days), "days": days}
    except (Unavailable, SignedOut, StorageError) as cause:
        found = {**request.local_copy.stats(request.view.bank), "offline": str(cause)}
    days = [dict.fromkeys(week.LABELS) | day for day in counts.by_day()]
    return {**found, **dict.fromkeys(week.LABELS), **week.totals(days, week.ON_A_DEVICE), "days": days}


def projects(request: Request) -> list[Fields]:
    return request.brain().projects()


def _known(kinds: list[Kind]) -> list[Kind]:
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise BadInput(f"{unknown[0]!r} is not a kind of memory; choose from {', '.join(KINDS)}")
    return kinds


def _or_from_local_copy(
    request: Request, ask: Callable[[BrainApi], Results], locally: Callable[[LocalRecall], list[Record]]
) -> Fields:
    account = request.account
    try:
        return _found(request, ask(request.brain()))
    except (Unavailable, SignedOut, StorageError):
        records = locally(LocalRecall(request.store, account, request.view))
        return {"records": _unpaused(request, records), "offline": True}


def _found(request: Request, results: Results) -> Fields:
    return {"records": _unpaused(request, _unforgotten(request, results.records)), "has_more": results.has_more}


def _unpaused(request: Request, records: list[Record]) -> list[Record]:
    """An agent is given nothing of a paused project, by whatever way it asks. The user's own commands are."""
    if not request.tool:
        return records
    paused = request.store.projects.paused()
    return [record for record in records if not paused.cover(record["project"])]


def _unforgotten(request: Request, records: list[Record]) -> list[Record]:
    """Until the brain has heard of a forget, it still gives the note, and the quotes that the copy has lost."""
    outbox = request.outbox
    records = [record for record in records if not outbox.was_forgotten(record["id"])]
    if not outbox.forget_requests():
        return records
    texts = {r["id"]: r["text"] for r in request.local_copy.get([r["id"] for r in records])}
    return [record for record in records if not is_history(record) or texts.get(record["id"]) == record["text"]]
