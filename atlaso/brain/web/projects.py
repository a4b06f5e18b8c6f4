"""The list of projects, and renaming and merging them."""

from typing import Any

from starlette.responses import Response

from atlaso.brain.memories.requests import MoveProject
from atlaso.brain.web import outcomes
from atlaso.brain.web.rendering import project_names
from atlaso.brain.web.visit import Visit, form, page, refused
from atlaso.errors import BadInput
from atlaso.workspace.project import checked_new_name

PAGE_SIZE = 30


@page("/projects")
def list_projects(visit: Visit) -> Response:
    return visit.render("projects.html", **_listing(visit))


@form("/projects")
def rename_or_merge(visit: Visit) -> Response:
    source, is_rename = visit.field("source"), "name" in visit.fields
    keys, moved_to = visit.reports.projects(visit.user_id), visit.reports.moved_projects(visit.user_id)
    target = visit.scrubbed("name") if is_rename else visit.field("target")
    done = "project-renamed" if is_rename else "projects-merged"
    if source not in keys and moved_to.get(source) == target:  # the form was sent twice
        return visit.go_back(done)
    try:
        if source not in keys or not (is_rename or target in keys):
            raise BadInput("that project has been renamed, merged or forgotten meanwhile; nothing was changed")
        if is_rename:
            target = checked_new_name(target, source, moved_to | {key: key for key in keys})
        move = MoveProject.parse({"source": source, "target": target, "lasting": True})
    except BadInput as error:
        return refused(visit, error, "projects.html", **_listing(visit))
    shared = visit.memories.team_reports.shares_of(visit.user_id)
    visit.memories.move_project(visit.user_id, move)
    return visit.go_back(outcomes.of_moving(visit, shared, done))


def _listing(visit: Visit) -> dict[str, Any]:
    found, start = visit.reports.project_reports(visit.user_id), visit.offset(PAGE_SIZE)
    return {
        "found": found[start : start + PAGE_SIZE],
        "names": project_names(sorted(one.key for one in found)),
        "has_more": len(found) > start + PAGE_SIZE,
    }
