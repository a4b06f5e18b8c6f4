"""Going through many things at a time: proposed rules, notes that want a look, and likely mentions."""

from collections.abc import Sequence

from starlette.responses import Response

from atlaso.binding import accepting, rules
from atlaso.brain.accounts.tokens import new_id
from atlaso.brain.memories.requests import Edit, Forget, Mentions
from atlaso.brain.refusal import Refusal
from atlaso.brain.web.rendering import project_names, version
from atlaso.brain.web.visit import Visit, form, page
from atlaso.errors import BadInput
from atlaso.records import Item, Record, digest, scope_tags

NOTES_A_PAGE = 25
MENTIONS_A_PAGE = 30


@page("/review")
def show_queue(visit: Visit) -> Response:
    start = visit.offset(NOTES_A_PAGE)
    queue = visit.reports.to_review(visit.user_id, visit.field("project"))
    page = queue[start : start + NOTES_A_PAGE]
    ids = [id_ for one in page for id_ in (one.id, *one.sources[:1])]
    found = {record["id"]: record for record in visit.memories.get(visit.user_id, ids)}
    proposed = [one for one in page if one.is_proposal and one.id in found]
    return visit.render(
        "review.html",
        proposed=proposed,
        evidence=visit.memories.evidence(visit.user_id, [found[one.id] for one in proposed]),
        queue=[one for one in page if not one.is_proposal],
        records_by_id=found,
        waiting=sum(not one.is_proposal for one in queue),
        has_more=len(queue) > start + NOTES_A_PAGE,
        projects=project_names(visit.reports.projects(visit.user_id)),
        form_id=new_id(),
    )


@form("/review")
def apply(visit: Visit) -> Response:
    kept, mended, dropped, stale = [], {}, [], False
    for note in visit.memories.get(visit.user_id, visit.fields.getlist("note")[:NOTES_A_PAGE]):
        id_, seen = note["id"], visit.field(f"seen-{note['id']}")
        choice, typed = visit.field(f"choice-{id_}"), version({**note, "text": visit.field(f"text-{id_}")})
        is_mended = f"text-{id_}" in visit.fields and typed != seen
        if version(note) not in (seen, typed) or accepting.is_proposal(note):  # keeping would decline it unseen
            stale = stale or is_mended or bool(choice)
        elif choice == "drop":
            dropped.append(id_)
        elif is_mended or choice == "keep":
            kept.append(_confirmation(visit, note))
            if is_mended:
                mended[id_] = visit.memory_text(f"text-{id_}")
    for id_, text in mended.items():
        visit.memories.edit(visit.user_id, id_, Edit.parse({"text": text}), wait=False)
    visit.memories.store(visit.user_id, kept)
    if dropped:
        visit.memories.forget(visit.user_id, Forget.parse({"ids": dropped}))
    if stale:
        return visit.go_back("reviewed-some")
    return go_to_mentions_or_back(
        visit, [*dropped, *mended], "traces-left" if dropped and visit.memories.has_traces() else "reviewed"
    )


@form("/review/{id}/{decision}")
def decide_on_proposal(visit: Visit) -> Response:
    found = visit.memories.get(visit.user_id, [visit.field("id")])
    if not found or not accepting.is_proposal(found[0]):  # as after a first click
        return visit.go_back("decided-already")
    note, seen = found[0], visit.field("seen")
    if seen != accepting.version(note):
        raise Refusal(409, "conflict", accepting.CHANGED)
    match visit.field("decision"):
        case "accept":
            visit.memories.bind(visit.user_id, note["id"], rules.proposed(note), seen)
            return visit.go_back("accepted")
        case "plain":
            visit.memories.bind(visit.user_id, note["id"], rules.Binding(), seen)
            return visit.go_back("accepted-plain")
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
