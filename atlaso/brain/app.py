"""Puts the brain together."""

import threading

from fastapi import FastAPI

from atlaso.brain import accounts, web
from atlaso.brain.api import compat, description, middleware, routes, team_routes
from atlaso.brain.api.rate_limit import RateLimit
from atlaso.brain.config import Config
from atlaso.brain.db.database import Database
from atlaso.brain.db.readiness import Readiness
from atlaso.brain.memories import Memories, Reports
from atlaso.brain.retrieval import Retrieval


def create_app(database: Database, retrieval: Retrieval, config: Config) -> FastAPI:
    """The caller starts and closes `retrieval` and `database`."""
    # FastAPI's own telemetry would hand query strings and exceptions to any OpenTelemetry exporter that it finds.
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.config = config
    app.state.database = database
    app.state.retrieval = retrieval
    app.state.stopping = threading.Event()
    app.state.memories = Memories(database, retrieval, app.state.stopping)
    app.state.memories.purge()  # one that a crash cut short
    app.state.reports = Reports(database)
    app.state.readiness = Readiness(database, app.state.stopping)
    app.state.rate_limit = RateLimit(database, 0 if config.embedded else config.rate_limit)

    for router in (routes.router, team_routes.router, compat.router, accounts.router, description.router, *web.ROUTERS):
        app.router.routes.extend(router.routes)  # `include_router` would match each request twice
    for error in middleware.EXPECTED:
        app.add_exception_handler(error, middleware.refuse)
    for status in (404, 405):
        app.add_exception_handler(status, web.unknown_address)
    app.add_middleware(middleware.ProtocolMiddleware)
    return app
