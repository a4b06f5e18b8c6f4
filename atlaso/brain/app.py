"""Puts the brain together."""

import threading

from starlette.applications import Starlette

from atlaso.brain import accounts, web
from atlaso.brain.api import compat, description, middleware, routes, team_routes
from atlaso.brain.api.rate_limit import RateLimit
from atlaso.brain.config import Config
from atlaso.brain.db.database import Database
from atlaso.brain.db.readiness import Readiness
from atlaso.brain.memories import Memories, Reports
from atlaso.brain.retrieval import Retrieval


def create_app(database: Database, retrieval: Retrieval, config: Config) -> Starlette:
    """The caller starts and closes `retrieval` and `database`."""
    routers = (
        routes.router,
        routes.any_protocol,
        team_routes.router,
        compat.router,
        *accounts.ROUTERS,
        description.router,
        *web.ROUTERS,
    )
    app = Starlette(
        routes=[route for router in routers for route in router.routes],
        exception_handlers=dict.fromkeys((404, 405), web.unknown_address),
    )
    app.router.redirect_slashes = False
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
