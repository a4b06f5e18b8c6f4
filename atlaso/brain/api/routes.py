"""The memory and team routes of docs/protocol.md. `/openapi.json` publishes their docstrings."""

from typing import Annotated

from fastapi import Query

from atlaso.binding.accepting import is_proposal
from atlaso.binding.rules import ONLY_THE_USER
from atlaso.brain.accounts import callers, devices, users
from atlaso.brain.api import compat
from atlaso.brain.api.routing import AnyProtocolCall, ApiCall, Call, Reply, json_router
from atlaso.brain.memories import requests
from atlaso.brain.memories.rows import no_such_memory
from atlaso.brain.refusal import Refusal
from atlaso.errors import BadInput
from atlaso.recall import briefing, render
from atlaso.records import ALL_BANKS

router = json_router()


@router.post("/v1/recall", response_model=None)  # checking the reply would take a prompt through another thread
def recall(call: Call, asked: requests.Recall) -> Reply:
    """The personal memories and the project's that best answer `q`, with the block for a model.

    `mode` `search` gives the best `limit`. `inject` gives only what is worth a model's attention, and without `branch`
    no note of an unmerged one. `reader` is the tool that will read them, and `exclude` lists ids that it has. `explain`
    adds `held_back`, the near misses as `{id, score, reason}`.
    """
    asked.episodes &= not call.is_core
    found = call.memories.recall(call.user_id, asked)
    reply = {"results": compat.records(found.results), "additional_context": found.additional_context}
    return {**reply, "held_back": found.held_back} if asked.explain else reply


@router.post("/v1/memories/batch")
def batch(call: Call, asked: requests.NewItems) -> Reply:
    """Store items. Any batch is safe to send again."""
    outcomes = call.memories.store(call.user_id, asked.items, call.caller.tool, compat.plain_item, asked.sent_at)
    added = [outcome["id"] for outcome in outcomes if outcome["status"] == "added"]
    said_at = call.state.reports.last_stated(call.user_id, added) if added else None
    if said_at:
        callers.note_capture(call.database, call.caller, said_at)
    return {"results": outcomes}


@router.get("/v1/memories")
def recent(call: Call, asked: Annotated[requests.Recent, Query()]) -> Reply:
    """Every project's records, newest first."""
    search = requests.Search(
        all_projects=True, bank=asked.bank, teams=asked.teams, limit=asked.limit, kinds=call.readable_kinds()
    )
    page = call.memories.search(call.user_id, search)
    # A connector shows these at the start of a chat, and does not look whether they still hold.
    found = [record for record in page.results if not (call.is_core and record["replaced_by"])]
    return {"deposits": compat.records(found)}


@router.get("/v1/memories/sync")
def sync(call: Call, asked: Annotated[requests.Changes, Query()]) -> Reply:
    """What changed after the cursor `since`.

    `mark` names the last entry given. A brain that no longer has it was restored by hand, and starts a new epoch.
    """
    page = call.memories.changes(call.user_id, asked)
    return {
        **page._asdict(),
        "deposits": compat.records(call.readable(page.deposits)),
        "teams": call.memories.team_reports.heads(call.user_id),
        "revoked_tools": devices.revocations(call.database, call.caller.device_id),
    }


@router.get("/v1/ambient")
def ambient(call: Call, asked: Annotated[requests.Briefing, Query()]) -> Reply:
    """The briefing for the start of a session."""
    chosen = call.memories.briefing(call.user_id, asked)
    whole, listed = briefing.apart(chosen)
    return {
        "block": render.block(whole, asked.max_tokens, listed=listed).text or None,
        "results": compat.records(chosen),
    }


@router.post("/v1/search")
def search(call: Call, asked: requests.Search) -> Reply:
    """A page of the personal records and the project's, by words and filters.

    Without `q` it lists by date, and with it pages through the best 200 matches. A record must have all of `tags`.
    """
    asked.kinds = asked.kinds or call.readable_kinds()
    page = call.memories.search(call.user_id, asked)
    return {"results": compat.records(page.results), "has_more": page.has_more}


@router.post("/v1/memories/get")
def get(call: Call, asked: requests.Get) -> Reply:
    """Records by id, without the unknown ones.

    They come in the order asked. `fetch` says that an agent asked to read them, and adds one to each note's `fetches`.
    """
    found = call.memories.get(call.user_id, asked.ids, asked.bank, asked.teams)
    if asked.fetch:
        call.memories.count_fetches(call.user_id, found)
    return {"results": compat.records(found)}


@router.get("/v1/memories/{id}/timeline")
def timeline(call: Call, id: str, asked: Annotated[requests.Timeline, Query()]) -> Reply:
    """A record among its neighbours in its session, or else in its project."""
    found = call.memories.timeline(call.user_id, id, asked)
    return {"results": compat.records(call.readable(found))}


@router.post("/v1/reflect")
def reflect(call: Call, asked: requests.Reflect) -> Reply:
    """The matches, oldest first, and as `digest` the same in dated lines with ids."""
    reflection = call.memories.reflect(call.user_id, asked)
    return {"digest": reflection.digest, "results": compat.records(call.readable(reflection.results))}


@router.patch("/v1/memories/{id}")
def edit(call: Call, id: str, asked: requests.Edit) -> Reply:
    """Change a record.

    `replaced_by: null` undoes a replacement. `details` are merged into its own, and an empty value removes one. Alone,
    they do not count as an edit by the user.
    """
    _refuse_a_tool_binding_rules(call, [id])
    edited = call.memories.edit(call.user_id, id, asked, teams=not call.caller.tool)
    return compat.records([edited])[0]


@router.delete("/v1/memories/{id}")
def delete(call: Call, id: str) -> Reply:
    """Forget one record for good."""
    wanted = requests.Forget.parse({"ids": [id]})
    _refuse_a_tool_binding_rules(call, [id])
    if not call.memories.forget(call.user_id, wanted).forgotten:
        raise no_such_memory()
    return {"deleted": True}


@router.post("/v1/memories/forget")
def forget(call: Call, asked: requests.Forget) -> Reply:
    """Forget records, a session or a project for good.

    `until` and `bank` narrow a session or a project. With `even_unknown`, ids that the brain lacks are refused from now
    on too. A merged note among `ids` takes its originals along, unless `with_originals` is false. What a forgotten
    record had replaced passes to its successor, or is current again. The reply's `derived` lists the records of which
    nothing was left once its quotes were cut, and the notes that were merged from it.

    With `rewound`, `ids` are the episodes of turns that the user took back, and `rewound` lists the notes that those
    turns stated. Notes that rest on them alone go too, no quote is cut, and the feed lists all as expired.
    """
    _refuse_a_tool_binding_rules(call, asked.ids or [], asked.project, asked.session)
    return call.memories.forget(call.user_id, asked)._asdict()


@router.post("/v1/mentions")
def settle_mentions(call: Call, asked: requests.Mentions) -> Reply:
    """Erase or keep likely mentions of what was forgotten or edited away.

    Each is named by a record's id, `-`, and a key from its `mentions`. Unknown ones are skipped.
    """
    call.memories.settle_mentions(call.user_id, asked)
    return {"settled": True}


@router.get("/v1/traces")
def traces(call: Call) -> Reply:
    """Whether removed text may still be in the brain's files."""
    return {"traces": call.memories.has_traces()}


@router.post("/v1/cleanup")
def cleanup(call: Call, asked: requests.Cleanup) -> Reply:
    """Drop old work history, in every bank.

    A time in the future is refused. `compact: false` leaves the file its size, and holds up no writer.
    """
    return call.memories.cleanup(call.user_id, asked)._asdict()


@router.get("/v1/review")
def review(call: Call, asked: Annotated[requests.Review, Query()]) -> Reply:
    """The notes that want a look from their user, each with its `reason`. Proposed rules come first.

    `new` adds those that the user has not seen. A `proposal` is `{blocks, protects, said, checked, stopped,
    latest_stopped}`: what accepting would bind, the user's words, and how many recorded calls it was tried on and would
    have stopped. `said` and `latest_stopped` list `{id, at, text}`, with an episode's or an observation's id.
    """
    queue = call.memories.to_review(call.user_id, asked)
    found = {record["id"]: record for record in call.memories.get(call.user_id, [entry.id for entry in queue])}
    results: Reply = {entry.id: {**found[entry.id], "reason": entry.reason} for entry in queue if entry.id in found}
    for id_, proposal in call.memories.evidence(call.user_id, list(filter(is_proposal, found.values()))).items():
        results[id_]["proposal"] = proposal
    return {"results": list(results.values())}


@router.get("/v1/stats")
def stats(call: Call, asked: Annotated[requests.InBank, Query()]) -> Reply:
    """Counts by kind, scope, tool and bank."""
    return call.memories.stats(call.user_id, asked.bank)


@router.get("/v1/counts")
def this_week(call: Call) -> Reply:
    """What the memory did on each of the last seven days, oldest first.

    Each has `day`, `learned`, `repeated`, and the counts of `DayCounts` summed over devices.
    """
    return {"days": call.memories.this_week(call.user_id)}


@router.post("/v1/counts")
def save_counts(call: Call, asked: requests.DeviceCounts) -> Reply:
    """Take one device's totals by day. They are safe to send again.

    `counter` is random for each sender, and the brain keeps the highest that it has sent for a day.
    """
    call.memories.save_counts(call.user_id, asked)
    return {"saved": True}


@router.get("/v1/projects")
def projects(call: Call, asked: Annotated[requests.InBank, Query()]) -> Reply:
    """Each project with its count, the latest first."""
    return {"projects": call.memories.projects(call.user_id, asked.bank)}


@router.post("/v1/projects/move")
def move_project(call: Call, asked: requests.MoveProject) -> Reply:
    """Move one project's records into another.

    With `lasting`, the old key means the new one for good.
    """
    _refuse_a_tool_binding_rules(call, [], asked.source)
    return {"moved": call.memories.move_project(call.user_id, asked)}


@router.post("/v1/projects/branch")
def set_branch_fate(call: Call, asked: requests.BranchFate) -> Reply:
    """Say what became of a branch that has notes."""
    return {"changed": call.memories.set_branch_fate(call.user_id, asked)}


@router.get("/v1/health")
def health(call: AnyProtocolCall, asked: Annotated[requests.Health, Query()]) -> Reply:
    """The caller's counts, and the state of the embedding model.

    `state` is `ready`, `loading`, `missing` or `off`. It answers 503 if the database takes no writes.
    """
    state = call.state
    state.readiness.check()
    return {
        "deposit_count": call.memories.count(call.user_id, asked.bank),
        "pending": state.retrieval.pending(call.user_id),
        "embedding": state.retrieval.state(),
        "user_name": users.name_of(state.database, call.user_id),
    }


@router.get("/v1/teams")
def list_teams(call: Call) -> Reply:
    """The caller's teams, each with the projects that the caller shares automatically as `auto`."""
    return {"teams": call.memories.team_reports.describe(call.user_id)}


@router.get("/v1/shares")
def list_shares(call: Call) -> Reply:
    """What has become of each note that the caller offered to a team."""
    return {"shares": call.memories.team_reports.shares_of(call.user_id)}


@router.get("/v1/teams/{team}/sync")
def sync_team(call: Call, team: str, asked: Annotated[requests.Changes, Query()]) -> Reply:
    """What changed among a team's notes after the cursor `since`.

    A note that the caller is not given comes as a tombstone.
    """
    reports, asked.bank = call.memories.team_reports, ALL_BANKS
    page = reports.changes(reports.member(call.user_id, team), asked)
    return {**page._asdict(), "deposits": compat.records(page.deposits)}


@router.post("/v1/teams/{team}/share")
def share(call: Call, team: str, asked: requests.Ids) -> Reply:
    """Share notes of the caller's, all or none."""
    return {"states": call.memories.team_notes.share(_person(call), team, asked.ids)}


@router.post("/v1/teams/{team}/auto")
def share_automatically(call: Call, team: str, asked: requests.AutoShare) -> Reply:
    """Start or stop sharing a project's future notes."""
    call.memories.team_notes.share_automatically(_person(call), team, asked.project, asked.on)
    return {"on": asked.on}


@router.post("/v1/memories/unshare")
def unshare(call: Call, asked: requests.Unshare) -> Reply:
    """Take notes back from one team, or from all. An id may be the author's or the team's."""
    return {"unshared": call.memories.team_notes.unshare(_person(call), asked.ids, asked.team)}


@router.post("/v1/memories/hide")
def hide(call: Call, asked: requests.Hide) -> Reply:
    """Hide teams' notes for the caller alone, or show them again. The reply has the ids that are a team's."""
    return {"ids": call.memories.team_notes.hide(call.user_id, asked.ids, asked.on)}


def _person(call: ApiCall) -> str:
    if call.caller.tool:
        raise Refusal(403, "forbidden", "an agent's tool cannot change what is shared; use the shared token")
    return call.user_id


def _refuse_a_tool_binding_rules(
    call: ApiCall, ids: list[str], project: str | None = None, session: str | None = None
) -> None:
    """An agent's tool may change or forget anything but a binding rule."""
    if not call.caller.tool:
        return
    prefixes = tuple(id_.strip().lower() for id_ in ids)
    for rule in call.memories.binding_rules(call.user_id):
        is_from_there = (project and rule["project"] == project) or (session and rule["session"] == session)
        if rule["id"].startswith(prefixes) or is_from_there:
            raise BadInput(ONLY_THE_USER)
