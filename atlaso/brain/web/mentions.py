"""Erasing or keeping the sentences of chats that resemble what was forgotten or edited away."""

from collections.abc import Sequence

from starlette.responses import Response

from atlaso.brain.memories.requests import Mentions
from atlaso.brain.web.visit import Visit, form, page

PAGE_SIZE = 30


@page("/mentions")
def list_mentions(visit: Visit) -> Response:
    found, start = visit.memories.mentions(visit.user_id), (visit.page_number - 1) * PAGE_SIZE
    return visit.render(
        "mentions.html", found=found[start : start + PAGE_SIZE], has_more=len(found) > start + PAGE_SIZE
    )


@form("/mentions/{id}/erase")
def erase(visit: Visit) -> Response:
    visit.memories.settle_mentions(visit.user_id, Mentions.parse({"erase": [visit.field("id")]}))
    return visit.go_back("traces-left" if visit.memories.has_traces() else "erased")


@form("/mentions/{id}/keep")
def keep(visit: Visit) -> Response:
    visit.memories.settle_mentions(visit.user_id, Mentions.parse({"keep": [visit.field("id")]}))
    return visit.go_back("kept")


def go_on(visit: Visit, notes: Sequence[str], done: str) -> Response:
    """Leads to the likely mentions of notes that were just withdrawn, or back if there are none."""
    if notes and visit.memories.mentions(visit.user_id, notes):
        return visit.go("/mentions", done)
    return visit.go_back(done)
