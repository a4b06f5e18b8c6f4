"""Activity, counts and connections at a glance."""

from collections.abc import Iterator
from itertools import count

from starlette.responses import Response

from atlaso.brain.accounts import devices
from atlaso.brain.web.visit import Visit, page

DAYS = 30
PLACES_SHOWN = 12


@page("/overview")
def overview(visit: Visit) -> Response:
    places, kinds = visit.reports.counts(visit.user_id)
    days = visit.reports.activity(visit.user_id, DAYS)
    return visit.render(
        "overview.html",
        kinds=kinds,
        days=days,
        top=_scale_top(max(day.kept + day.actions for day in days)),
        places=places.most_common(PLACES_SHOWN),
        more_places=max(0, len(places) - PLACES_SHOWN),
        devices=[device for device in devices.listing(visit.database, visit.user_id) if device["signed_in"]],
    )


def _scale_top(highest: int) -> int:
    """A round number at or above the highest bar, whose half is whole too."""
    tops: Iterator[int] = (step * 10**power for power in count() for step in (2, 4, 6, 8, 10))
    return next(top for top in tops if top >= highest)
