"""The Team page, and sharing from any page."""

from starlette.responses import Response

from atlaso.brain.web.rendering import project_names
from atlaso.brain.web.visit import Visit, form, page
from atlaso.errors import BadInput
from atlaso.records import Record, shares
from atlaso.records.shares import Share

PAGE_SIZE = 30


@page("/team")
def show_team(visit: Visit) -> Response:
    reports = visit.memories.team_reports
    if not visit.teams:
        return visit.render("team.html", member=None)
    member = reports.member(visit.user_id, visit.field("name")) if visit.field("name") else visit.teams[0]
    notes = reports.notes(member, PAGE_SIZE + 1, visit.offset(PAGE_SIZE))
    return visit.render(
        "team.html",
        member=member,
        team=next((team for team in reports.describe(visit.user_id) if team["name"] == member.team), None),
        found=[note.record for note in notes[:PAGE_SIZE]],
        rights={note.record["id"]: note for note in notes},
        has_more=len(notes) > PAGE_SIZE,
        waiting=reports.waiting(member),
        turned_down=_turned_down(visit, member.team),
        events=reports.history(member),
        projects=project_names(visit.reports.projects(visit.user_id)),
    )


@form("/team/decide")
def decide(visit: Visit) -> Response:
    if visit.field("decision") not in ("approve", "decline"):
        raise BadInput("that is no decision on a note; reload the page")
    offer = visit.field("team"), visit.field("share"), visit.field("seen")
    return visit.go_back(visit.memories.team_notes.decide(visit.user_id, *offer, visit.field("decision") == "approve"))


@form("/team/auto")
def share_automatically(visit: Visit) -> Response:
    project, on = visit.field("project"), visit.field("on") == "yes"
    if on and project not in visit.reports.projects(visit.user_id):
        raise BadInput("that is none of your projects; choose one from the list")
    visit.memories.team_notes.share_automatically(visit.user_id, visit.field("team"), project, on)
    if not on:
        return visit.go_back("auto-off")
    member = visit.memories.team_reports.member(visit.user_id, visit.field("team"))
    return visit.go_back("auto-on-waiting" if member.needs_approval else "auto-on")


@form("/memories/{id}/share")
def share(visit: Visit) -> Response:
    before = _state(visit)
    (state,) = visit.memories.team_notes.share(visit.user_id, visit.field("team"), [visit.field("id")]).values()
    return visit.go_back(f"{state}-already" if state == before else state)


@form("/memories/{id}/unshare")
def unshare(visit: Visit) -> Response:
    before = _state(visit)
    if not visit.memories.team_notes.unshare(visit.user_id, [visit.field("id")], visit.field("team"), wait=False):
        return visit.go_back("declined-already" if before == "declined" else "not-shared")
    return visit.go_back("offer-withdrawn" if before == "waiting" else "unshared")


@form("/memories/{id}/hide")
def hide(visit: Visit) -> Response:
    on = visit.field("on") == "yes"
    if not visit.memories.team_notes.hide(visit.user_id, [visit.field("id")], on):
        return visit.go_back("not-shared")
    return visit.go_back("hidden" if on else "shown")


def _state(visit: Visit) -> str | None:
    """Gives the state of the form's note in the form's team, if the note is the user's own."""
    id_ = visit.field("id")
    return visit.memories.team_reports.offered(visit.user_id, [id_])[id_].get(visit.field("team"))


def _turned_down(visit: Visit, team: str) -> list[tuple[Share, Record]]:
    """Gives the user's own notes that a maintainer has lately declined or taken out."""
    lately = shares.lately_turned_down(visit.memories.team_reports.shares_of(visit.user_id), team)[:PAGE_SIZE]
    notes = {note["id"]: note for note in visit.memories.get(visit.user_id, [share["id"] for share in lately])}
    return [(share, notes[share["id"]]) for share in lately if share["id"] in notes]
