import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from atlaso.brain.db.database import open_database
from atlaso.brain.run.embedded import EmbeddedBrain
from tests.support.brain import item

GRANT = {"client_id": "atlaso", "grant_type": "urn:ietf:params:oauth:grant-type:device_code"}


@pytest.fixture
def embedded(tmp_path):
    with closing(EmbeddedBrain(str(tmp_path / "data"), "none", list)) as brain:
        yield brain


@pytest.fixture
def client(embedded):
    client = httpx.Client(transport=embedded.transport, base_url="http://127.0.0.1", timeout=60)
    code = client.post("/oauth/device", data={"client_id": "atlaso"}).json()["device_code"]
    token = client.post("/oauth/token", data={**GRANT, "device_code": code}).json()["access_token"]
    client.headers["Authorization"] = f"Bearer {token}"
    return client


def store(client, text, **options):
    return client.post("/v1/memories/batch", json={"items": [item(text)]}, **options)


def test_threads_share_the_transport_and_its_files_are_private(client, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: store(client, f"Note {n}"), range(40)))
    assert {reply.json()["results"][0]["text"] for reply in replies} == {f"Note {n}" for n in range(40)}
    assert client.get("/v1/health").json()["deposit_count"] == 40
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {"data": 0o700, "brain": 0o700, "brain.db": 0o600, "brain.db-wal": 0o600, "brain.db-shm": 0o600}


def test_a_stuck_write_times_out_while_recall_goes_on(client, tmp_path):
    store(client, "The canary is zebrafinch.")
    with closing(open_database(str(tmp_path / "data/brain/brain.db"))) as database, database.write():
        with pytest.raises(httpx.ReadTimeout):
            store(client, "Late.", timeout=0.05)
        assert client.post("/v1/recall", json={"q": "canary"}).json()["results"]


def test_a_closed_brain_refuses_like_a_closed_port(embedded, client):
    embedded.close()
    with pytest.raises(httpx.ConnectError):
        client.get("/v1/health")


def test_the_viewers_port_opens_on_demand_and_signs_nobody_in(embedded):
    assert not embedded.busy
    first, second = httpx.URL(embedded.viewer_link()), httpx.URL(embedded.viewer_link())
    assert (first.host, first.port) == ("127.0.0.1", second.port) and first != second and embedded.busy
    with httpx.Client(base_url=first.copy_with(raw_path=b"/"), trust_env=False, timeout=60) as browser:
        assert not browser.get(first).is_error
        assert browser.post("/oauth/device", data={"client_id": "atlaso"}).is_client_error
        assert browser.get("/v1/memories").status_code == 401
        embedded.close()
        with pytest.raises(httpx.TransportError):
            browser.get("/")


def test_the_viewers_port_and_login_outlast_a_restart(embedded, tmp_path):
    link = httpx.URL(embedded.viewer_link())
    with httpx.Client(base_url=link.copy_with(raw_path=b"/"), trust_env=False, timeout=60) as browser:
        browser.get(link)
        embedded.close()
        with closing(EmbeddedBrain(str(tmp_path / "data"), "none", list)) as again:
            assert httpx.URL(again.viewer_link()).port == link.port
            assert browser.get("/").status_code == 200


def test_a_start_on_a_current_database_loads_neither_alembic_nor_uvicorn(embedded, tmp_path):
    embedded.close()
    program = (
        "import sys; from atlaso.brain.run.embedded import EmbeddedBrain;"
        "EmbeddedBrain(sys.argv[1], 'none', list);"
        "print({'alembic', 'uvicorn', 'psycopg', 'prometheus_client'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "data"], text=True) == "set()\n"
