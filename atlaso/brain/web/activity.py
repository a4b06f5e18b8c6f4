"""What has happened: the overview and the sessions."""

from collections.abc import Iterator
from datetime import date
from itertools import count

from starlette.responses import Response

from atlaso.brain.accounts import devices
from atlaso.brain.memories.requests import Search
from atlaso.brain.web.visit import Visit, page
from atlaso.errors import NotFound
from atlaso.records import ALL_BANKS, week

DAYS = 30
PLACES_SHOWN = 12
PAGE_SIZE = 20
TIMELINE_SIZE = 100


@page("/overview")
def overview(visit: Visit) -> Response:
    places, kinds = visit.reports.counts(visit.user_id)
    days = visit.reports.activity(visit.user_id, DAYS)
    this_week = visit.memories.this_week(visit.user_id)
    return visit.render(
        "overview.html",
        week=this_week,
        labels=week.LABELS,
        dates=[date.fromisoformat(day["day"]) for day in this_week],
        kinds=kinds,
        days=days,
        top=_scale_top(max(day.kept + day.actions for day in days)),
        places=places.most_common(PLACES_SHOWN),
        more_places=max(0, len(places) - PLACES_SHOWN),
        devices=[device for device in devices.listing(visit.database, visit.user_id) if device["signed_in"]],
    )


def _scale_top(highest: int) -> int:
    """Gives a round number at or above the highest bar, whose half is whole too."""
    tops: Iterator[int] = (step * 10**power for power in count() for step in (2, 4, 6, 8, 10))
    return next(top for top in tops if top >= highest)


@page("/sessions")
def list_sessions(visit: Visit) -> Response:
    reports = visit.reports
    ids = reports.session_ids(visit.user_id, PAGE_SIZE + 1, visit.offset(PAGE_SIZE))
    found = [reports.session(visit.user_id, session_id) for session_id in ids[:PAGE_SIZE]]
    sessions = [session for session in found if session]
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
        offset=visit.offset(TIMELINE_SIZE),
    )
    steps, has_more = visit.memories.search(visit.user_id, latest)
    return visit.render("session.html", session=session, steps=steps[::-1], has_more=has_more)
