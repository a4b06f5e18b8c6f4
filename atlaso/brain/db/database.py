"""SQLite or PostgreSQL behind the same `read()` and `write()`."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from atlaso.brain.db import migrations
from atlaso.errors import AtlasoError, BadInput, StorageError, Unavailable
from atlaso.settings.table import data_folder
from atlaso.system import files, sqlite

WAIT_SECONDS = 15  # for a lock, or for a free connection
READERS_WAIT_SECONDS = 3  # before the log is emptied; writers wait meanwhile
CONNECTIONS = 20  # for each brain, at most

_URL_FORMS = "give a file's path, sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME"
# FULL, because a client drops its own copy of whatever the brain has acknowledged.
_PRAGMAS = ("foreign_keys = ON", "secure_delete = ON", "synchronous = FULL", "journal_size_limit = 8388608")
# Without these, a database host that vanishes holds a request for as long as the kernel keeps retrying.
_LIBPQ_DEFAULTS = {
    "application_name": "atlaso",
    "connect_timeout": "3",
    "keepalives_idle": "10",
    "keepalives_interval": "3",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
}


class Database:
    def __init__(self, url: str) -> None:
        address = _parse(url)
        self.path = sqlite_file(url)
        self.is_postgres = self.path is None
        # Safe to print: a password may also sit in the query string.
        self.name = str(self.path or address.set(drivername="postgresql", query={}))
        self.engine = _sqlite_engine(self.path) if self.path else _postgres_engine(address)
        # SQLite's own waiting is a sleep and retry, in which one busy writer starves the others.
        self._one_writer = nullcontext() if self.is_postgres else threading.RLock()
        self._closed = False
        self.is_served = False  # many people then wait for whoever writes
        self.before_commit: Callable[[Connection], None] | None = None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Gives a connection outside any transaction: each statement sees whatever was committed before it began."""
        if self._closed:  # work left on a background thread would open the file again, and keep it open
            raise Unavailable("this brain is stopping; try again shortly", 1)
        try:
            with self.engine.connect() as conn:
                yield conn
        except (exc.DBAPIError, exc.TimeoutError) as error:
            trouble = self._explain(error)
            if trouble:
                raise trouble from error
            raise

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Gives one transaction, committed when the block ends, rolled back if it raises."""
        with self._one_writer, self.read() as conn, conn.begin():
            conn.exec_driver_sql("BEGIN" if self.is_postgres else "BEGIN IMMEDIATE")
            conn.info.clear()  # it outlives a transaction, with the pooled connection
            yield conn
            if self.before_commit:
                self.before_commit(conn)

    def migrate(self) -> None:
        """Brings the schema up to date, all or nothing. A database from a newer release is refused untouched."""
        with self.read() as conn:
            is_current = migrations.is_current(conn, self.name)
            if not self.is_postgres:
                conn.exec_driver_sql("PRAGMA journal_mode = WAL")
        if not is_current:
            with self.write() as conn:
                migrations.upgrade(conn, self.name)

    def compact(self) -> int:
        """Rewrite an SQLite file with only its living rows, and empty its log. Gives the bytes saved. Reads go on."""
        size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        with self._one_writer, self.read() as conn:
            before = conn.exec_driver_sql(size).scalar_one()
            self._empty_log(conn)  # behind a long read, each VACUUM would only add the whole file to the log
            conn.exec_driver_sql("VACUUM")
            self._empty_log(conn)
            return max(0, int(before - conn.exec_driver_sql(size).scalar_one()))

    def close(self) -> None:
        with self._one_writer:
            self._closed = True
            self.engine.dispose()

    def _empty_log(self, conn: Connection) -> None:
        conn.exec_driver_sql(f"PRAGMA busy_timeout = {READERS_WAIT_SECONDS * 1000}")
        try:
            if conn.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise Unavailable(f"a long read of {self.name} keeps its log from being emptied; end that read")
        finally:
            conn.exec_driver_sql(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")

    def _explain(self, error: exc.DBAPIError | exc.TimeoutError) -> AtlasoError | None:
        """Words the error for an operator. Gives None if the fault is in the statement and not in the database."""
        if isinstance(error, exc.TimeoutError):
            return Unavailable(f"every connection to {self.name} is busy; try again shortly", 1)
        cause = str(error.orig).partition("\n")[0]
        if isinstance(error.orig, sqlite3.Error):
            code = getattr(error.orig, "sqlite_errorname", "")
            if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                return Unavailable(f"{self.name} is locked by another program; try again shortly", 1)
            if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                remedy = "stop the brain, then restore a backup or move the file away; devices give back the rest"
                return StorageError(f"{self.name} is damaged ({cause}); {remedy}")
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
                return StorageError(f"{self.name} cannot be written ({cause}); check free space and permissions")
            return None
        if getattr(error.orig, "sqlstate", None) in ("25006", "42501"):  # a read-only server; no privilege
            return StorageError(f"{self.name} refuses this ({cause}); use a primary server, and a role that owns it")
        if isinstance(error, exc.OperationalError | exc.InterfaceError) or error.connection_invalidated:
            return Unavailable(f"{self.name} is not answering ({cause}); check that it is running", 1)
        return None


def database_url(url: str | None) -> str:
    """The URL that was given, else ATLASO_DATABASE, else the default for `atlaso serve`: SQLite in the data folder."""
    return url or os.environ.get("ATLASO_DATABASE") or os.path.join(data_folder(os.environ), "server", "brain.db")


def sqlite_file(url: str) -> Path | None:
    """Gives the file that the URL names, or None if it is PostgreSQL's."""
    address = _parse(url)
    return Path(address.database or "").expanduser().absolute() if address.drivername == "sqlite" else None


def open_database(url: str | None) -> Database:
    """Creates the database if need be, and migrates it."""
    database = Database(database_url(url))
    try:
        database.migrate()
    except BaseException:
        database.close()
        raise
    return database


def _parse(url: str) -> URL:
    url = url.strip()
    if "://" not in url:
        address = URL.create("sqlite", database=url)
    else:
        scheme, _, rest = url.partition("://")
        backend = scheme.lower().partition("+")[0]
        if backend not in ("sqlite", "postgresql", "postgres"):
            raise BadInput(f"{backend or 'that'} is not a database that atlaso can use; {_URL_FORMS}")
        try:
            address = make_url(f"{'sqlite' if backend == 'sqlite' else 'postgresql+psycopg'}://{rest}")
        except (exc.ArgumentError, ValueError):
            raise BadInput(f"the database URL cannot be read; {_URL_FORMS}") from None
    if address.drivername == "sqlite" and address.database in (None, "", ":memory:"):
        raise BadInput(f"the database URL names no file; {_URL_FORMS}")
    return address


def _sqlite_engine(path: Path) -> Engine:
    sqlite.require()
    try:
        files.make_folder(str(path.parent))
        # SQLite gives its other files the mode of this one. Closing an existing one would drop this process's locks.
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise StorageError(f"{path} cannot be created ({error.strerror}); check the path and permissions") from None
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"isolation_level": None, "timeout": WAIT_SECONDS},
        **_pool_options(kept=CONNECTIONS // 2),  # each holds a cache of its own
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres_engine(address: URL) -> Engine:
    options: dict[str, Any] = {name: value for name, value in _LIBPQ_DEFAULTS.items() if name not in address.query}
    # With autocommit a read is spared two round trips. No plan is kept, since one may not suit large and small users.
    options |= {"autocommit": True, "prepare_threshold": None}
    try:
        # A new connection costs the server a process, and every plan again.
        engine = create_engine(address, connect_args=options, pool_pre_ping=True, **_pool_options(kept=CONNECTIONS))
    except ImportError:
        raise BadInput("PostgreSQL's driver is not installed; install atlaso as `atlaso[postgres]`") from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A brain that freezes inside a transaction must not keep a user's feed locked against the other brains.
        connection.execute(f"SET lock_timeout = '{WAIT_SECONDS}s'; SET idle_in_transaction_session_timeout = '60s'")

    return engine


def _pool_options(kept: int) -> dict[str, Any]:
    return {
        "pool_size": kept,
        "max_overflow": CONNECTIONS - kept,
        "pool_timeout": WAIT_SECONDS,
        "pool_reset_on_return": None,  # a connection that closes ends its own transaction
        "pool_use_lifo": True,  # the connection used last has the warm cache
        "hide_parameters": True,  # they hold prompts, and errors are logged
    }
