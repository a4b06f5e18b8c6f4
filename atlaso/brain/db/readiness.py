"""Whether this brain can do its job: the schema is the one that it knows, and a write goes through."""

import math
import threading
import time

from sqlalchemy import update

from atlaso.brain.db import migrations
from atlaso.brain.db.database import Database
from atlaso.brain.db.schema import instance
from atlaso.errors import StorageError, Unavailable
from atlaso.records import timestamp

GOOD_FOR_SECONDS = 1  # anyone may ask, and each check is a write


class Readiness:
    def __init__(self, database: Database, stopping: threading.Event) -> None:
        self._database, self._stopping = database, stopping
        self._proved_at = -math.inf

    def check(self) -> None:
        if self._stopping.is_set():
            raise Unavailable("this brain is stopping; try again shortly", 1)
        if time.monotonic() - self._proved_at < GOOD_FOR_SECONDS:
            return
        with self._database.write() as conn:
            if not migrations.is_current(conn, self._database.name):
                raise StorageError(f"{self._database.name} has an older schema now; restart the brain to migrate it")
            conn.execute(update(instance).values(checked_at=timestamp(time.time())))
        self._proved_at = time.monotonic()
