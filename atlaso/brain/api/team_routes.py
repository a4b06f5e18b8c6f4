"""The team routes of docs/protocol.md."""

from atlaso.brain.api import compat
from atlaso.brain.api.routing import ApiCall, ApiRoute, Reply
from atlaso.brain.memories import requests
from atlaso.brain.refusal import Refusal
from atlaso.brain.worker_route import Router
from atlaso.records import ALL_BANKS

router = Router(ApiRoute)


@router.get("/v1/teams")
def list_teams(call: ApiCall) -> Reply:
    """The caller's teams."""
    return {"teams": call.memories.team_reports.describe(call.user_id)}


@router.get("/v1/teams/{team}/sync")
def sync_team(call: ApiCall, team: str, asked: requests.Changes) -> Reply:
    """What changed among a team's notes after the cursor `since`."""
    reports, asked.bank = call.memories.team_reports, ALL_BANKS
    page = reports.changes(reports.member(call.user_id, team), asked)
    return {**page._asdict(), "deposits": compat.records(page.deposits)}


@router.post("/v1/teams/{team}/share")
def share(call: ApiCall, team: str, asked: requests.Ids) -> Reply:
    """Share notes of the caller's, all or none."""
    return {"states": call.memories.team_notes.share(_person(call), team, asked.ids)}


@router.post("/v1/teams/{team}/auto")
def share_automatically(call: ApiCall, team: str, asked: requests.AutoShare) -> Reply:
    """Start or stop sharing a project's future notes."""
    call.memories.team_notes.share_automatically(_person(call), team, asked.project, asked.on)
    return {"on": asked.on}


@router.post("/v1/memories/unshare")
def unshare(call: ApiCall, asked: requests.Unshare) -> Reply:
    """Take notes back from one team, or from all."""
    return {"unshared": call.memories.team_notes.unshare(_person(call), asked.ids, asked.team)}


@router.post("/v1/memories/hide")
def hide(call: ApiCall, asked: requests.Hide) -> Reply:
    """Hide teams' notes for the caller alone, or show them again."""
    return {"ids": call.memories.team_notes.hide(call.user_id, asked.ids, asked.on)}


def _person(call: ApiCall) -> str:
    if call.caller.tool:
        raise Refusal(403, "forbidden", "an agent's tool cannot change what is shared; use the shared token")
    return call.user_id
