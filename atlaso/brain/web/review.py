"""Going through many things at a time: proposed rules, notes that want a look, and likely mentions."""

from collections.abc import Sequence

from starlette.responses import Response

from atlaso.binding import accepting, rules
from atlaso.brain.accounts.tokens import new_id
from atlaso.brain.memories.dropping import UNDO_SECONDS
from atlaso.brain.memories.requests import MAX_IDS, Edit, Mentions
from atlaso.brain.refusal import Refusal
from atlaso.brain.web import outcomes
from atlaso.brain.web.rendering import project_names, version
from atlaso.brain.web.visit import Visit, form, local_path, page, refused
from atlaso.errors import BadInput
from atlaso.records import Item, Record, digest, scope_tags

NOTES_A_PAGE = 25
MENTIONS_A_PAGE = 30


@page("/review")
def show_queue(visit: Visit) -> Response:
    start = visit.offset(NOTES_A_PAGE)
    queue = visit.reports.to_review(visit.user_id, visit.field("project"))
    if start and start >= len(queue):
        return visit.go(visit.turn_to((len(queue) + NOTES_A_PAGE - 1) // NOTES_A_PAGE))
    other_projects = visit.reports.to_review(visit.user_id) if visit.field("project") else []
    page = queue[start : start + NOTES_A_PAGE]
    ids = [id_ for one in page for id_ in (one.id, *one.sources[:1])]
    found = {record["id"]: record for record in visit.memories.get(visit.user_id, ids)}
    proposed = [one for one in page if one.is_proposal and one.id in found]
    return visit.render(
        "review.html",
        proposed=proposed,
        offered=visit.memories.team_reports.offered(visit.user_id, [one.id for one in page]),
        evidence=visit.memories.evidence(visit.user_id, [found[one.id] for one in proposed]),
        queue=[one for one in page if not one.is_proposal],
        records_by_id=found,
        waiting=sum(not one.is_proposal for one in queue),
        all_waiting=sorted({one.id for one in (*queue, *other_projects) if not one.is_proposal}),
        dropped=visit.memories.dropped(visit.user_id),
        undo_seconds=round(UNDO_SECONDS),
        mentions=len(visit.memories.mentions(visit.user_id)),
        has_more=len(queue) > start + NOTES_A_PAGE,
        projects=project_names(visit.reports.projects(visit.user_id)),
        form_id=new_id(),
    )


@form("/review")
def apply(visit: Visit) -> Response:
    """Applies the choices made on any page of the queue, and asks first if they drop a note."""
    kept, mended, dropped, stale = [], {}, [], False
    found = visit.memories.get(visit.user_id, _notes_named(visit))
    notes = [note for note in found if not note["replaced_by"] or visit.field(f"choice-{note['id']}") == "drop"]
    gone = sorted(set(_notes_named(visit)) - {note["id"] for note in notes})
    unsaved = [visit.field(f"text-{id_}") for id_ in gone if _was_mended(visit, id_)]
    for note in notes:
        id_, seen = note["id"], visit.field(f"seen-{note['id']}")
        choice, typed = visit.field(f"choice-{id_}"), version({**note, "text": visit.field(f"text-{id_}")})
        is_mended = f"text-{id_}" in visit.fields and typed != seen
        if version(note) not in (seen, typed) or accepting.is_proposal(note):  # keeping would decline it unseen
            stale = stale or is_mended or bool(choice)
            if is_mended and choice == "keep":
                unsaved.append(visit.field(f"text-{id_}"))
        elif choice == "drop":
            dropped.append(note)
        elif is_mended or choice == "keep":
            kept.append(_confirmation(visit, note))
            if is_mended:
                mended[id_] = visit.memory_text(f"text-{id_}")
    if dropped and not visit.field("confirmed"):
        return visit.render(
            "confirm_drop.html",
            dropped=dropped,
            offered=visit.memories.team_reports.offered(visit.user_id, [note["id"] for note in dropped]),
            kept=len(kept),
            undo_seconds=round(UNDO_SECONDS),
            came_from=local_path(visit.field("here")),
        )
    shared = visit.memories.team_reports.shares_of(visit.user_id, list(mended))
    for id_, text in mended.items():
        visit.memories.edit(visit.user_id, id_, Edit.parse({"text": text}), wait=False)
    visit.memories.store(visit.user_id, kept)
    if dropped:
        visit.memories.drop(visit.user_id, [note["id"] for note in dropped], visit.config.on_form)
    if unsaved:
        problem = "a note that you mended has changed or gone, so your text was not saved; the rest was applied"
        return refused(visit, Refusal(409, "conflict", problem), "error.html", typed=unsaved)
    if stale:
        return visit.go_back(outcomes.of_saving(visit, shared, "reviewed-some"))
    if any(visit.field(f"choice-{id_}") for id_ in gone):
        return visit.go_back(outcomes.of_saving(visit, shared, "reviewed-gone"))
    if dropped:  # the page says what will be forgotten, beside Undo
        return visit.go_back(outcomes.of_saving(visit, shared, ""))
    done = outcomes.of_saving(visit, shared, "reviewed" if kept else "reviewed-none")
    return go_to_mentions_or_back(visit, list(mended), done)


@form("/review/undo")
def undo_drop(visit: Visit) -> Response:
    is_undone = visit.memories.undo_drop(visit.user_id, _notes_named(visit))
    return visit.go_back("drop-undone" if is_undone else "drop-stands")


def _was_mended(visit: Visit, id_: str) -> bool:
    """Tells it from the form alone, for a note that is gone."""
    text = visit.field(f"text-{id_}")
    return bool(text) and visit.field(f"choice-{id_}") != "drop" and digest(text) != visit.field(f"shown-{id_}")


def _notes_named(visit: Visit) -> list[str]:
    ids = visit.fields.getlist("note")
    if len(ids) > MAX_IDS:
        raise BadInput(f"that is over {MAX_IDS:,} notes, so nothing was changed; leave some for later")
    return ids


@form("/review/{id}/{decision}")
def decide_on_proposal(visit: Visit) -> Response:
    found = visit.memories.get(visit.user_id, [visit.field("id")])
    if not found or not accepting.is_proposal(found[0]):  # as after a first click
        return visit.go_back("decided-already")
    note, seen = found[0], visit.field("seen")
    if seen != accepting.version(note):
        raise Refusal(409, "conflict", accepting.CHANGED)
    left_out = visit.find_rules_left_out()
    match visit.field("decision"):
        case "accept":
            visit.memories.bind(visit.user_id, note["id"], rules.proposed(note), seen)
            return visit.go_back(outcomes.of_a_rule(visit, note["id"], left_out, "accepted"))
        case "plain":
            visit.memories.bind(visit.user_id, note["id"], rules.Binding(), seen)
            return visit.go_back(outcomes.of_a_rule(visit, note["id"], left_out, "accepted-plain"))
        case "decline":
            visit.memories.store(visit.user_id, [_confirmation(visit, note)])
            return visit.go_back("declined")
    raise BadInput("that is no decision on a proposal; reload the page")


def _confirmation(visit: Visit, note: Record) -> Item:
    """Its id comes with the form, so that a double click counts once."""
    return Item(
        client_id=f"viewer:{digest(visit.field('form_id'), note['id'])}",
        text="Kept in the viewer.",
        tags=scope_tags(note["scope"], note["project"]),
        bank=note["bank"],
        writer="user",
        confirms=note["id"],
    )


@page("/mentions")
def list_mentions(visit: Visit) -> Response:
    found, start = visit.memories.mentions(visit.user_id), visit.offset(MENTIONS_A_PAGE)
    return visit.render(
        "mentions.html", found=found[start : start + MENTIONS_A_PAGE], has_more=len(found) > start + MENTIONS_A_PAGE
    )


@form("/mentions/{id}/erase")
def erase(visit: Visit) -> Response:
    if not visit.memories.settle_mentions(visit.user_id, Mentions.parse({"erase": [visit.field("id")]})):
        return visit.go_back("mention-gone")
    return visit.go_back("traces-left" if visit.memories.has_traces() else "erased")


@form("/mentions/{id}/keep")
def keep(visit: Visit) -> Response:
    if not visit.memories.settle_mentions(visit.user_id, Mentions.parse({"keep": [visit.field("id")]})):
        return visit.go_back("mention-gone")
    return visit.go_back("kept")


def go_to_mentions_or_back(visit: Visit, notes: Sequence[str], done: str) -> Response:
    """Leads to the likely mentions of notes that were just withdrawn, or back if there are none."""
    if notes and visit.memories.mentions(visit.user_id, notes):
        return visit.go("/mentions", done)
    return visit.go_back(done)
