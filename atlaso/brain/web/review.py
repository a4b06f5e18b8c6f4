"""Keeping, mending or dropping many notes at a time."""

from starlette.responses import Response

from atlaso.brain.accounts.tokens import new_id
from atlaso.brain.memories.requests import Edit, Forget
from atlaso.brain.web.memories import typed_text
from atlaso.brain.web.mentions import go_on
from atlaso.brain.web.rendering import project_names, version
from atlaso.brain.web.visit import Visit, form, page
from atlaso.records import Item, Record, digest, scope_tags

PAGE_SIZE = 25


@page("/review")
def show_queue(visit: Visit) -> Response:
    start = (visit.page_number - 1) * PAGE_SIZE
    queue = visit.reports.to_review(visit.user_id, visit.field("project"))
    page = queue[start : start + PAGE_SIZE]
    ids = [id_ for one in page for id_ in (one.id, *one.sources[:1])]
    return visit.render(
        "review.html",
        queue=page,
        records_by_id={record["id"]: record for record in visit.memories.get(visit.user_id, ids)},
        waiting=len(queue),
        has_more=len(queue) > start + PAGE_SIZE,
        projects=project_names(visit.reports.projects(visit.user_id)),
        form_id=new_id(),
    )


@form("/review")
def apply(visit: Visit) -> Response:
    kept, mended, dropped, stale = [], {}, [], False
    for note in visit.memories.get(visit.user_id, visit.fields.getlist("note")[:PAGE_SIZE]):
        id_, seen = note["id"], visit.field(f"seen-{note['id']}")
        choice, typed = visit.field(f"choice-{id_}"), version({**note, "text": visit.field(f"text-{id_}")})
        is_mended = f"text-{id_}" in visit.fields and typed != seen
        if version(note) not in (seen, typed):
            stale = stale or is_mended or bool(choice)
        elif choice == "drop":
            dropped.append(id_)
        elif is_mended or choice == "keep":
            kept.append(_confirmation(visit, note))
            if is_mended:
                mended[id_] = typed_text(visit, f"text-{id_}")
    for id_, text in mended.items():
        visit.memories.edit(visit.user_id, id_, Edit.parse({"text": text}), wait=False)
    visit.memories.store(visit.user_id, kept)
    if dropped:
        visit.memories.forget(visit.user_id, Forget.parse({"ids": dropped}))
    if stale:
        return visit.go_back("reviewed-some")
    return go_on(visit, [*dropped, *mended], "traces-left" if dropped and visit.memories.has_traces() else "reviewed")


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
