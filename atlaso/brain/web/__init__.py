"""The web pages: logging in, approving a device, and the viewer."""

from fastapi import FastAPI

from atlaso.brain.accounts import logins, users
from atlaso.brain.web import assets, devices, live, login, memories, overview, recall, sessions


def mount(app: FastAPI) -> None:
    for module in (assets, devices, live, login, memories, overview, recall, sessions):
        app.router.routes.extend(module.pages.routes)


def one_time_link_path(app: FastAPI) -> str:
    """A path that logs one browser in to the embedded brain's viewer."""
    database = app.state.database
    return f"/open?key={logins.new_link(database, users.local(database).id)}"
