"""A SQLite file that hooks, commands and the daemon's threads can all use at once."""

import json
import os
import re
import sqlite3
import time
from _thread import RLock  # type: ignore[attr-defined, unused-ignore]
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from typing import Any, TypeVar

from atlaso.errors import StorageError
from atlaso.system import files, sqlite

Migration = Sequence[str | Callable[[sqlite3.Connection], None]]
_Result = TypeVar("_Result")
_SUFFIXES = ("", "-wal", "-shm")
_REMEDY = "free some space or mend the folder's permissions"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.001, 0.02


class Busy(StorageError):
    """Another process or thread held the database for longer than this one may wait."""


class Damaged(StorageError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} is damaged; run `atlaso restart` to set it aside")
        self.path = path


class StoreLock:
    """All the databases of a store share one, so that no two threads can each hold what the other waits for."""

    def __init__(self) -> None:
        self._lock, self._uses = RLock(), 0

    def acquire(self, seconds: float) -> None:
        if not self._lock.acquire(timeout=max(0, seconds)):
            raise Busy("other work has the store; try again")
        self._uses += 1

    def release(self) -> None:
        self._lock.release()

    def is_stuck(self, seconds: float) -> bool:
        """Says whether one thread keeps it for that long without running a statement. Long work is not stuck."""
        uses, deadline = self._uses, time.monotonic() + seconds
        while not self._lock.acquire(timeout=_LONGEST_PAUSE):
            if self._uses != uses or time.monotonic() > deadline:
                return self._uses == uses
        self._lock.release()
        return False


class DeviceDatabase:
    """It is opened on first use. `migrations` is append-only, and the file's `user_version` counts those applied.

    A statement may say `IN ?`, with a collection as the value.
    """

    def __init__(
        self, path: str, migrations: Sequence[Migration], lock_timeout: float, lock: StoreLock | None = None
    ) -> None:
        self.path, self._migrations, self._lock_timeout = path, migrations, lock_timeout
        self._lock = lock or StoreLock()
        self._link: sqlite3.Connection | None = None

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        statement = _statement(sql, values)
        with self._using(lambda link: link.execute(*statement).fetchall()) as rows:
            return rows

    def row(self, sql: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: object) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def number(self, sql: str, *values: object) -> float | None:
        return next(iter(self.column(sql, *values)), None)

    def pairs(self, sql: str, *values: object) -> dict[str, Any]:
        return {row[0]: row[1] for row in self.rows(sql, *values)}

    def run(self, sql: str, *values: object) -> int:
        """Returns the number of rows changed."""
        statement = _statement(sql, values)
        with self._using(lambda link: link.execute(*statement).rowcount) as changed:
            return changed

    @contextmanager
    def transaction(self, lock_timeout: float | None = None) -> Iterator[None]:
        with self._using(_begin, lock_timeout) as outermost, outermost or nullcontext():
            yield

    def is_held(self, seconds: float) -> bool:
        """Says whether other writers keep this one out for that long."""
        try:
            with self.transaction(seconds):
                return False
        except StorageError as error:
            return isinstance(error, Busy)

    def erase_traces(self) -> bool:
        """Leaves no trace of a deleted row in the file or its log. Returns False if a lock or a full disk stops it."""
        try:
            self.compact()
        except Damaged:
            raise
        except StorageError:
            return False
        return True

    def compact(self, *first: str) -> None:
        """Runs the statements, and rewrites the file with only its living rows.

        `secure_delete` zeroes a row where it lies, but not the copies that moving it between pages left behind.
        This has a connection of its own and does not take the store's lock, so that reads go on meanwhile.
        """
        with closing(DeviceDatabase(self.path, self._migrations, self._lock_timeout)) as own:
            if not own.empty_log():  # behind a long read, each VACUUM would only add the whole file to the log
                raise self._busy()
            for sql in (*first, "VACUUM"):
                own.run(sql)
            if not own.empty_log():
                raise self._busy()

    def empty_log(self) -> bool:
        """Returns False if other connections use the log for as long as this one may wait."""
        tries = _tries(time.monotonic() + self._lock_timeout)
        return any(not self.value("PRAGMA wal_checkpoint(TRUNCATE)") for _ in tries)

    def detach(self) -> None:
        """Goes on with a copy in memory, which takes no write lock to make, and whose changes are never saved."""
        copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        copy.row_factory = sqlite3.Row
        with self._using(_begin_reading) as link, link:  # `backup` would wait for a read lock without end
            link.backup(copy)
        self.close()
        self._link = copy

    def check(self) -> None:
        if self.value("PRAGMA quick_check(1)") != "ok":
            raise Damaged(self.path)

    def set_aside_if_damaged(self) -> bool:
        try:
            if os.path.exists(self.path):
                self.check()
        except Damaged:
            self.set_aside()
            return True
        return False

    def set_aside(self) -> None:
        self.move_to(f"{self.path}.old")

    def move_to(self, path: str) -> None:
        with self._locked():
            self.close()
            for suffix in _SUFFIXES:
                if os.path.exists(self.path + suffix):
                    files.replace(self.path + suffix, path + suffix)

    def close(self) -> None:
        with self._locked():
            if self._link:
                self._link.close()
            self._link = None

    @contextmanager
    def _locked(self, seconds: float | None = None) -> Iterator[None]:
        self._lock.acquire(self._lock_timeout if seconds is None else seconds)
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def _using(self, step: Callable[[sqlite3.Connection], _Result], seconds: float | None = None) -> Iterator[_Result]:
        """Does `step` once the file allows it, and holds the store's lock until the block ends.

        The lock is free between tries, so that a thread which waits for another process keeps no reader waiting.
        """
        deadline, is_done = time.monotonic() + (self._lock_timeout if seconds is None else seconds), False
        for _ in _tries(deadline):
            try:
                opened = None if self._link else self._open()  # outside the lock, since a migration may take long
                with self._locked(deadline - time.monotonic()):
                    self._link = self._link or opened or self._open()
                    if opened and opened is not self._link:
                        opened.close()
                    result, is_done = step(self._link), True
                    yield result
                    return
            except sqlite3.DatabaseError as error:
                trouble = self._explain(error)
                if is_done or not isinstance(trouble, Busy):
                    raise trouble from error
        raise self._busy()

    def _open(self) -> sqlite3.Connection:
        sqlite.require()
        try:
            files.make_folder(os.path.dirname(self.path))
            if not os.path.exists(self.path):  # SQLite would make it, and its log, readable by all
                os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
        except OSError as error:
            raise StorageError(f"cannot create {self.path}: {error.strerror}; {_REMEDY}") from None
        link = sqlite3.connect(self.path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            link.row_factory = sqlite3.Row
            link.execute("PRAGMA secure_delete = ON")
            if self._version(link) < len(self._migrations):
                self._migrate(link)
            link.execute("PRAGMA synchronous = NORMAL")  # a power cut may lose commits, but corrupts nothing
            link.execute("PRAGMA journal_size_limit = 4194304")
        except BaseException:
            link.close()
            raise
        return link

    def _version(self, link: sqlite3.Connection) -> int:
        version: int = link.execute("PRAGMA user_version").fetchone()[0]
        if version > len(self._migrations):
            raise StorageError(f"{self.path} is from a newer atlaso and was left as it is; upgrade atlaso")
        return version

    def _migrate(self, link: sqlite3.Connection) -> None:
        link.execute("PRAGMA journal_mode = WAL")
        with link:
            link.execute("BEGIN IMMEDIATE")
            for migration in self._migrations[self._version(link) :]:  # another process may have got here first
                for statement in migration:
                    if isinstance(statement, str):
                        link.execute(statement)
                    else:
                        statement(link)
            link.execute(f"PRAGMA user_version = {len(self._migrations)}")

    def _busy(self) -> Busy:
        return Busy(f"{self.path} is held by another process; try again")

    def _explain(self, error: sqlite3.DatabaseError) -> StorageError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return self._busy()
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return Damaged(self.path)
        return StorageError(f"cannot use {self.path}: {error}; {_REMEDY}")


def _statement(sql: str, values: Sequence[object]) -> tuple[str, list[object]]:
    """Binds each collection as a JSON list."""
    bound = [json.dumps(list(v)) if isinstance(v, Iterable) and not isinstance(v, str | bytes) else v for v in values]
    return re.sub(r"\bIN (\?\d*)", r"IN (SELECT value FROM json_each(\1))", sql), bound


def _tries(deadline: float) -> Iterator[None]:
    """Yields at once, and then after ever longer pauses until the deadline."""
    pause = _FIRST_PAUSE
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(1.2 * pause, _LONGEST_PAUSE)
        yield


def _begin(link: sqlite3.Connection) -> sqlite3.Connection | None:
    """Gives None inside a transaction, which the outer block then ends."""
    return None if link.in_transaction else link.execute("BEGIN IMMEDIATE").connection


def _begin_reading(link: sqlite3.Connection) -> sqlite3.Connection:
    if not link.in_transaction:
        link.execute("BEGIN")
    link.execute("SELECT count(*) FROM sqlite_master").fetchall()
    return link


def remove_database(path: str) -> None:
    for suffix in _SUFFIXES:
        files.remove(path + suffix)
