"""Puts the brain together."""

import threading

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from atlaso import __version__
from atlaso.brain import web
from atlaso.brain.api import compat, middleware, routes, sign_in
from atlaso.brain.api.rate_limit import RateLimit
from atlaso.brain.config import Config
from atlaso.brain.db.database import Database
from atlaso.brain.db.readiness import Readiness
from atlaso.brain.memories import Memories, Reports
from atlaso.brain.retrieval import Retrieval


def create_app(database: Database, retrieval: Retrieval, config: Config) -> FastAPI:
    """The caller starts and closes `retrieval` and `database`."""
    app = FastAPI(
        title="atlaso",
        version=__version__,
        docs_url=None,  # these two pages load scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _refuse, RequestValidationError: _refuse},
        # FastAPI's traces and logs would hold prompts.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for router in (routes.router, compat.router, sign_in.router, sign_in.public_router):
        app.router.routes += router.routes  # `include_router` would build each route a second time
    app.router.routes += web.PAGES
    app.state.config = config
    app.state.database = database
    database.is_served = not config.embedded
    app.state.retrieval = retrieval
    app.state.stopping = threading.Event()
    app.state.memories = Memories(database, retrieval, app.state.stopping)
    app.state.memories.start()
    app.state.reports = Reports(database)
    app.state.readiness = Readiness(database, app.state.stopping)
    app.state.rate_limit = RateLimit(database, 0 if config.embedded else config.rate_limit)
    app.add_middleware(middleware.ProtocolMiddleware)
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    """Answers an unknown address with a page if a browser asked, and anything else with the usual refusal."""
    is_unknown = isinstance(error, HTTPException) and error.status_code in (404, 405)
    is_api = request.url.path.startswith(("/v1/", "/oauth/", "/.well-known/"))
    if is_unknown and request.method == "GET" and not is_api:
        return await web.NO_SUCH_PAGE.respond(request)
    return middleware.refuse(request, error)
