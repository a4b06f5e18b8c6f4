"""Copying an SQLite brain: to one file and back, or into PostgreSQL."""

import os
import secrets
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from atlaso.brain.accounts.tables import users
from atlaso.brain.db.database import database_url, open_database, sqlite_file
from atlaso.brain.db.migrations import require_known
from atlaso.brain.db.schema import instance, metadata
from atlaso.brain.retrieval import Retrieval
from atlaso.errors import BadInput, NotFound, StorageError

ROWS_AT_A_TIME = 1_000


class Restored(NamedTuple):
    memories: int
    set_aside: Path | None


def sqlite_path(url: str | None) -> Path:
    path = sqlite_file(database_url(url))
    if path is None:
        raise BadInput("this command works on an SQLite brain; for PostgreSQL use pg_dump and pg_restore")
    return path


def back_up(source: Path, target: Path) -> int:
    """Gives the number of memories in the copy."""
    if target.exists():
        raise BadInput(f"{target} exists and was left as it is; name a new file")
    with _checked_copy(source, target.parent) as (copy, memories):
        copy.rename(target)
    return memories


def restore(backup: Path, target: Path) -> Restored:
    """Nothing at `target` changes until the backup has proved sound, and what was there is kept."""
    require_stopped(target)
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _checked_copy(backup, target.parent) as (copy, memories):
        with closing(open_database(str(copy))) as database, database.write() as conn:
            conn.execute(update(instance).values(epoch=secrets.token_hex(8)))
        aside = _unused_name(target)
        for suffix in ("", "-wal", "-shm"):  # a log left beside the new file would be played into it
            old = Path(f"{target}{suffix}")
            if old.exists():
                old.rename(f"{aside}{suffix}")
        copy.rename(target)
    return Restored(memories, aside if aside.exists() else None)


def require_stopped(path: Path) -> None:
    """A running brain always holds a connection, and SQLite grants no exclusive lock beside one."""
    if not path.is_file():
        return
    try:
        with closing(sqlite3.connect(path, timeout=1)) as probe:
            probe.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
    except sqlite3.Error as error:  # any other fault is for the caller to meet: a damaged file may be replaced
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise StorageError(f"{path} is in use; stop the brain first") from None


def _require_file(path: Path) -> None:
    if not path.is_file():
        raise NotFound(f"there is no database at {path}; check the path")


@contextmanager
def _checked_copy(source: Path, folder: Path) -> Iterator[tuple[Path, int]]:
    """Makes a snapshot that has passed SQLite's checks, in a hidden folder that goes when the block ends."""
    _require_file(source)
    if not folder.is_dir():
        raise NotFound(f"there is no folder {folder}; create it first")
    with tempfile.TemporaryDirectory(dir=folder, prefix=".atlaso-copy-") as staging:
        copy = Path(staging, "brain.db")
        copy.touch(mode=0o600)
        try:
            with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(copy)) as duplicate:
                original.backup(duplicate)
                duplicate.execute("PRAGMA journal_mode = DELETE")  # so that it is one file, even while open
                (finding,) = duplicate.execute("PRAGMA integrity_check(1)").fetchone()
                if finding != "ok":
                    raise sqlite3.DatabaseError(" ".join(finding.split()))
                (revision,) = duplicate.execute("SELECT max(version_num) FROM alembic_version").fetchone()
                require_known(revision, str(source))
                (memories,) = duplicate.execute("SELECT count(*) FROM memories").fetchone()
        except sqlite3.Error as error:
            raise StorageError(
                f"{source} was not copied ({error}); check that it is a sound brain, and that the disk has room"
            ) from None
        with copy.open("r+b") as file:  # Windows flushes only what is open for writing
            os.fsync(file.fileno())
        yield copy, memories


def _unused_name(path: Path) -> Path:
    return path.with_name(f"{path.name}.replaced-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")


def move_to_postgres(source_file: Path, target_url: str) -> dict[str, int]:
    """Copies a brain in one transaction, with every id, token and cursor. Gives the rows copied, by table."""
    if sqlite_file(target_url):
        raise BadInput("the target must be a postgresql:// URL; to copy to a file, use `atlaso admin backup`")
    _require_file(source_file)
    require_stopped(source_file)
    # The search index differs between the two databases, so it is built afresh.
    tables = [table for table in metadata.sorted_tables if not table.name.startswith("index_")]
    with closing(open_database(str(source_file))) as source, closing(open_database(target_url)) as target:
        with source.write() as reading, target.write() as writing:
            writing.exec_driver_sql("LOCK TABLE users")
            if writing.execute(select(users).limit(1)).first():
                raise BadInput(f"{target.name} already has users and was left as it is; move into an empty database")
            copied = {table.name: _copy_table(table, reading, writing) for table in tables}
        with closing(Retrieval(target, source_file.parent, "none")) as keywords_only:
            keywords_only.start()
        with target.write() as conn:
            conn.exec_driver_sql("ANALYZE")
    return copied


def _copy_table(table: Table, reading: Connection, writing: Connection) -> int:
    writing.execute(delete(table))  # the rows that a new database starts with
    copied = 0
    for rows in reading.execute(select(table)).mappings().partitions(ROWS_AT_A_TIME):
        writing.execute(insert(table), [dict(row) for row in rows])
        copied += len(rows)
    key = table.autoincrement_column
    if copied and key is not None:
        writing.execute(select(func.setval(func.pg_get_serial_sequence(table.name, key.name), func.max(key))))
    return copied
