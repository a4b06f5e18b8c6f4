"""What an operator sees of a served brain: probes, metrics, and one log line a request."""

import asyncio
import logging
import sys
import time
from functools import cache
from hmac import compare_digest
from http import HTTPMethod
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from atlaso import __version__
from atlaso.brain.refusal import Refusal
from atlaso.settings.parsers import is_loopback

_PROBES = ("/livez", "/readyz", "/metrics")
_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

log = logging.getLogger(__name__)


class Metrics:
    def __init__(self, app: Starlette) -> None:
        self.registry = registry = CollectorRegistry()
        labels = ["method", "route"]
        self.requests = Counter("atlaso_requests", "Requests answered.", [*labels, "status"], registry=registry)
        self.seconds = Histogram(
            "atlaso_request_seconds", "Time to answer.", labels, buckets=_BUCKETS, registry=registry
        )
        self.in_flight = Gauge("atlaso_requests_in_flight", "Requests being answered.", registry=registry)
        Gauge("atlaso_build_info", "The running release.", ["version"], registry=registry).labels(__version__).set(1)
        pool, retrieval = app.state.database.engine.pool, app.state.retrieval
        for name, meaning, read in (
            ("atlaso_database_connections_in_use", "Connections taken from the pool.", pool.checkedout),
            ("atlaso_indexing", "1 while this brain is embedding memories.", lambda: retrieval.busy),
            (
                "atlaso_model_ready",
                "1 if the embedding model is loaded.",
                lambda: retrieval.state()["state"] == "ready",
            ),
        ):
            Gauge(name, meaning, registry=registry).set_function(read)
        ProcessCollector(registry=registry)
        self._counter, self._histogram = cache(self.requests.labels), cache(self.seconds.labels)

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self._counter(method, route, status).inc()
        self._histogram(method, route).observe(seconds)


class Observer:
    """Names a request by its route's pattern alone, since a path or a query string can hold a prompt or a code."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status = 499  # the client left before any answer

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        began = time.perf_counter()
        try:
            with self._metrics.in_flight.track_inprogress():
                await self._app(scope, receive, noting)
        finally:
            seconds = time.perf_counter() - began
            method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "OTHER"
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.count(method, route, status, seconds)
            if route not in _PROBES or status != 200:
                log.info("%s %s %d %.0fms", method, route, status, seconds * 1000)


def mount(app: Starlette, worker: tuple[Path, int] | None = None) -> None:
    """`worker` is given to one of several: the folder that they share, and its number."""
    app.state.metrics = Metrics(app)
    app.state.scraped = app.state.metrics.registry
    if worker and sys.platform != "win32":
        from atlaso.brain.run.worker_metrics import AllWorkers

        app.state.scraped = AllWorkers(app.state.metrics.registry, *worker)
    app.router.routes += map(Route, _PROBES, (_live, _ready, _metrics))
    app.add_middleware(Observer, metrics=app.state.metrics)


async def _live(request: Request) -> Response:
    """Needs no database and no worker thread: restarting a brain would not mend either."""
    return JSONResponse({"status": "alive", "version": __version__})


def _ready(request: Request) -> Response:
    request.app.state.readiness.check()
    return JSONResponse({"status": "ready"})


async def _metrics(request: Request) -> Response:
    if token := request.app.state.config.metrics_token:
        allowed = compare_digest(request.headers.get("authorization", "").encode(), f"Bearer {token}".encode())
    else:
        direct = not {"x-forwarded-for", "x-forwarded-proto", "forwarded"}.intersection(request.headers)
        allowed = direct and request.client is not None and is_loopback(request.client.host)
    if not allowed:
        raise Refusal(403, "forbidden", "metrics need the brain's ATLASO_METRICS_TOKEN, or loopback if it has none")
    encode, content_type = choose_encoder(request.headers.get("accept", ""))
    return Response(await asyncio.to_thread(encode, request.app.state.scraped), media_type=content_type)
