"""What an operator sees of a served brain: probes, metrics, and one log line a request."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Iterator
from hmac import compare_digest
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from atlaso import __version__
from atlaso.brain.refusal import Refusal
from atlaso.settings.parsers import is_loopback

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # prometheus-client reads this variable when it is imported
SHARING_SECONDS = 0.25

_PROBES = ("/livez", "/readyz", "/metrics")
_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

log = logging.getLogger(__name__)


class Observer:
    """Names a request by its route's pattern alone, since a path or a query string can hold a prompt or a code."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        labels = ["method", "route"]
        self._requests = Counter("atlaso_requests", "Requests answered.", [*labels, "status"], registry=registry)
        self._seconds = Histogram(
            "atlaso_request_seconds", "Time to answer.", labels, buckets=_BUCKETS, registry=registry
        )
        self._in_flight = Gauge(
            "atlaso_requests_in_flight", "Requests being answered.", registry=registry, multiprocess_mode="livesum"
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        status = 499  # the client left before any answer

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        began = time.perf_counter()
        try:
            with self._in_flight.track_inprogress():
                await self._app(scope, receive, send_noting_status)
        finally:
            seconds = time.perf_counter() - began
            method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "OTHER"
            route = getattr(scope.get("route"), "path", "other")
            self._requests.labels(method, route, status).inc()
            self._seconds.labels(method, route).observe(seconds)
            if route not in _PROBES or status != 200:
                log.info("%s %s %d %.0fms", method, route, status, seconds * 1000)


class StateCollector:
    """Gives the figures that are looked up when they are wanted, as against counted."""

    def __init__(self, app: Starlette) -> None:
        self._pool, self._retrieval = app.state.database.engine.pool, app.state.retrieval
        self._process = ProcessCollector(registry=None)

    def collect(self) -> Iterator[Metric]:
        is_ready = self._retrieval.state()["state"] == "ready"
        yield GaugeMetricFamily("atlaso_model_ready", "1 if the embedding model is loaded.", is_ready)
        yield GaugeMetricFamily("atlaso_indexing", "1 while this brain is embedding memories.", self._retrieval.busy)
        yield GaugeMetricFamily("atlaso_database_connections_in_use", "Taken from the pool.", self._pool.checkedout())
        yield InfoMetricFamily("atlaso_build", "The running release.", {"version": __version__})
        yield from self._process.collect()

    def share_until(self, stopping: threading.Event) -> None:
        """A scrape reaches only one worker, so each keeps copying its figures into gauges that all can read."""
        gauges: dict[str, Gauge] = {}
        while not stopping.wait(SHARING_SECONDS):
            for metric in self.collect():
                for name, labels, value, *_ in metric.samples:
                    if name not in gauges:
                        gauges[name] = Gauge(
                            name, metric.documentation, labels, registry=None, multiprocess_mode="liveall"
                        )
                    gauge = gauges[name].labels(**labels) if labels else gauges[name]
                    gauge.set(value)


def mount(app: Starlette) -> None:
    registry, state = CollectorRegistry(), StateCollector(app)
    if os.environ.get(SHARED_FOLDER):
        threading.Thread(target=state.share_until, args=(app.state.stopping,), name="metrics", daemon=True).start()
        app.state.metrics = MultiProcessCollector(None)  # type: ignore[no-untyped-call]
    else:
        registry.register(state)
        app.state.metrics = registry
    app.add_route("/livez", _live)
    app.add_route("/readyz", _ready)
    app.add_route("/metrics", _metrics)
    app.add_middleware(Observer, registry=registry)


async def _live(request: Request) -> Response:
    """Needs no database and no worker thread: restarting a brain would not mend either."""
    return JSONResponse({"status": "alive", "version": __version__})


def _ready(request: Request) -> Response:
    request.app.state.readiness.check()
    return JSONResponse({"status": "ready"})


async def _metrics(request: Request) -> Response:
    token = request.app.state.config.metrics_token
    if token:
        allowed = compare_digest(request.headers.get("authorization", "").encode(), f"Bearer {token}".encode())
    else:
        direct = not {"x-forwarded-for", "x-forwarded-proto", "forwarded"}.intersection(request.headers)
        allowed = direct and request.client is not None and is_loopback(request.client.host)
    if not allowed:
        raise Refusal(403, "forbidden", "metrics need the brain's ATLASO_METRICS_TOKEN, or loopback if it has none")
    encode, content_type = choose_encoder(request.headers.get("accept", ""))
    return Response(await asyncio.to_thread(encode, request.app.state.metrics), media_type=content_type)
