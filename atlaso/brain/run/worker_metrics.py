"""The metrics of all workers, whichever of them a scrape reaches. Each answers the others on a Unix socket."""

import socket
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.metrics_core import Metric
from prometheus_client.parser import text_string_to_metric_families

assert sys.platform != "win32"

_SECONDS = 2


class AllWorkers:
    def __init__(self, own: CollectorRegistry, folder: Path, number: int) -> None:
        """`folder` is the workers' alone."""
        self._folder = folder
        (path := folder / str(number)).unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(path))
        listener.listen()
        threading.Thread(target=_answer, args=(listener, own), name="metrics", daemon=True).start()

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for path in sorted(self._folder.iterdir()):
            for family in text_string_to_metric_families(_ask(path)):
                for sample in family.samples:
                    sample.labels["worker"] = path.name
                if (known := families.setdefault(family.name, family)) is not family:
                    known.samples += family.samples
        return families.values()


def _answer(listener: socket.socket, own: CollectorRegistry) -> None:
    while True:
        with suppress(OSError), listener.accept()[0] as link:
            link.settimeout(_SECONDS)
            link.sendall(generate_latest(own))


def _ask(path: Path) -> str:
    """Empty for a worker that is dead or frozen."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as link:
        link.settimeout(_SECONDS)
        link.connect(str(path))
        with link.makefile(encoding="utf-8") as reply:
            return reply.read()
    return ""
