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

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the tests find the workers in /proc")


@pytest.fixture
def served(serve):
    served = serve("--workers", "2", database_url=shared_server().empty())
    eventually(lambda: served.log.count("listening on") == 2)
    return served


def workers_of(served):
    pid = served.process.pid
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def samples(served, name):
    page = httpx.get(f"{served.url}/metrics", trust_env=False, timeout=60).text
    assert len(re.findall(r"(?m)^# TYPE atlaso_indexing ", page)) == 1
    return [one for family in text_string_to_metric_families(page) for one in family.samples if one.name == name]


def is_closed(port):
    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port), timeout=60):
        return False
    return True


def test_workers_share_the_port_the_memories_and_the_metrics_and_stop_together(served):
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
        counted = samples(served, "atlaso_requests_total")
        return {one.labels["worker"]: one.value for one in counted if one.labels["route"] == "/v1/recall"}

    eventually(lambda: recalls() == {"0": 1, "1": 1})
    assert served.stop() == 0
    assert not [pid for pid in workers if Path(f"/proc/{pid}").exists()]


def test_a_killed_worker_is_replaced_and_none_outlives_a_killed_brain(served):
    ada = served.user("ada")
    ada.headers["Connection"] = "close"
    os.kill(workers_of(served)[0], signal.SIGKILL)
    eventually(lambda: "started again" in served.log)
    ada.add("Stored meanwhile.")
    eventually(lambda: served.log.count("listening on") == 3)
    assert {one.labels["worker"] for one in samples(served, "atlaso_build_info")} == {"0", "1"}
    served.kill()
    eventually(lambda: is_closed(served.port))


def test_a_worker_that_cannot_start_stops_the_brain(served):
    shared_server().execute("UPDATE alembic_version SET version_num = '9999'", served.database_url)
    os.kill(workers_of(served)[0], signal.SIGKILL)
    assert served.process.wait(60) == 1
    assert "is from a newer atlaso" in served.log and "a worker could not start" in served.log


def test_workers_on_sqlite_are_refused(tmp_path):
    with pytest.raises(BadInput, match="--workers needs PostgreSQL"):
        serve_command(database=str(tmp_path / "brain.db"), workers=2)
    assert not (tmp_path / "brain.db").exists()
