"""Leaves no trace of removed text in SQLite's files.

`secure_delete` zeroes a row where it lies. The write-ahead log and the copies that moving it between pages left behind
go only when the file is rewritten. On PostgreSQL, dead rows and the log are the server's to recycle.
"""

import logging
import threading
import time
from contextlib import suppress

from sqlalchemy import select, update

from atlaso.brain.db.database import Database
from atlaso.brain.db.schema import instance
from atlaso.errors import StorageError, Unavailable

RETRY_SECONDS, MOST_RETRY_SECONDS = 2, 120
QUICK_BYTES = 10_000_000  # a served brain rewrites a larger file in the background
GATHER_SECONDS = 1  # before it does, so that a run of forgets shares one rewrite
_REST = 9  # times as long as a rewrite took, before the next: writers then wait for a tenth of the time at most

log = logging.getLogger(__name__)


class Vacuum:
    def __init__(self, database: Database, stopping: threading.Event) -> None:
        self._database, self._stopping = database, stopping
        self._rewriting, self._scheduling = threading.Lock(), threading.Lock()
        self._is_scheduled = False
        self._rests_until = 0.0

    def pending(self) -> int:
        """Counts the removals whose text may still be in the files."""
        with self._database.read() as conn:
            return int(conn.execute(select(instance.c.purges_owed)).scalar_one())

    def run(self, wait: bool = True) -> None:
        """Clears the disk of what was removed, or leaves that to a thread which keeps trying."""
        if not self._database.path or not self.pending():
            return
        if self._database.is_served and self._database.path.stat().st_size > QUICK_BYTES:
            self._schedule(max(GATHER_SECONDS, self._rests_until - time.monotonic()))
        elif not wait:
            self._schedule(0)
        elif not self._try_rewrite():
            self._schedule(RETRY_SECONDS)

    def _try_rewrite(self) -> bool:
        try:
            with self._rewriting:  # removals that waited here together share one rewrite
                pending = self.pending()
                if pending:
                    began = time.monotonic()
                    self._database.compact()
                    self._rests_until = time.monotonic() + _REST * (time.monotonic() - began)
                    with self._database.write() as conn:
                        conn.execute(update(instance).filter_by(purges_owed=pending).values(purges_owed=0))
        except (StorageError, Unavailable) as error:
            log.warning("any trace of removed text stays on disk until a later try succeeds: %s", error)
            return False
        return True

    def _schedule(self, pause: float) -> None:
        with self._scheduling:
            if not self._is_scheduled:
                self._is_scheduled = True
                threading.Thread(target=self._keep_trying, args=[pause], name="vacuum", daemon=True).start()

    def _keep_trying(self, pause: float) -> None:
        while not self._stopping.wait(pause):
            is_done = self._try_rewrite()
            with self._scheduling, suppress(StorageError, Unavailable):
                if is_done and not self.pending():
                    self._is_scheduled = False
                    return
            retry = min(max(RETRY_SECONDS, 2 * pause), MOST_RETRY_SECONDS)
            pause = max(0, self._rests_until - time.monotonic()) if is_done else retry
