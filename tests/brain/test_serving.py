import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import event

from atlaso.brain.db import readiness
from atlaso.brain.db.database import Database, open_database
from atlaso.cli.serve import serve as serve_command
from atlaso.errors import BadInput, StorageError, Unavailable
from tests.support.brain import LocalBrain, item
from tests.support.postgres import Postgres, require_postgres, shared_server


def get(served, path, **headers):
    return httpx.get(served.url + path, headers=headers, trust_env=False, timeout=60)


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_logs_and_metrics_tell_of_requests_and_hold_nothing_of_them_and_a_stop_is_graceful(serve):
    served = serve()
    ada = served.user("ada")
    own_id = ada.add("The canary is zebrafinch.")
    ada.read("/v1/recall", q="zebrafinch")
    ada.get(f"/v1/memories/{own_id}/timeline")
    ada.post("/v1/recall", json={"q": ["zebrafinch"]})
    ada.get("/zebrafinch")
    assert get(served, "/readyz").json() == {"status": "ready"}
    assert get(served, "/metrics", **{"X-Forwarded-For": "203.0.113.9"}).status_code == 403
    metrics = get(served, "/metrics").text
    counted = {
        tuple(sample.labels[name] for name in ("method", "route", "status")): sample.value
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
        if sample.name == "atlaso_requests_total"
    }
    assert counted["GET", "/v1/memories/{id}/timeline", "200"] == counted["POST", "/v1/recall", "400"] == 1

    body = json.dumps({"items": [item("Sent while the brain stops.")]}).encode()
    head = f"POST /v1/memories/batch HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ada.token}\r\n"
    with socket.create_connection(("127.0.0.1", served.port), timeout=60) as slow:
        slow.sendall(f"{head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        assert b"100 Continue" in slow.recv(1000)
        served.process.terminate()
        eventually(lambda: "stopping" in served.log)
        slow.sendall(body)
        assert b'"status":"added"' in slow.makefile("rb").read()
    assert served.process.wait(60) == 0
    assert [file.name for file in (served.home / ".atlaso/server").iterdir()] == ["brain.db"]
    assert "GET /v1/recall 200" in served.log
    for private in ("zebrafinch", own_id, ada.token):
        assert private not in served.log + metrics


def test_headers_that_never_end_are_cut_off_and_a_large_body_is_not(serve):
    served = serve()
    chunked = b"POST /v1/recall HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n0\r\n"
    for opening in (b"GET /livez HTTP/1.1\r\nX: ", b"GET /", chunked + b"Trailer: "):
        with socket.create_connection(("127.0.0.1", served.port), timeout=60) as link, pytest.raises(ConnectionError):
            link.sendall(opening)
            for _ in range(1_000):
                link.sendall(b"a" * 65_536)
    assert served.user("ada").ask("/v1/recall", q="word " * 500_000)["results"] == []


def test_behind_a_tls_proxy(serve):
    served = serve(
        "--public-url", "HTTPS://Brain.Example.test/", "--rate-limit", "1", env={"ATLASO_METRICS_TOKEN": "m"}
    )
    endpoint = get(served, "/.well-known/oauth-authorization-server").json()["device_authorization_endpoint"]
    assert endpoint.startswith("https://brain.example.test/")
    forwarded = {"Host": "brain.example.test", "X-Forwarded-For": "203.0.113.9"}
    asked = httpx.post(
        served.url + httpx.URL(endpoint).path, data={"client_id": "atlaso"}, headers=forwarded, trust_env=False
    )
    assert asked.json()["verification_uri"].startswith("https://brain.example.test/")
    assert get(served, "/metrics").status_code == 403
    assert get(served, "/metrics", Authorization="Bearer m", **forwarded).status_code == 200
    ada = served.user("ada")
    eventually(lambda: ada.get("/v1/memories").status_code == 429)


def test_only_a_trusted_proxy_may_speak_for_the_client(serve):
    trusting, wary = serve(wait=False), serve("--trusted-proxy", "10.0.0.0/8, 192.0.2.1", wait=False)
    for served, scheme in ((trusting, "https:"), (wary, "http:")):
        reply = get(served.wait_until_up(), "/.well-known/oauth-authorization-server", **{"X-Forwarded-Proto": "https"})
        assert reply.json()["token_endpoint"].startswith(scheme)


def test_brains_that_start_together_share_one_database_and_outlive_each_other_and_its_crash(serve):
    require_postgres()
    with Postgres() as postgres:
        url = postgres.empty()
        doomed, survivor = [
            served.wait_until_up() for served in [serve(database_url=url, wait=False) for _ in range(2)]
        ]
        ada = doomed.user("ada")
        ada.add("The canary is zebrafinch.")
        doomed.kill()
        ada.base_url = survivor.url
        assert ada.recall("canary")

        postgres.stop()
        for reply in (ada.post("/v1/recall", json={"q": "canary"}), get(survivor, "/readyz")):
            assert (reply.status_code, reply.json()["error"], reply.headers["Retry-After"]) == (503, "unavailable", "1")
            assert str(postgres.folder) not in reply.text
        assert get(survivor, "/livez").status_code == 200
        postgres.start()
        ada.add("The mascot is a quokka.")
        assert ada.recall("canary") and get(survivor, "/readyz").status_code == 200


def test_a_database_that_takes_no_writes_is_unhealthy_but_still_recalls(brain, ada, monkeypatch):
    monkeypatch.setattr(readiness, "GOOD_FOR_SECONDS", 0)
    ada.add("The canary is zebrafinch.")
    read_only = "SET default_transaction_read_only = on" if brain.database.is_postgres else "PRAGMA query_only = ON"

    def freeze(connection, *_):
        connection.execute(read_only)

    event.listen(brain.database.engine, "checkout", freeze)
    assert ada.get("/v1/health").status_code == 503
    assert ada.post("/v1/memories/batch", json={"items": [item("Lost?")]}).status_code == 503
    assert ada.recall("canary")
    event.remove(brain.database.engine, "checkout", freeze)
    brain.database.engine.dispose()
    assert ada.read("/v1/health")["deposit_count"] == 1


def test_a_full_disk_refuses_the_whole_batch_and_harms_nothing(tmp_path):
    with closing(LocalBrain(str(tmp_path / "brain.db"))) as brain:
        ada, batch = brain.user("ada"), [item(f"Note {n} {'word ' * 500}") for n in range(50)]

        def fill(connection, *_):
            connection.execute("PRAGMA max_page_count = 1")  # SQLite raises it to the present size

        event.listen(brain.database.engine, "checkout", fill)
        assert ada.post("/v1/memories/batch", json={"items": batch}).status_code == 503
        event.remove(brain.database.engine, "checkout", fill)
        brain.database.engine.dispose()
        assert {result["status"] for result in ada.store(*batch)} == {"added"}


def test_migrations_that_race_take_turns():
    url = shared_server().empty()
    with ThreadPoolExecutor(4) as pool:
        for database in list(pool.map(open_database, [url] * 4)):
            with closing(database), database.read() as conn:
                assert conn.exec_driver_sql("SELECT count(*) FROM instance").scalar() == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"public_url": "http://brain.example.test"}, "--public-url must use https"),
        ({"public_url": "https://example.test/brain"}, "--public-url must have no path"),
        ({"trusted_proxy": ["everyone"]}, "--trusted-proxy 'everyone'"),
        ({"database": "mysql://ada:hunter2@127.0.0.1/brain", "port": 0}, "^mysql is not a database"),
        ({"database": "sqlite://", "port": 0}, "names no file"),
        ({"database": "postgresql://ada:hunter2@127.0.0.1:port/brain", "port": 0}, "cannot be read"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(BadInput, match=cause) as refused:
        serve_command(**options)
    assert "hunter2" not in str(refused.value)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(BadInput, match="already in use"):
        serve_command(port=taken.getsockname()[1])


def test_a_database_that_cannot_be_opened_is_named_without_its_password(tmp_path):
    with pytest.raises(Unavailable, match="is not answering") as refused:
        open_database(f"postgres://ada:hunter2@/brain?host={tmp_path}&password=hunter2")
    assert "hunter2" not in str(refused.value)
    (tmp_path / "notes.txt").write_text("Not a database. " * 100)
    for path, cause in ((tmp_path / "notes.txt", "damaged"), (tmp_path / "notes.txt/brain.db", "cannot be created")):
        with pytest.raises(StorageError, match=cause):
            open_database(str(path))
    assert (tmp_path / "notes.txt").read_text() == "Not a database. " * 100
    assert Database(f" SQLite:///{tmp_path}/a b.db\r\n").path == tmp_path / "a b.db"
