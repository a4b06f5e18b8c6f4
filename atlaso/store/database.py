"""A SQLite file that hooks, commands and the daemon's threads can all use at once."""

import os
import sqlite3
import time
from _thread import RLock  # type: ignore[attr-defined, unused-ignore]
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from atlaso.errors import StorageError
from atlaso.system import files, sqlite
from atlaso.system.sqlite_gaps import KEEPING_UP_SECONDS, Gaps

Migration = Sequence[str | Callable[[sqlite3.Connection], None]]
_SIDE_FILES = ("-wal", "-shm")


class Busy(StorageError):
    """Another process held the database for longer than this one may wait."""


class Damaged(StorageError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} is damaged; run `atlaso restart` to set it aside")
        self.path = path


class DeviceDatabase:
    """Opened on first use. `migrations` is append-only, and the file's `user_version` counts those applied."""

    def __init__(self, path: str, migrations: Sequence[Migration], lock_timeout: float) -> None:
        self.path, self._migrations, self._lock_timeout = path, migrations, lock_timeout
        self._lock, self._gaps = RLock(), Gaps(path)
        self._link: sqlite3.Connection | None = None

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._using() as link:
            return link.execute(sql, values).fetchall()

    def row(self, sql: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def value(self, sql: str, *values: object) -> Any:
        row = self.row(sql, *values)
        return row[0] if row else None

    def pairs(self, sql: str, *values: object) -> dict[str, Any]:
        return {row[0]: row[1] for row in self.rows(sql, *values)}

    def run(self, sql: str, *values: object) -> int:
        """Returns the number of rows changed."""
        with self._using() as link:
            return link.execute(sql, values).rowcount

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._using() as link:
            if link.in_transaction:
                yield
                return
            with link:
                link.execute("BEGIN IMMEDIATE")
                yield
            if self._gaps.is_due():
                with suppress(OSError, sqlite3.Error):  # the next `erase_traces` then searches the whole file
                    self._gaps.wipe(link, seconds=KEEPING_UP_SECONDS)

    def erase_traces(self) -> bool:
        """Zeroing a deleted row is not enough: moving it between pages left copies, and the log holds old pages."""
        with self._using() as link:
            try:
                return self._gaps.wipe(link)
            except OSError as error:
                raise StorageError(f"cannot write {self.path}: {error.strerror}; {_REMEDY}") from None

    def compact(self) -> None:
        self.run("VACUUM")
        self.empty_log()

    def empty_log(self) -> bool:
        return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")

    def set_aside_if_damaged(self) -> bool:
        try:
            sound = not os.path.exists(self.path) or self.value("PRAGMA quick_check(1)") == "ok"
        except Damaged:
            sound = False
        if not sound:
            self.set_aside()
        return not sound

    def set_aside(self) -> None:
        self.move_to(f"{self.path}.old")

    def move_to(self, path: str) -> None:
        with self._lock:
            self.close()
            for suffix in ("", *_SIDE_FILES):
                if os.path.exists(self.path + suffix):
                    files.replace(self.path + suffix, path + suffix)

    def close(self) -> None:
        with self._lock:
            if self._link:
                self._link.close()
            self._link = None
            self._gaps.close()

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                self._link = self._link or self._open()
                yield self._link
            except sqlite3.DatabaseError as error:
                raise self._explain(error) from error

    def _open(self) -> sqlite3.Connection:
        sqlite.require()
        try:
            files.make_folder(os.path.dirname(self.path))
            if not os.path.exists(self.path):  # SQLite would make it, and its log, readable by all
                os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
        except OSError as error:
            raise StorageError(f"cannot create {self.path}: {error.strerror}; {_REMEDY}") from None
        link = sqlite3.connect(self.path, timeout=self._lock_timeout, isolation_level=None, check_same_thread=False)
        try:
            link.row_factory = sqlite3.Row
            link.execute("PRAGMA secure_delete = ON")
            if self._version(link) < len(self._migrations):
                self._migrate(link)
            link.execute("PRAGMA synchronous = NORMAL")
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
        deadline = time.monotonic() + self._lock_timeout
        while True:
            try:
                link.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:  # SQLite does not wait for this lock by itself
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)
        with link:
            link.execute("BEGIN IMMEDIATE")
            for migration in self._migrations[self._version(link) :]:  # another process may have got here first
                for statement in migration:
                    link.execute(statement) if isinstance(statement, str) else statement(link)
            link.execute(f"PRAGMA user_version = {len(self._migrations)}")

    def _explain(self, error: sqlite3.DatabaseError) -> StorageError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return Busy(f"{self.path} is held by another process; try again")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return Damaged(self.path)
        return StorageError(f"cannot use {self.path}: {error}; {_REMEDY}")


_REMEDY = "free some space or mend the folder's permissions"


def remove_database(path: str) -> None:
    for suffix in ("", *_SIDE_FILES):
        files.remove(path + suffix)
