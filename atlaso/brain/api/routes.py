"""The memory routes of docs/protocol.md."""

from atlaso.brain.accounts import devices, note_capture, users
from atlaso.brain.api import compat
from atlaso.brain.api.routing import AnyProtocolRoute, ApiCall, ApiRoute, Reply
from atlaso.brain.memories import requests
from atlaso.brain.memories.rows import no_such_memory
from atlaso.brain.worker_route import Router
from atlaso.recall import briefing, render

router = Router(ApiRoute)
any_protocol = Router(AnyProtocolRoute)


@router.post("/v1/recall")  # first, because routes are tried in order
def recall(call: ApiCall, asked: requests.Recall) -> Reply:
    """The personal memories and the project's that best answer `q`, with the block for a model."""
    asked.episodes &= not call.is_core
    found = call.memories.recall(call.user_id, asked)
    reply = {"results": compat.records(found.results), "additional_context": found.additional_context}
    return {**reply, "held_back": found.held_back} if asked.explain else reply


@router.post("/v1/memories/batch")
def batch(call: ApiCall, asked: requests.NewItems) -> Reply:
    """Store items. Any batch is safe to send again."""
    outcomes = call.memories.store(call.user_id, asked.items, call.caller.tool, compat.plain_item, asked.sent_at)
    added = [outcome["id"] for outcome in outcomes if outcome["status"] == "added"]
    if said_at := added and call.request.app.state.reports.last_stated(call.user_id, added):
        note_capture(call.request, call.caller, said_at)
    return {"results": outcomes}


@router.get("/v1/memories")
def recent(call: ApiCall, asked: requests.Recent) -> Reply:
    """Every project's records, newest first."""
    search = requests.Search(
        all_projects=True, bank=asked.bank, teams=asked.teams, limit=asked.limit, kinds=call.readable_kinds()
    )
    page = call.memories.search(call.user_id, search)
    # A connector shows these at the start of a chat, and does not look whether they still hold.
    found = [record for record in page.results if not (call.is_core and record["replaced_by"])]
    return {"deposits": compat.records(found)}


@router.get("/v1/memories/sync")
def sync(call: ApiCall, asked: requests.Changes) -> Reply:
    """What changed after the cursor `since`."""
    page = call.memories.changes(call.user_id, asked)
    return {
        **page._asdict(),
        "deposits": compat.records(call.readable(page.deposits)),
        "teams": call.memories.team_reports.heads(call.user_id),
        "revoked_tools": devices.revocations(call.request.app.state.database, call.caller.device_id),
    }


@router.get("/v1/ambient")
def ambient(call: ApiCall, asked: requests.Briefing) -> Reply:
    """The briefing for the start of a session."""
    chosen = call.memories.briefing(call.user_id, asked)
    whole, listed = briefing.apart(chosen)
    return {
        "block": render.block(whole, asked.max_tokens, listed=listed).text or None,
        "results": compat.records(chosen),
    }


@router.post("/v1/search")
def search(call: ApiCall, asked: requests.Search) -> Reply:
    """A page of records, by words and filters."""
    asked.kinds = asked.kinds or call.readable_kinds()
    page = call.memories.search(call.user_id, asked)
    return {"results": compat.records(page.results), "has_more": page.has_more}


@router.post("/v1/memories/get")
def get(call: ApiCall, asked: requests.Get) -> Reply:
    """Records by id, without the unknown ones."""
    found = call.memories.get(call.user_id, asked.ids, asked.bank, asked.teams)
    if asked.fetch:
        call.memories.count_fetches(call.user_id, found)
    return {"results": compat.records(found)}


@router.get("/v1/memories/{id}/timeline")
def timeline(call: ApiCall, id: str, asked: requests.Timeline) -> Reply:
    """A record among its neighbours."""
    found = call.memories.timeline(call.user_id, id, asked)
    return {"results": compat.records(call.readable(found))}


@router.post("/v1/reflect")
def reflect(call: ApiCall, asked: requests.Reflect) -> Reply:
    """The matches, oldest first."""
    reflection = call.memories.reflect(call.user_id, asked)
    return {"digest": reflection.digest, "results": compat.records(call.readable(reflection.results))}


@router.patch("/v1/memories/{id}")
def edit(call: ApiCall, id: str, asked: requests.Edit) -> Reply:
    """Change a record."""
    edited = call.memories.edit(call.user_id, id, asked, teams=not call.caller.tool)
    return compat.records([edited])[0]


@router.delete("/v1/memories/{id}")
def delete(call: ApiCall, id: str) -> Reply:
    """Forget one record for good."""
    wanted = requests.Forget.parse({"ids": [id]})
    if not call.memories.forget(call.user_id, wanted).forgotten:
        raise no_such_memory()
    return {"deleted": True}


@router.post("/v1/memories/forget")
def forget(call: ApiCall, asked: requests.Forget) -> Reply:
    """Forget records, a session or a project for good."""
    return call.memories.forget(call.user_id, asked)._asdict()


@router.post("/v1/mentions")
def settle_mentions(call: ApiCall, asked: requests.Mentions) -> Reply:
    """Erase or keep likely mentions of what was forgotten or edited away."""
    call.memories.settle_mentions(call.user_id, asked)
    return {"settled": True}


@router.get("/v1/traces")
def traces(call: ApiCall) -> Reply:
    """Whether removed text may still be in the brain's files."""
    return {"traces": call.memories.has_traces()}


@router.post("/v1/cleanup")
def cleanup(call: ApiCall, asked: requests.Cleanup) -> Reply:
    """Drop old work history."""
    return call.memories.cleanup(call.user_id, asked)._asdict()


@router.get("/v1/review")
def review(call: ApiCall, asked: requests.Review) -> Reply:
    """The notes that want a look from their user, each with its `reason`."""
    queue = call.memories.to_review(call.user_id, asked)
    found = {record["id"]: record for record in call.memories.get(call.user_id, [entry.id for entry in queue])}
    return {"results": [{**found[entry.id], "reason": entry.reason} for entry in queue if entry.id in found]}


@router.get("/v1/stats")
def stats(call: ApiCall, asked: requests.InBank) -> Reply:
    """Counts by kind, scope, tool and bank."""
    return call.memories.stats(call.user_id, asked.bank)


@router.get("/v1/projects")
def projects(call: ApiCall, asked: requests.InBank) -> Reply:
    """Each project with its count, the latest first."""
    return {"projects": call.memories.projects(call.user_id, asked.bank)}


@router.post("/v1/projects/move")
def move_project(call: ApiCall, asked: requests.MoveProject) -> Reply:
    """Move one project's records into another."""
    return {"moved": call.memories.move_project(call.user_id, asked)}


@router.post("/v1/projects/branch")
def set_branch_fate(call: ApiCall, asked: requests.BranchFate) -> Reply:
    """Say what became of a branch that has notes."""
    return {"changed": call.memories.set_branch_fate(call.user_id, asked)}


@any_protocol.get("/v1/health")
def health(call: ApiCall, asked: requests.Health) -> Reply:
    """The caller's counts, and the state of the embedding model."""
    state = call.request.app.state
    state.readiness.check()
    return {
        "deposit_count": call.memories.count(call.user_id, asked.bank),
        "pending": state.retrieval.pending(call.user_id),
        "embedding": state.retrieval.state(),
        "user_name": users.name_of(state.database, call.user_id),
    }
