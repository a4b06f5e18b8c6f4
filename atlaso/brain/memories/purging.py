"""Leaves no trace of removed text in SQLite's files.

`secure_delete` zeroes a row where it lies. What is left is the write-ahead log, and the copies in the pages' gaps that
`system.sqlite_gaps` describes. On PostgreSQL, dead rows and the log are the server's to recycle.
"""

import logging
import threading
from contextlib import suppress

from sqlalchemy import Connection, select, update

from atlaso.brain.db.database import Database
from atlaso.brain.db.schema import instance
from atlaso.errors import StorageError, Unavailable

RETRY_SECONDS, MOST_RETRY_SECONDS = 2, 120

log = logging.getLogger(__name__)


def owe(conn: Connection) -> None:
    """Noted in the transaction that removes the text, so that a crash puts the purge off and cannot cancel it."""
    if conn.dialect.name == "sqlite":
        conn.execute(update(instance).values(purges_owed=instance.c.purges_owed + 1))


class Purger:
    def __init__(self, database: Database, stopping: threading.Event) -> None:
        self._database, self._stopping = database, stopping
        self._lock, self._retrying = threading.Lock(), False

    def start(self) -> None:
        """Finishes one that a crash cut short, and searches the file now so that no forget has to."""
        self.run()
        if not self._database.is_postgres:
            threading.Thread(target=self._database.erase_ahead, name="purge").start()

    def run(self, wait: bool = True) -> None:
        """Clears the disk of what was removed, if that is still to do. Removals that waited together share one run."""
        if self._database.is_postgres:
            return
        if not wait:
            threading.Thread(target=self.run, name="purge").start()
            return
        with self._lock:
            try:
                self._wipe()
            except (StorageError, Unavailable) as error:
                log.warning("any trace of removed text stays on disk until a later try succeeds: %s", error)
                if not self._retrying:
                    self._retrying = True
                    threading.Thread(target=self._retry, name="purge", daemon=True).start()

    def _wipe(self) -> None:
        with self._database.read() as conn:
            if not (owed := conn.execute(select(instance.c.purges_owed)).scalar_one()):
                return
        self._database.erase_traces()
        with self._database.write() as conn:
            conn.execute(update(instance).where(instance.c.purges_owed == owed).values(purges_owed=0))

    def _retry(self) -> None:
        pause = RETRY_SECONDS
        while not self._stopping.wait(pause):
            with self._lock, suppress(StorageError, Unavailable):
                self._wipe()
                self._retrying = False
                return
            pause = min(2 * pause, MOST_RETRY_SECONDS)
