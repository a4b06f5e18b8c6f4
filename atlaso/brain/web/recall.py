"""What a prompt would bring back, and what real prompts did."""

from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from atlaso.brain.memories import reports
from atlaso.brain.memories.requests import Recall
from atlaso.brain.web.rendering import project_names
from atlaso.brain.web.visit import Visit, pages
from atlaso.scrubbing.scrubber import scrub
from atlaso.settings import Settings

INJECTIONS_SHOWN = 10


@pages.get("/recall")
def show_form(visit: Visit) -> Response:
    return _render(visit, trial=None)


@pages.post("/recall")  # not a GET: a prompt never goes in an address
def try_prompt(visit: Visit) -> Response:
    asked = {
        "q": scrub(visit.field("prompt")),
        "project": visit.field("project"),
        "bank": visit.field("bank"),
        "mode": "inject",
        "limit": Settings.recall_limit.default,
        "max_tokens": Settings.recall_max_tokens.default,
    }
    given, block, held_back = visit.memories.recall(visit.user_id, Recall.parse(asked))
    trial = _with_records(visit, {"given": given, "held_back": held_back})
    return _render(visit, trial=trial, block=block, project=visit.field("project"))


def _render(visit: Visit, **values: Any) -> Response:
    with visit.database.read() as conn:
        projects, banks = reports.projects(conn, visit.user_id), reports.banks(conn, visit.user_id)
        values.setdefault("project", reports.latest_project(conn, visit.user_id))
    real = visit.config.injections
    return visit.render(
        "recall.html",
        projects=project_names(projects),
        banks=banks,
        injections=[_with_records(visit, one) for one in real()[:INJECTIONS_SHOWN]] if real else None,
        **values,
    )


def _with_records(visit: Visit, recall: Mapping[str, Any]) -> dict[str, Any]:
    """A hit names only an id, so text that was forgotten since cannot show."""
    ids = [hit["id"] for hit in (*recall["given"], *recall["held_back"])]
    records = {record["id"]: record for record in visit.memories.get(visit.user_id, ids)}
    hits = {
        group: [{**hit, "score": hit.get("score"), "record": records.get(hit["id"])} for hit in recall[group]]
        for group in ("given", "held_back")
    }
    return {**recall, **hits}
