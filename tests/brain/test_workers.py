import os
import re
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from atlaso.cli.serve import serve as serve_command
from atlaso.errors import BadInput
from tests.support.postgres import shared_server
from tests.support.sandbox import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the tests look for the workers in /proc")


@pytest.fixture
def served(serve):
    served = serve("--workers", "2", database_url=shared_server().empty())
    eventually(lambda: len(workers_of(served)) == 2)
    return served


def workers_of(served):
    return {int(one.labels["pid"]) for one in samples(served, "atlaso_build_info")}


def samples(served, name):
    page = httpx.get(f"{served.url}/metrics", trust_env=False, timeout=60).text
    assert len(re.findall(rf"(?m)^# TYPE {name} ", page)) <= 1
    return [one for family in text_string_to_metric_families(page) for one in family.samples if one.name == name]


def is_closed(port):
    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port), timeout=60):
        return False
    return True


def test_workers_share_the_port_and_the_metrics_are_replaced_and_stop_together(served):
    ada, workers = served.user("ada"), workers_of(served)
    ada.headers["Connection"] = "close"
    ada.add("The canary is zebrafinch.")
    for frozen in workers:  # so the other one must answer
        os.kill(frozen, signal.SIGSTOP)
        try:
            assert [found["text"] for found in ada.recall("zebrafinch")] == ["The canary is zebrafinch."]
        finally:
            os.kill(frozen, signal.SIGCONT)

    def recalls():
        return [one.value for one in samples(served, "atlaso_requests_total") if one.labels["route"] == "/v1/recall"]

    eventually(lambda: recalls() == [2])
    eventually(lambda: len(samples(served, "process_cpu_seconds_total")) == 2)

    killed = min(workers)
    os.kill(killed, signal.SIGKILL)
    eventually(lambda: "started again" in served.log)
    ada.add("Stored meanwhile.")
    eventually(lambda: len(workers_of(served) - {killed}) == 2)
    workers = workers_of(served)
    assert killed not in workers
    assert served.stop() == 0
    assert not [pid for pid in workers if Path(f"/proc/{pid}").exists()]


def test_no_worker_outlives_a_killed_brain(served):
    served.kill()
    eventually(lambda: is_closed(served.port))


def test_a_worker_that_cannot_start_stops_the_brain(served):
    shared_server().execute("UPDATE alembic_version SET version_num = '9999'", served.database_url)
    os.kill(min(workers_of(served)), signal.SIGKILL)
    assert served.process.wait(60) == 1
    assert "is from a newer atlaso" in served.log and "a worker could not start" in served.log


def test_workers_on_sqlite_are_refused(tmp_path):
    with pytest.raises(BadInput, match="--workers needs PostgreSQL"):
        serve_command(database=str(tmp_path / "brain.db"), workers=2)
    assert not (tmp_path / "brain.db").exists()
