"""The brain as a process of its own, or several, on a port."""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from tempfile import TemporaryDirectory
from types import FrameType
from typing import Any, NamedTuple

import uvicorn
from fastapi import FastAPI
from prometheus_client.multiprocess import mark_process_dead
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from atlaso.brain.app import create_app
from atlaso.brain.config import Config
from atlaso.brain.db.database import open_database
from atlaso.brain.download import NO_RUNTIME, condition
from atlaso.brain.retrieval import Retrieval
from atlaso.brain.run import fetching, metrics, ports
from atlaso.errors import AtlasoError, Unavailable

GRACE_SECONDS = 20
KEEP_ALIVE_SECONDS = 75  # longer than the minute after which proxies drop a connection, so that they close first
MUTE_WORKER_SECONDS = 30  # then it is replaced; one that is still importing is mute too

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)

log = logging.getLogger(__name__)


class Serving(NamedTuple):
    database_url: str
    config: Config
    models_folder: str
    model: str


def run(serving: Serving, host: str, port: int, trusted_proxies: Sequence[str], workers: int) -> None:
    """Returns after SIGTERM or SIGINT, once the requests under way have been answered."""
    _log_to_stderr()
    with ports.listen(host, port) as listener:
        open_database(serving.database_url).close()  # migrates it once, and reports a fault as the command's own
        bound_host, bound_port = listener.getsockname()[:2]
        address = f"[{bound_host}]:{bound_port}" if ":" in bound_host else f"{bound_host}:{bound_port}"
        config = ports.uvicorn_config(
            partial(_start_brain if workers == 1 else _start_worker, serving, address),
            factory=True,
            workers=workers,
            forwarded_allow_ips=list(trusted_proxies),
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
            timeout_worker_healthcheck=MUTE_WORKER_SECONDS,
        )
        if workers > 1:
            _supervise(config, listener)
            return
        for cause in _STOP_SIGNALS:  # Uvicorn raises the signal again when it is done, and we exit with 0
            signal.signal(cause, lambda *_: None)
        uvicorn.Server(config).run([listener])


class _Supervisor(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        for worker in self.processes:
            worker.child_conn.close()  # or a ping to a worker that is just dying would wait out the whole timeout
        before = {worker.pid for worker in self.processes}
        super().keep_subprocess_alive()
        for pid in before - {worker.pid for worker in self.processes}:
            log.warning("worker %d has ended, and is started again", pid)
            mark_process_dead(pid)  # type: ignore[no-untyped-call]


def _supervise(config: uvicorn.Config, listener: socket.socket) -> None:
    with TemporaryDirectory(prefix="atlaso-metrics-") as folder:
        os.environ[metrics.SHARED_FOLDER] = folder
        supervisor = _Supervisor(config, [listener])
        supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        raise Unavailable("a worker could not start, so the brain has stopped; the log above gives the cause")


def _start_worker(serving: Serving, address: str) -> FastAPI:
    _log_to_stderr()
    threading.Thread(target=_stop_with_supervisor, name="lifeline", daemon=True).start()
    try:
        return _start_brain(serving, address)
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, AtlasoError))
        sys.exit(STARTUP_FAILURE)  # or Uvicorn would start it again for ever


def _stop_with_supervisor() -> None:
    """A supervisor that is killed cannot stop its workers, and they would keep the port."""
    supervisor = multiprocessing.parent_process()
    assert supervisor
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _start_brain(serving: Serving, address: str) -> FastAPI:
    with ExitStack() as opened:
        database = opened.enter_context(closing(open_database(serving.database_url)))
        retrieval = opened.enter_context(closing(Retrieval(database, serving.models_folder, serving.model)))
        app = create_app(database, retrieval, serving.config)
        opened.callback(app.state.stopping.set)
        metrics.mount(app)
        retrieval.start()
        app.router.add_event_handler("shutdown", opened.pop_all().close)
    _set_on_stop_signal(app.state.stopping)
    gc.freeze()  # or each full collection would walk all that was just imported
    model_state = condition(serving.model, serving.models_folder)
    if model_state == "unsupported":
        log.warning("%s, so recall works by keyword only", NO_RUNTIME)
    elif model_state in ("missing", "damaged"):
        threading.Thread(target=_fetch_model, args=(app, serving), name="fetch-model").start()
    log.info("listening on http://%s with %s", address, database.name)
    return app


def _set_on_stop_signal(stopping: threading.Event) -> None:
    """Uvicorn reports a stop only when all requests have ended, but an event stream must hear of it to end."""
    loop = asyncio.get_running_loop()
    stop_uvicorn: Any = signal.getsignal(signal.SIGTERM)

    def announce() -> None:
        if not stopping.is_set():
            log.info("stopping; requests under way have %d s to finish", GRACE_SECONDS)
        stopping.set()

    def stop(cause: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(announce)
        stop_uvicorn(cause, frame)

    for cause in _STOP_SIGNALS:
        signal.signal(cause, stop)


def _fetch_model(app: FastAPI, serving: Serving) -> None:
    if fetching.fetch(serving.model, serving.models_folder, app.state.stopping):
        app.state.retrieval.set_model(serving.model)
        log.info("the embedding model is here")


def _log_to_stderr() -> None:
    """Libraries say only warnings: below that, authlib logs tokens."""
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    logging.getLogger("atlaso").setLevel(logging.INFO)
