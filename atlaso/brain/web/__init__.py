"""The web pages: logging in, approving a device, and the viewer."""

from starlette.responses import Response

from atlaso.brain.web import activity, devices, live, login, memories, projects, recall, review, rules, teams  # noqa: F401
from atlaso.brain.web.rendering import static_files
from atlaso.brain.web.visit import PAGES as PAGES  # each module above has added its own
from atlaso.brain.web.visit import PageRoute, Visit, page
from atlaso.errors import NotFound

_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@page("/static/{name}", public=True)
def asset(visit: Visit) -> Response:
    name = visit.field("name")
    if name not in static_files():
        raise NotFound("there is no such file; check the address")
    headers = {"Cache-Control": "max-age=31536000, immutable"}  # pages ask with a checksum in the address
    return Response(static_files()[name], headers=headers, media_type=_MEDIA_TYPES.get(name.rpartition(".")[2]))


def _no_such_page(visit: Visit) -> Response:
    raise NotFound("there is no page at this address; check it, or go back to your memories")


NO_SUCH_PAGE = PageRoute("GET", "/", _no_such_page, public=True)
