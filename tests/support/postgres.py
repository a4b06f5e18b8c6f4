"""A real PostgreSQL with pgvector, on a Unix socket in a temporary folder."""

import atexit
import itertools
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

from atlaso.brain.db.database import open_database

# Where scripts/install-postgres puts it. Found at import, before a test moves HOME.
PLACES = [
    *filter(None, [os.environ.get("POSTGRES_BIN")]),
    "/opt/atlaso-postgres/bin",
    Path.home() / ".cache/atlaso-postgres/bin",
    *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
]


@cache
def programs():
    for folder in map(Path, PLACES):
        if (folder / "initdb").exists() and (folder / "pg_config").exists():
            shared = subprocess.check_output([folder / "pg_config", "--sharedir"], text=True).strip()
            if Path(shared, "extension/vector.control").exists():
                return folder
    return None


def require_postgres():
    if programs() is None:
        give_up = pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") == "1" else pytest.skip
        give_up("no PostgreSQL with pgvector is installed; run scripts/install-postgres")


class Postgres:
    """`durable=False` turns fsync off, which tests can afford and benchmarks cannot."""

    def __init__(self, durable=False, shared_buffers="128MB"):
        self.folder = Path(tempfile.mkdtemp(prefix="atlaso-pg-"))
        self._options = f"-k {self.folder} -c listen_addresses='' -c fsync={'on' if durable else 'off'}"
        self._options += f" -c shared_buffers={shared_buffers}"
        self._names = (f"brain_{number}" for number in itertools.count())
        self._template = None
        self._as_owner = []
        if os.geteuid() == 0:  # the server refuses to run as root
            shutil.chown(self.folder, "nobody")
            self._as_owner = [shutil.which("runuser") or "/usr/sbin/runuser", "-u", "nobody", "--"]
        self._run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def start(self):
        self._run("pg_ctl", "-D", "data", "-o", self._options, "-l", "log", "--wait", "start")

    def stop(self):
        """As abruptly as a crash."""
        self._run("pg_ctl", "-D", "data", "--mode", "immediate", "--wait", "stop")

    def close(self):
        if (self.folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def url(self, name):
        return f"postgresql://postgres@/{name}?host={self.folder}"

    def empty(self, template="template1"):
        """The URL of a new database."""
        name = next(self._names)
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def migrated(self):
        if self._template is None:
            self._template = self.empty()
            open_database(self._template).close()
        return self.empty(_name(self._template))

    def drop(self, url):
        self.execute(f"DROP DATABASE {_name(url)} WITH (FORCE)")

    def execute(self, statements, url=None):
        import psycopg

        with psycopg.connect(url or self.url("postgres"), autocommit=True) as conn:
            conn.execute(statements)

    def _run(self, program, *arguments):
        done = subprocess.run(
            [*self._as_owner, programs() / program, *arguments], cwd=self.folder, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")


def _name(url):
    return url.partition("@/")[2].partition("?")[0]


@cache
def shared_server():
    """One for the whole run, however many conftest files import the fixtures."""
    require_postgres()
    server = Postgres()
    atexit.register(server.close)
    return server
