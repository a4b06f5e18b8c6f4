"""The projects, and joining or renaming them."""

from starlette.responses import Response

from atlaso.brain.memories.requests import MoveProject
from atlaso.brain.web.visit import Visit, form, page
from atlaso.errors import BadInput


@page("/projects")
def projects(visit: Visit) -> Response:
    return visit.render("projects.html", found=visit.memories.projects(visit.user_id))


@form("/projects")
def move(visit: Visit) -> Response:
    source, name = visit.field("source"), visit.field("name").strip()
    known = {row["project"] for row in visit.memories.projects(visit.user_id)}
    if name in known and source in known:
        raise BadInput(f"there is a project {name} already; merge the two, or choose another name")
    if source in known:  # else this form was sent twice
        wanted = {"source": source, "target": name or visit.field("target"), "lasting": True}
        visit.memories.move_project(visit.user_id, MoveProject.parse(wanted))
    return visit.go_back("reviewed")
