"""Sessions, each with its summary and timeline."""

from starlette.responses import Response

from atlaso.brain.memories.requests import Search
from atlaso.brain.web.visit import Visit, page
from atlaso.errors import NotFound
from atlaso.records import ALL_BANKS

PAGE_SIZE = 20
TIMELINE_SIZE = 100


@page("/sessions")
def list_sessions(visit: Visit) -> Response:
    reports = visit.reports
    ids = reports.session_ids(visit.user_id, PAGE_SIZE + 1, (visit.page_number - 1) * PAGE_SIZE)
    sessions = [session for one in ids[:PAGE_SIZE] if (session := reports.session(visit.user_id, one))]
    return visit.render("sessions.html", sessions=sessions, has_more=len(ids) > PAGE_SIZE)


@page("/session")
def show_session(visit: Visit) -> Response:
    session = visit.reports.session(visit.user_id, visit.field("id"))
    if session is None:
        raise NotFound("there is no such session; its memories may have been forgotten")
    latest = Search(
        session=session.id,
        kinds=["note", "rule", "observation", "episode"],
        all_projects=True,
        bank=ALL_BANKS,
        limit=TIMELINE_SIZE,
        offset=(visit.page_number - 1) * TIMELINE_SIZE,
    )
    steps, has_more = visit.memories.search(visit.user_id, latest)
    return visit.render("session.html", session=session, steps=steps[::-1], has_more=has_more)
