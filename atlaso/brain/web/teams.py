"""The Team page, and sharing from any page."""

from starlette.responses import Response

from atlaso.brain.web.rendering import project_names
from atlaso.brain.web.visit import Visit, form, page
from atlaso.errors import BadInput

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
        events=reports.history(member),
        projects=project_names(visit.reports.projects(visit.user_id)),
    )


@form("/team/decide")
def decide(visit: Visit) -> Response:
    approved = visit.field("decision") == "approve"
    visit.memories.team_notes.decide(
        visit.user_id, visit.field("team"), visit.field("share"), visit.field("seen"), approved
    )
    return visit.go_back("approved" if approved else "declined")


@form("/team/auto")
def share_automatically(visit: Visit) -> Response:
    project, on = visit.field("project"), visit.field("on") == "yes"
    if on and project not in visit.reports.projects(visit.user_id):
        raise BadInput("that is none of your projects; choose one from the list")
    visit.memories.team_notes.share_automatically(visit.user_id, visit.field("team"), project, on)
    return visit.go_back("saved")


@form("/memories/{id}/share")
def share(visit: Visit) -> Response:
    (state,) = visit.memories.team_notes.share(visit.user_id, visit.field("team"), [visit.field("id")]).values()
    return visit.go_back(state)


@form("/memories/{id}/unshare")
def unshare(visit: Visit) -> Response:
    visit.memories.team_notes.unshare(visit.user_id, [visit.field("id")], visit.field("team"), wait=False)
    return visit.go_back("unshared")


@form("/memories/{id}/hide")
def hide(visit: Visit) -> Response:
    on = visit.field("on") == "yes"
    visit.memories.team_notes.hide(visit.user_id, [visit.field("id")], on)
    return visit.go_back("hidden" if on else "shown")
