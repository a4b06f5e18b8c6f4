"""What a prompt would bring back, and what real prompts did."""

from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from atlaso.brain.memories.requests import Briefing, Recall
from atlaso.brain.web.rendering import project_names
from atlaso.brain.web.visit import Visit, form, page
from atlaso.language import requests
from atlaso.recall import briefing, handoff, render
from atlaso.recall.eligibility import NO_BRANCH
from atlaso.records import HeldBack, Record
from atlaso.scrubbing.cleaning import scrubbed
from atlaso.settings import Settings

INJECTIONS_SHOWN = 10


@page("/recall")
def show_form(visit: Visit) -> Response:
    return _render(visit, visit.reports.latest_project(visit.user_id), trial=None)


@form("/recall")  # not a GET: a prompt never goes in an address
def try_prompt(visit: Visit) -> Response:
    project = visit.field("project")
    prompt, branch = visit.scrubbed("prompt"), visit.field("branch") or NO_BRANCH
    asked = {"project": project, "branch": branch, "teams": True, **_options(visit, project)}
    given, held_back = _what_a_hook_gives(visit, prompt, asked)
    whole, listed = (given, []) if prompt else briefing.apart(given)
    patterns = visit.settings.scrub_patterns if visit.settings else ()
    advice = render.ADVICE if not prompt and getattr(visit.settings, "agent_notes", True) else ""
    max_tokens = Briefing.parse(asked).max_tokens
    block = render.block(scrubbed(whole, patterns), max_tokens, (), advice, scrubbed(listed, patterns))
    trial = {"given": [record for record in whole if record["id"] in block.ids], "held_back": held_back}
    return _render(visit, project, trial=_with_records(visit, trial), block=block.text)


def _what_a_hook_gives(visit: Visit, prompt: str, asked: dict[str, object]) -> tuple[list[Record], list[HeldBack]]:
    """Assumes a chat that has been given nothing yet. An empty prompt stands for its start."""
    if not prompt:
        return visit.memories.briefing(visit.user_id, Briefing.parse(asked)), []
    if not requests.asks_to_carry_on(prompt):
        recalled = visit.memories.recall(visit.user_id, Recall.parse({**asked, "q": prompt, "mode": "inject"}))
        return recalled.results, recalled.held_back
    chat = handoff.AskingChat()
    work = visit.memories.handoff(visit.user_id, Briefing.parse(asked), handoff.named_tools(prompt, chat))
    return [work] if work and handoff.is_meant(work, prompt, chat) else [], []


def _options(visit: Visit, project: str | None) -> dict[str, object]:
    """Takes the options of a recall from the form, else from the user's settings."""
    usual: dict[str, object] = {
        row.key.removeprefix("recall_"): getattr(visit.settings, row.key, row.default)
        for row in (Settings.recall_limit, Settings.recall_max_tokens, Settings.recall_budget)
    }
    usual["bank"] = visit.settings.bank_for(None, project, None) if visit.settings else None
    return {name: visit.field(name) or value for name, value in usual.items()}


def _render(visit: Visit, project: str | None, **values: Any) -> Response:
    reports, real = visit.reports, visit.config.injections
    return visit.render(
        "recall.html",
        project=project,
        projects=project_names(reports.projects(visit.user_id, [one.team_id for one in visit.teams])),
        banks=reports.banks(visit.user_id),
        options=_options(visit, project),
        branches=reports.branches(visit.user_id),
        injections=[_with_records(visit, one) for one in real()[:INJECTIONS_SHOWN]] if real else None,
        **values,
    )


def _with_records(visit: Visit, recall: Mapping[str, Any]) -> dict[str, Any]:
    """A hit names only an id, so text that was forgotten since cannot show."""
    ids = [hit["id"] for hit in (*recall["given"], *recall["held_back"])]
    records = {record["id"]: record for record in visit.memories.get(visit.user_id, ids, teams=True)}
    hits = {
        group: [{**hit, "score": hit.get("score"), "record": records.get(hit["id"])} for hit in recall[group]]
        for group in ("given", "held_back")
    }
    return {**recall, **hits}
