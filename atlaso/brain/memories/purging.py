"""Leaves no trace of removed text in SQLite's files.

`secure_delete` is not enough: SQLite moves rows between pages as they grow, and leaves copies in the gaps. Only
rewriting the file removes those. On PostgreSQL, dead rows and the write-ahead log are the server's to recycle.
"""

import logging

from sqlalchemy import Connection, select, update

from atlaso.brain.database import Database
from atlaso.brain.retrieval import Retrieval
from atlaso.brain.schema import instance
from atlaso.errors import StorageError, Unavailable

log = logging.getLogger(__name__)


def owe(conn: Connection) -> None:
    """Noted in the transaction that removes the text, so that a crash puts the purge off and cannot cancel it."""
    if conn.dialect.name == "sqlite":
        conn.execute(update(instance).values(purges_owed=instance.c.purges_owed + 1))


def settle(database: Database, retrieval: Retrieval) -> int:
    """Gives the bytes that the file shrank by. Removals that waited here together share one rewrite."""
    with database.other_writers_waiting():
        with database.read() as conn:
            if not (owed := conn.execute(select(instance.c.purges_owed)).scalar_one()):
                return 0
        try:
            retrieval.purge()
            freed = database.compact()
            with database.write() as conn:
                conn.execute(update(instance).where(instance.c.purges_owed == owed).values(purges_owed=0))
        except (StorageError, Unavailable) as error:
            log.warning("traces of removed text stay on disk until the next forget or start: %s", error)
            return 0
    return freed
