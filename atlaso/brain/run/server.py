"""The brain as a process of its own, on a port."""

import gc
import logging
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType
from typing import NamedTuple

import uvicorn
from starlette.applications import Starlette
from starlette.types import ASGIApp, Receive, Scope, Send

from atlaso.brain.app import create_app
from atlaso.brain.config import Config
from atlaso.brain.db.database import open_database
from atlaso.brain.retrieval import Retrieval
from atlaso.brain.retrieval.download import NO_RUNTIME, condition
from atlaso.brain.run import fetching, http, metrics, migrating

GRACE_SECONDS = 20
KEEP_ALIVE_SECONDS = 75  # longer than the minute after which proxies drop a connection, so that they close first

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: threading.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own raises the signal again once it is done, which would end us before the database is closed."""
        self.force_exit = self.should_exit and sig == signal.SIGINT
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info("stopping; requests under way have %d s to finish", GRACE_SECONDS)
        self._stopping.set()
        await super().shutdown(sockets)


class Serving(NamedTuple):
    listener: socket.socket
    database_url: str
    config: Config
    models_folder: str
    model: str
    trusted_proxies: Sequence[str]


def run(serving: Serving, workers: int) -> None:
    """Returns after SIGTERM or SIGINT, once the requests under way have been answered."""
    migrating.migrate(serving.database_url)
    gc.freeze()  # or each full collection would walk all that was just imported
    if workers == 1:
        _serve(serving)
    elif sys.platform != "win32":
        from atlaso.brain.run.workers import supervise

        with TemporaryDirectory(prefix="atlaso-workers-") as folder:
            supervise(workers, lambda number: _serve(serving, (Path(folder), number)))


def _serve(serving: Serving, worker: tuple[Path, int] | None = None) -> None:
    listener, url, config, models_folder, model, trusted_proxies = serving
    with closing(open_database(url)) as database, closing(Retrieval(database, models_folder, model)) as retrieval:
        app = create_app(database, retrieval, config)
        metrics.mount(app, worker)
        retrieval.start()
        if (found := condition(model, models_folder)) == "unsupported":
            log.warning("%s, so recall works by keyword only", NO_RUNTIME)
        elif found in ("missing", "damaged"):
            threading.Thread(target=_fetch, args=(app, model, models_folder), name="fetch-model").start()
        settings = uvicorn.Config(
            _behind_tls(app) if (config.public_url or "").startswith("https:") else app,
            http=http.protocol(),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # it would hold query strings
            server_header=False,
            forwarded_allow_ips=list(trusted_proxies),
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        host, port = listener.getsockname()[:2]
        log.info("listening on http://%s:%d with %s", f"[{host}]" if ":" in host else host, port, database.name)
        try:
            _Server(settings, app.state.stopping).run([listener])
        finally:
            app.state.stopping.set()


def log_to_stderr() -> None:
    """Libraries say only warnings: below that, authlib logs tokens."""
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging._srcfile = None  # as the logging guide advises, when no line names its caller
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("atlaso").setLevel(logging.INFO)


def _behind_tls(app: ASGIApp) -> ASGIApp:
    """The operator has said that clients come by https, so no header from the proxy is needed to believe it."""

    async def secure(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, "scheme": "https"}, receive, send)

    return secure


def _fetch(app: Starlette, model: str, models_folder: str) -> None:
    if fetching.fetch(model, models_folder, app.state.stopping):
        app.state.retrieval.set_model(model)
        log.info("the embedding model is here")
