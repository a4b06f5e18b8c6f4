"""Leaves no trace of removed text in SQLite's files.

`secure_delete` is not enough: SQLite moves rows between pages as they grow, and leaves copies in the gaps. Only
rewriting the file removes those. On PostgreSQL, dead rows and the write-ahead log are the server's to recycle.
"""

import logging
import threading
from contextlib import suppress

from sqlalchemy import Connection, select, update

from atlaso.brain.db.database import Database
from atlaso.brain.db.schema import instance
from atlaso.brain.retrieval import Retrieval
from atlaso.errors import StorageError, Unavailable

RETRY_SECONDS, MOST_RETRY_SECONDS = 2, 120

log = logging.getLogger(__name__)


def owe(conn: Connection) -> None:
    """Noted in the transaction that removes the text, so that a crash puts the purge off and cannot cancel it."""
    if conn.dialect.name == "sqlite":
        conn.execute(update(instance).values(purges_owed=instance.c.purges_owed + 1))


class Purger:
    def __init__(self, database: Database, retrieval: Retrieval, stopping: threading.Event) -> None:
        self._database, self._retrieval, self._stopping = database, retrieval, stopping
        self._retrying = False  # read and set only while other writers wait

    def settle(self) -> int:
        """Gives the bytes that the file shrank by. Removals that waited here together share one rewrite."""
        if self._database.is_postgres:
            return 0
        with self._database.other_writers_waiting():
            try:
                return self._rewrite()
            except (StorageError, Unavailable) as error:
                log.warning("any trace of removed text stays on disk until a later try succeeds: %s", error)
                if not self._retrying:
                    self._retrying = True
                    threading.Thread(target=self._retry, name="purge", daemon=True).start()
                return 0

    def settle_soon(self) -> None:
        if not self._database.is_postgres:
            threading.Thread(target=self.settle, name="purge").start()

    def _rewrite(self) -> int:
        with self._database.read() as conn:
            if not (owed := conn.execute(select(instance.c.purges_owed)).scalar_one()):
                return 0
        if self._retrying:  # while another program holds the log, each rewrite would add a whole copy to it
            self._database.empty_log()
        self._retrieval.purge()
        freed = self._database.compact()
        with self._database.write() as conn:
            conn.execute(update(instance).where(instance.c.purges_owed == owed).values(purges_owed=0))
        return freed

    def _retry(self) -> None:
        pause = RETRY_SECONDS
        while not self._stopping.wait(pause):
            with self._database.other_writers_waiting(), suppress(StorageError, Unavailable):
                self._rewrite()
                self._retrying = False
                return
            pause = min(2 * pause, MOST_RETRY_SECONDS)
