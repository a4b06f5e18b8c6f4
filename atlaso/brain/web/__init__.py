"""The web pages: logging in, approving a device, and the viewer."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response

from atlaso.brain.accounts import logins, users
from atlaso.brain.api import middleware
from atlaso.brain.web import (  # noqa: F401
    assets,
    devices,
    live,
    login,
    memories,
    mentions,
    overview,
    projects,
    recall,
    review,
    sessions,
    teams,
)
from atlaso.brain.web.visit import PublicPageRoute, Visit, pages, public_pages
from atlaso.errors import NotFound

ROUTERS = (pages, public_pages)  # each module above has added its pages


def one_time_link_path(app: Starlette) -> str:
    """A path that logs one browser in to the embedded brain's viewer."""
    database = app.state.database
    return f"/open?key={logins.new_link(database, users.local(database).id)}"


def _no_such_page(visit: Visit) -> Response:
    raise NotFound("there is no page at this address; check it, or go back to your memories")


_NO_SUCH_PAGE = PublicPageRoute("GET", "/", _no_such_page)


async def unknown_address(request: Request, error: Exception) -> Response:
    """A page for a browser, and the usual refusal for a program."""
    if request.method == "GET" and not request.url.path.startswith(("/v1/", "/oauth/", "/.well-known/")):
        return await _NO_SUCH_PAGE.respond(request)
    return await middleware.refuse(request, error)
