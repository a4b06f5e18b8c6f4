"""Leaves no trace of removed text in SQLite's files.

`secure_delete` zeroes a row where it lies. The write-ahead log and the copies that moving it between pages left behind
go only when the file is rewritten. On PostgreSQL, dead rows and the log are the server's to recycle.
"""

import logging
import threading
import time
from contextlib import suppress

from sqlalchemy import Connection, select, update

from atlaso.brain.db.database import Database
from atlaso.brain.db.schema import instance
from atlaso.errors import StorageError, Unavailable

RETRY_SECONDS, MOST_RETRY_SECONDS = 2, 120
QUICK_BYTES = 10_000_000  # a served brain rewrites a larger file in the background
GATHER_SECONDS = 1  # before it does, so that a run of forgets shares one rewrite
_REST = 9  # times as long as a rewrite took, before the next: writers then wait for a tenth of the time at most

log = logging.getLogger(__name__)


def owe(conn: Connection) -> None:
    """Noted in the transaction that removes the text, so that a crash puts the purge off and cannot cancel it."""
    if conn.dialect.name == "sqlite":
        conn.execute(update(instance).values(purges_owed=instance.c.purges_owed + 1))


class Purger:
    def __init__(self, database: Database, stopping: threading.Event) -> None:
        self._database, self._stopping = database, stopping
        self._purging, self._scheduling = threading.Lock(), threading.Lock()
        self._is_scheduled = False
        self._rests_until = 0.0

    def start(self) -> None:
        """Finishes a purge that a crash or a stop cut short."""
        self.run()

    def run(self, wait: bool = True) -> bool:
        """Clears the disk of what was removed. False if that is left to the background, which keeps trying."""
        if not (path := self._database.path) or not self._owed():
            return True
        if self._database.is_served and path.stat().st_size > QUICK_BYTES:
            self._schedule(max(GATHER_SECONDS, self._rests_until - time.monotonic()))
        elif not wait:
            self._schedule(0)
        elif self._purge():
            return True
        else:
            self._schedule(RETRY_SECONDS)
        return False

    def _owed(self) -> int:
        with self._database.read() as conn:
            return int(conn.execute(select(instance.c.purges_owed)).scalar_one())

    def _purge(self) -> bool:
        try:
            with self._purging:  # removals that waited here together share one rewrite
                if owed := self._owed():
                    began = time.monotonic()
                    self._database.compact()
                    self._rests_until = time.monotonic() + _REST * (time.monotonic() - began)
                    with self._database.write() as conn:
                        conn.execute(update(instance).where(instance.c.purges_owed == owed).values(purges_owed=0))
        except (StorageError, Unavailable) as error:
            log.warning("any trace of removed text stays on disk until a later try succeeds: %s", error)
            return False
        return True

    def _schedule(self, pause: float) -> None:
        with self._scheduling:
            if not self._is_scheduled:
                self._is_scheduled = True
                threading.Thread(target=self._purge_after, args=[pause], name="purge", daemon=True).start()

    def _purge_after(self, pause: float) -> None:
        while not self._stopping.wait(pause):
            is_done = self._purge()
            with self._scheduling, suppress(StorageError, Unavailable):
                if is_done and not self._owed():
                    self._is_scheduled = False
                    return
            retry = min(max(RETRY_SECONDS, 2 * pause), MOST_RETRY_SECONDS)
            pause = max(0, self._rests_until - time.monotonic()) if is_done else retry
