"""The Rules page, and making, changing and lifting what a rule stops."""

import re
import time
from typing import Any

from starlette.responses import Response

from atlaso.binding import accepting, is_binding, rules
from atlaso.binding.rules import Binding
from atlaso.brain.accounts.tokens import new_id
from atlaso.brain.memories.requests import MAX_PAGE, Search
from atlaso.brain.refusal import Refusal
from atlaso.brain.web import outcomes
from atlaso.brain.web.memories import asked_record, chosen_place, projects_of, search_page, sharing_of
from atlaso.brain.web.visit import Visit, form, page, refused
from atlaso.errors import BadInput
from atlaso.recall import rule_checks
from atlaso.recall.eligibility import has_ended
from atlaso.records import MANUAL, Record, Scope, digest, record_id, scope_tags, timestamp

LIFTS = {"20": "20 minutes", "60": "1 hour", "480": "8 hours", "1440": "1 day", "10080": "1 week"}  # by minutes
_OUTSIDE_A_REPOSITORY = r"~/|[A-Za-z]:[\\/]|/home/|/Users/"


@page("/rules")
def list_rules(visit: Visit) -> Response:
    return visit.render("rules.html", **_rules_page(visit))


@form("/rules")
def add_rule(visit: Visit) -> Response:
    try:
        return visit.go_back(_add(visit, visit.memory_text("text"), *chosen_place(visit), _typed_binding(visit)))
    except BadInput as error:
        return refused(visit, error, "rules.html", **_rules_page(visit))


@page("/memories/{id}/bind")
def show_binding(visit: Visit) -> Response:
    return visit.render("bind.html", **_binding_page(visit))


@form("/memories/{id}/bind")
def bind(visit: Visit) -> Response:
    record, left_out = _bindable(visit), visit.find_rules_left_out()
    try:
        binding = _typed_binding(visit)
        stops = bool(binding.blocks or binding.protects)
        is_as_shown = visit.field("seen") == accepting.version(record)
        if not stops and is_as_shown and not is_binding(record):
            raise BadInput("it stops nothing yet; give a command or a path")
        is_there_already = record["kind"] == "rule" and Binding.of(record).adding([], []) == binding
        # The second half of a double click is stale too, but asks for what is there.
        if is_as_shown or not is_there_already or rules.is_lifted(record):
            visit.memories.bind(visit.user_id, record["id"], binding, visit.field("seen"))
    except (BadInput, Refusal) as error:
        return refused(visit, error, "bind.html", **_binding_page(visit))
    done = "bound" if stops else "unbound"
    return visit.go_back(outcomes.of_a_rule(visit, record["id"], left_out, done) if record["kind"] == "note" else done)


@form("/memories/{id}/lift")
def lift(visit: Visit) -> Response:
    if visit.field("minutes") not in LIFTS:
        raise BadInput("that is no length of a lift; choose one from the list")
    _set_lift(visit, timestamp(time.time() + int(visit.field("minutes")) * 60))
    return visit.go_back("lifted")


@form("/memories/{id}/end-lift")
def end_lift(visit: Visit) -> Response:
    rule = _bindable(visit)
    if is_binding(rule) and not rules.is_lifted(rule):
        return visit.go_back("binds-already")
    _set_lift(visit, "")
    return visit.go_back("bound")


@form("/memories/{id}/accept")
def accept_from_team(visit: Visit) -> Response:
    shared = _bindable(visit)
    binding = rules.proposed(shared)
    if "team" not in shared or visit.field("seen") != accepting.version(shared) or not any(binding):
        return refused(visit, Refusal(409, "conflict", accepting.CHANGED), "bind.html", **_binding_page(visit))
    done = _add(visit, shared["text"], "project", shared["project"], binding)
    return visit.go_back("accepted" if done == "added" else done)


def _rules_page(visit: Visit) -> dict[str, Any]:
    found, has_more = search_page(visit, {}, all_projects=True, kinds=["rule"])
    listed = {"found": found, **sharing_of(visit, found), "has_more": has_more}
    return {**listed, "projects": projects_of(visit), "form_id": new_id()}


def _binding_page(visit: Visit) -> dict[str, Any]:
    record = _bindable(visit)
    proposal = visit.memories.evidence(visit.user_id, [record])[record["id"]]
    return {"record": record, "proposal": proposal, "lifts": LIFTS, "form_id": new_id()}


def _bindable(visit: Visit) -> Record:
    record = asked_record(visit)
    if record["kind"] not in ("note", "rule") or record["replaced_by"] or has_ended(record):
        raise BadInput("only a note or a rule that still holds can bind")
    return record


def _set_lift(visit: Visit, until: str) -> None:
    rule = _bindable(visit)
    if not is_binding(rule):
        raise BadInput("this rule stops nothing, so it has no lift")
    visit.memories.bind(
        visit.user_id, rule["id"], Binding.of(rule)._replace(lifted_until=until), accepting.version(rule)
    )


def _typed_binding(visit: Visit) -> Binding:
    """An error names the line and does not quote it, since the form shows it again."""
    binding = Binding([], [])
    for name, label in (("blocks", "commands"), ("protects", "paths")):
        for number, line in enumerate(visit.field(name).split("\n"), 1):
            line, place = line.strip(), f"line {number} of the {label}"
            if not line:
                continue
            if visit.scrub(line) != line:
                raise BadInput(f"{place} seems to hold a secret; name it without that part")
            if name == "protects" and re.match(_OUTSIDE_A_REPOSITORY, line):
                raise BadInput(f"{place} must begin at the repository's root, as `src/generated` does")
            try:
                binding = binding.adding([line], []) if name == "blocks" else binding.adding([], [line])
            except BadInput as error:
                raise BadInput(str(error).replace(repr(line), place)) from None
    return binding


def _add(visit: Visit, text: str, scope: Scope, project: str | None, binding: Binding) -> str:
    """Adds a rule, or binds the one that has these words. Gives the key of the message that says which."""
    rule_checks.require_short(text)
    # The id comes with the form, so that a double click adds one rule.
    client_id = f"viewer:{digest(visit.field('form_id') or new_id(), text, project, binding)}"
    bank = visit.settings.bank_for(None, project, None) if visit.settings else None
    there = Search(scope=scope, project=project or "", bank=bank or "", kinds=["rule"], limit=MAX_PAGE)
    twin = rule_checks.twin_of(text, project, visit.memories.search(visit.user_id, there).results)
    if twin and twin["id"] != record_id(client_id):
        wider = Binding.of(twin).adding(binding.blocks, binding.protects)
        if not any(binding) or wider == Binding.of(twin):
            return "added-already"
        visit.memories.bind(visit.user_id, twin["id"], wider, accepting.version(twin))
        return "widened"
    notes = visit.memories.search(visit.user_id, there.model_copy(update={"kinds": ["note"]})).results
    replaced = [note["id"] for note in notes if note["text"] == text][:1]  # or a chat would be given both
    shared = visit.memories.team_reports.shares_of(visit.user_id, replaced)
    item = {
        "client_id": client_id,
        "text": text,
        "kind": "rule",
        "bank": bank,
        **binding._asdict(),
        "lifted_until": None,
        "replaces": replaced,
    }
    left_out = visit.find_rules_left_out()
    (outcome,) = visit.memories.store(visit.user_id, [{**item, "tags": [MANUAL, *scope_tags(scope, project)]}])
    if outcome["status"] == "invalid":
        raise BadInput(outcome["reason"])
    if outcome["status"] == "rejected":
        raise BadInput("the rule that this form added has been forgotten; press the button again to add it anew")
    if outcome["id"] != record_id(client_id):  # another tab was a moment earlier
        return "added-already"
    return outcomes.of_replacing(shared, outcomes.of_a_rule(visit, record_id(client_id), left_out, "added"))
