"""The web pages: logging in, approving a device, and the viewer."""

from starlette.applications import Starlette
from starlette.responses import Response

from atlaso.brain.accounts import logins, users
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
from atlaso.brain.web.visit import PAGES as PAGES
from atlaso.brain.web.visit import PageRoute, Visit
from atlaso.errors import NotFound


def one_time_link_path(app: Starlette) -> str:
    """A path that logs one browser in to the embedded brain's viewer."""
    database = app.state.database
    return f"/open?key={logins.new_link(database, users.local(database).id)}"


def _no_such_page(visit: Visit) -> Response:
    raise NotFound("there is no page at this address; check it, or go back to your memories")


NO_SUCH_PAGE = PageRoute("GET", "/", _no_such_page, public=True)
