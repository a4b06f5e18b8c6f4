"""Brains for tests: in this process or served, on either database.

Import the fixtures into an area's conftest.py. A test that uses `database_url`, or any fixture built on it, runs once
on SQLite and once on PostgreSQL.
"""

import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import httpx
import pytest

from atlaso.brain.accounts import devices, users
from atlaso.brain.api import compat, routes
from atlaso.brain.app import create_app
from atlaso.brain.config import Config
from atlaso.brain.db.database import open_database
from atlaso.brain.retrieval import Retrieval
from atlaso.brain.run.in_process import InProcessTransport
from atlaso.records import PROTOCOL, PROTOCOL_HEADER
from tests.support.postgres import shared_server

MEMORY_ROUTES = [*routes.router.routes, *compat.router.routes]

_numbers = itertools.count()


def item(text, project=None, tags=("manual",), **fields):
    place = ["scope:project", f"project:{project}"] if project else ["scope:personal"]
    return {"client_id": f"item-{next(_numbers)}", "text": text, "tags": [*tags, *place], **fields}


class Api(httpx.Client):
    """One user's view of a brain."""

    def __init__(self, database, name, **options):
        self.user_id = users.add(database, name, None).id
        self.token = devices.issue_token(database, self.user_id, "test machine")
        headers = {"Authorization": f"Bearer {self.token}", PROTOCOL_HEADER: str(PROTOCOL)}
        super().__init__(headers=headers, trust_env=False, timeout=60, **options)

    def read(self, path, **params):
        return self._answer(self.get(path, params=params))

    def ask(self, path, **body):
        return self._answer(self.post(path, json=body))

    def store(self, *items):
        return self.ask("/v1/memories/batch", items=list(items))["results"]

    def add(self, text, **fields):
        """Stores one memory, and gives its id."""
        (result,) = self.store(item(text, **fields))
        assert result["status"] == "added", result
        return result["id"]

    def recall(self, q, **fields):
        return self.ask("/v1/recall", q=q, **fields)["results"]

    def everything(self):
        return self.read("/v1/memories", limit=1000, bank="*")["deposits"]

    @staticmethod
    def _answer(reply):
        assert reply.status_code == 200, reply.text
        return reply.json()


class LocalBrain:
    """The application in this process, by keyword alone unless it is given a model."""

    def __init__(self, url, config=None, models_folder="", model="none"):
        self.database = open_database(url)
        self.retrieval = Retrieval(self.database, models_folder, model)
        self.app = create_app(self.database, self.retrieval, config or Config())
        self.retrieval.start()
        self.transport = InProcessTransport(self.app)

    def user(self, name):
        return Api(self.database, name, transport=self.transport, base_url="http://127.0.0.1")

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(transport=self.transport, base_url="http://127.0.0.1", headers=headers, timeout=60)

    def close(self):
        self.app.state.stopping.set()
        self.transport.stop()
        self.retrieval.close()
        self.database.close()


class ServedBrain:
    """`atlaso serve` in a process and a home of its own. After `kill` or `stop`, `start` takes the same port."""

    def __init__(self, home, database_url=None, arguments=(), env=None):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.database_url = database_url or str(self.home / ".atlaso/server/brain.db")
        self._arguments = arguments
        self._env = {**os.environ, "HOME": str(self.home), "ATLASO_EMBEDDING_MODEL": "none", **(env or {})}
        self._log = self.home / "serve.log"
        self._clients = ExitStack()
        self.port = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        """Since the last start."""
        return self._log.read_text()

    def start(self, wait=True):
        command = self._command("serve", "--port", str(self.port), *self._arguments)
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return self.wait_until_up() if wait else self

    def wait_until_up(self):
        deadline = time.monotonic() + 90
        while not (found := re.search(r"listening on http://\S+:(\d+) ", self.log)):
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.02)
        self.port = int(found[1])
        httpx.get(f"{self.url}/livez", trust_env=False, timeout=60).raise_for_status()
        return self

    def stop(self):
        """Gives the exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self._clients.close()
        self.kill()

    def user(self, name):
        """A new user with a signed-in device; its `token` is that device's shared token."""
        with closing(open_database(self.database_url)) as database:
            return self._clients.enter_context(Api(database, name, base_url=self.url))

    def admin(self, *arguments, stdin="", check=True):
        command = self._command("admin", *arguments)
        done = subprocess.run(command, env=self._env, input=stdin, capture_output=True, text=True, timeout=120)
        assert not (check and done.returncode), done.stderr
        return done

    def _command(self, *arguments):
        return [sys.executable, "-m", "atlaso", *arguments, "--database", self.database_url]


@cache
def _migrated_sqlite():
    folder = tempfile.TemporaryDirectory(prefix="atlaso-template-")
    open_database(os.path.join(folder.name, "brain.db")).close()
    return folder


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """A migrated database with nothing in it."""
    if request.param == "sqlite":
        (tmp_path / "database").mkdir()
        yield str(shutil.copy(Path(_migrated_sqlite().name, "brain.db"), tmp_path / "database"))
    else:
        url = shared_server().migrated()
        yield url
        shared_server().drop(url)


@pytest.fixture
def database(database_url):
    with closing(open_database(database_url)) as opened:
        yield opened


@pytest.fixture
def brain(database_url):
    with closing(LocalBrain(database_url)) as running:
        yield running


@pytest.fixture
def ada(brain):
    return brain.user("ada")


@pytest.fixture
def serve(tmp_path_factory):
    """`serve(*arguments, database_url=None, env=None)` gives a running ServedBrain, on SQLite unless told otherwise."""
    with ExitStack() as stack:

        def start(*arguments, database_url=None, env=None, wait=True):
            served = ServedBrain(tmp_path_factory.mktemp("served"), database_url, arguments, env).start(wait=False)
            stack.callback(served.close)
            return served.wait_until_up() if wait else served

        yield start
