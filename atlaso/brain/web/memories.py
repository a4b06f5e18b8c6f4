"""The list of memories, one memory with its history, and every way to mend them."""

from typing import Any

from starlette.responses import Response

from atlaso.binding import is_binding
from atlaso.brain.accounts import devices
from atlaso.brain.memories.reading import Page
from atlaso.brain.memories.requests import MAX_PAGE, Edit, Forget, Search
from atlaso.brain.memories.rows import no_such_memory
from atlaso.brain.refusal import Refusal
from atlaso.brain.web import outcomes
from atlaso.brain.web.rendering import TOOL_NAMES, project_names, version
from atlaso.brain.web.review import go_to_mentions_or_back
from atlaso.brain.web.visit import Visit, form, page
from atlaso.errors import BadInput
from atlaso.records import ALL_BANKS, Record, Scope, scope_tags
from atlaso.workspace.project import short_project

PAGE_SIZE = 30
FILTERS = ("project", "scope", "tool", "kind", "since", "until")


@page("/")
def list_memories(visit: Visit) -> Response:
    chosen = {name: visit.field(name) for name in FILTERS if visit.field(name)}
    kind, projects = chosen.get("kind"), projects_of(visit)
    if "project" in chosen:
        chosen["project"] = _project_key(projects, chosen["project"]) or chosen["project"]
    kinds = [kind] if kind else ["note", "rule"]
    found, has_more = search_page(
        visit,
        {"scope": "project" if "project" in chosen else None, **chosen},
        q=visit.field("q"),
        all_projects="project" not in chosen,
        kinds=[] if kind == "all" else kinds,
    )
    connected = (tool["tool"] for device in devices.listing(visit.database, visit.user_id) for tool in device["tools"])
    return visit.render(
        "memories.html",
        found=found,
        **sharing_of(visit, found),
        has_more=has_more,
        filtered=bool(chosen),
        projects=projects,
        tools={tool: tool for tool in connected} | TOOL_NAMES,
    )


@page("/memories/{id}")
def show_memory(visit: Visit) -> Response:
    record = asked_record(visit)
    history = visit.reports.history(visit.user_id, record)
    tags = [tag for tag in record["tags"] if tag not in scope_tags(record["scope"], record["project"])]
    return visit.render(
        "memory.html",
        record=record,
        tags=tags,
        history=history,
        **sharing_of(visit, [record]),
        events=[
            event
            for one in visit.teams
            if one.team == record.get("team")
            for event in visit.memories.team_reports.history(one, record["id"])
        ],
        sources=visit.memories.get(visit.user_id, record.get("sources", [])),
        drawn=_notes_drawn_from(visit, record),
        projects=projects_of(visit),
    )


@form("/memories/{id}/edit")
def edit(visit: Visit) -> Response:
    record, text = asked_record(visit), visit.memory_text("text")
    scope, project = record["scope"], record["project"]
    if "scope" in visit.fields or "project" in visit.fields:
        scope, project = chosen_place(visit)
    is_stale = visit.field("seen") not in ("", version(record))
    # The second half of a double click is stale too, but asks for what is there.
    if is_stale and version(record) != version({**record, "text": text, "scope": scope, "project": project}):
        raise Refusal(409, "conflict", "this memory was changed after you opened the form; look at it again first")
    if not is_stale and version(record) == version({**record, "text": text, "scope": scope, "project": project}):
        return visit.go_back("unchanged")
    return _change(visit, "saved", text=text, scope=scope if project or scope == "personal" else None, project=project)


@form("/memories/{id}/pin")
def pin(visit: Visit) -> Response:
    if asked_record(visit)["kind"] == "rule":
        return visit.go_back("added-already")
    return _change(visit, "pinned", kind="rule")


@form("/memories/{id}/unpin")
def unpin(visit: Visit) -> Response:
    record = asked_record(visit)
    if record["kind"] == "note":
        return visit.go_back("note-already")
    return _change(visit, "unpinned-unbound" if is_binding(record) else "unpinned", kind="note")


@form("/memories/{id}/restore")
def restore(visit: Visit) -> Response:
    record = asked_record(visit)
    if not record["replaced_by"] and "replaced_on" not in record:
        return visit.go_back("current-already")
    return _change(visit, "restored", replaced_by=None)


@form("/memories/{id}/forget")
def forget(visit: Visit) -> Response:
    gone, derived = visit.memories.forget(visit.user_id, Forget.parse({"ids": [visit.field("id")]}))
    if not gone and not visit.reports.was_forgotten(visit.user_id, visit.field("id")):  # by a first click
        raise no_such_memory()
    done = outcomes.of_forgetting(
        visit, [visit.field("id"), *gone, *derived], "forgotten" if gone else "forgotten-already"
    )
    return go_to_mentions_or_back(visit, gone, done)


def search_page(visit: Visit, filters: dict[str, str | None], **asked: object) -> Page:
    window = {"bank": ALL_BANKS, "teams": True, "limit": PAGE_SIZE, "offset": visit.offset(PAGE_SIZE)}
    return visit.memories.search(visit.user_id, Search.parse({**filters, **asked, **window}))


def sharing_of(visit: Visit, found: list[Record]) -> dict[str, Any]:
    """Tells where the user's own notes are shared, and what they may do with their teams'."""
    reports = visit.memories.team_reports
    offered = reports.offered(visit.user_id, [record["id"] for record in found])
    return {"offered": offered, "rights": reports.rights(visit.teams, found)}


def _notes_drawn_from(visit: Visit, record: Record) -> list[Record]:
    if record["kind"] != "episode" or not record["session"]:
        return []
    asked = Search(session=record["session"], kinds=["note", "rule"], all_projects=True, bank=ALL_BANKS, limit=MAX_PAGE)
    found = visit.memories.search(visit.user_id, asked).results
    return [note for note in found if record["id"] in note.get("sources", ())]


def projects_of(visit: Visit) -> dict[str, str]:
    return project_names(visit.reports.projects(visit.user_id, [one.team_id for one in visit.teams]))


def _project_key(projects: dict[str, str], given: str) -> str | None:
    """Finds a project by its key, or by the name that pages show for it."""
    if given in projects:
        return given
    named = [key for key in projects if short_project(key) == given]
    return named[0] if len(named) == 1 else None


def asked_record(visit: Visit) -> Record:
    found = visit.memories.get(visit.user_id, [visit.field("id").lower()], teams=True)
    if not found:
        raise no_such_memory()
    return found[0]


def _change(visit: Visit, done: str, **changes: object) -> Response:
    shared = visit.memories.team_reports.shares_of(visit.user_id, [visit.field("id")]) if "text" in changes else []
    left_out = visit.find_rules_left_out()
    record = visit.memories.edit(visit.user_id, visit.field("id"), Edit.parse(changes), wait=False, teams=True)
    if record["kind"] == "rule":
        done = outcomes.of_a_rule(visit, record["id"], left_out, done)
    if "text" in changes and record["replaced_by"]:
        done = "saved-replaced"
    done = outcomes.of_saving(visit, shared, done)
    return go_to_mentions_or_back(visit, [record["id"]] if "text" in changes else [], done)


def chosen_place(visit: Visit) -> tuple[Scope, str | None]:
    if visit.field("scope") == "personal" or not (visit.field("scope") or visit.field("project")):
        return "personal", None
    project = _project_key(projects_of(visit), visit.field("project"))
    if not project:
        raise BadInput("that is none of your projects; choose one from the list, or choose every project")
    return "project", project
