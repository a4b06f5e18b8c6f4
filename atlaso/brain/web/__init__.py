"""The web pages: logging in, approving a device, and the viewer."""

from fastapi import FastAPI

from atlaso.brain.accounts import logins, users
from atlaso.brain.web import assets, devices, live, login, memories, overview, recall, sessions  # noqa: F401
from atlaso.brain.web.visit import pages, public_pages

ROUTERS = (pages, public_pages)  # each module above has added its pages


def one_time_link_path(app: FastAPI) -> str:
    """A path that logs one browser in to the embedded brain's viewer."""
    database = app.state.database
    return f"/open?key={logins.new_link(database, users.local(database).id)}"
