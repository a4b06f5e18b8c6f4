"""From SQLite to PostgreSQL, with every id, token and feed cursor kept, so that no client notices."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, Table, delete, func, insert, select

from atlaso.brain.accounts.tables import users
from atlaso.brain.db.database import open_database, sqlite_file
from atlaso.brain.db.schema import metadata
from atlaso.brain.retrieval import Retrieval
from atlaso.brain.run import backups
from atlaso.errors import BadInput

ROWS_AT_A_TIME = 1_000


def move(source_file: Path, target_url: str) -> dict[str, int]:
    """Gives the rows copied, by table. The copy is one transaction, and the source keeps all its data."""
    if sqlite_file(target_url):
        raise BadInput("the target must be a postgresql:// URL; to copy to a file, use `atlaso admin backup`")
    backups.require_file(source_file)
    backups.require_stopped(source_file)
    # The search index differs between the two databases, so it is built afresh.
    tables = [table for table in metadata.sorted_tables if not table.name.startswith("index_")]
    with closing(open_database(str(source_file))) as source, closing(open_database(target_url)) as target:
        with source.write() as reading, target.write() as writing:
            writing.exec_driver_sql("LOCK TABLE users")
            if writing.execute(select(users).limit(1)).first():
                raise BadInput(f"{target.name} already has users and was left as it is; move into an empty database")
            copied = {table.name: _copy(table, reading, writing) for table in tables}
        with closing(Retrieval(target, source_file.parent, "none")) as keywords_only:
            keywords_only.start()
        with target.write() as conn:
            conn.exec_driver_sql("ANALYZE")
    return copied


def _copy(table: Table, reading: Connection, writing: Connection) -> int:
    writing.execute(delete(table))  # the rows that a new database starts with
    copied = 0
    for rows in reading.execute(select(table)).mappings().partitions(ROWS_AT_A_TIME):
        writing.execute(insert(table), [dict(row) for row in rows])
        copied += len(rows)
    if copied and (key := table.autoincrement_column) is not None:
        writing.execute(select(func.setval(func.pg_get_serial_sequence(table.name, key.name), func.max(key))))
    return copied
