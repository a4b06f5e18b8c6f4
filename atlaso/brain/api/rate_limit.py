"""Each user's requests a minute, counted in the database so that the limit holds across brains.

A write for every request would cost more than most requests do. So a brain counts a user's requests by itself, and
books them together each time they come to a hundredth of the limit.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from sqlalchemy import text

from atlaso.brain.db.database import Database
from atlaso.brain.refusal import Refusal
from atlaso.errors import StorageError, Unavailable

MINUTE_MS = 60_000
BOOKING_WAIT_SECONDS = 0.1

_BOOK = text(
    "INSERT INTO allowances (user_id, clear_at_ms) VALUES (:user_id, CAST(:now AS BIGINT) + :cost) "
    "ON CONFLICT (user_id) DO UPDATE SET clear_at_ms = "
    "CASE WHEN allowances.clear_at_ms > :now THEN allowances.clear_at_ms ELSE :now END + :cost RETURNING clear_at_ms"
)


class RateLimit:
    def __init__(self, database: Database, per_minute: int, clock: Callable[[], float] = time.time) -> None:
        self._database, self._per_minute, self._clock = database, per_minute, clock
        self._booked_together = max(1, per_minute // 100)
        self._lock = threading.Lock()
        self._booker = ThreadPoolExecutor(1, thread_name_prefix="rate-limit")
        self._counted: Counter[str] = Counter()
        self._closed_until: dict[str, int] = {}

    def charge(self, user_id: str) -> None:
        if not self._per_minute:
            return
        now = int(self._clock() * 1000)
        wait = self._closed_until.get(user_id, 0) - now
        if wait > 0:
            message = f"more than {self._per_minute} requests a minute; wait as long as Retry-After says"
            raise Refusal(429, "rate_limited", message, wait / 1000)
        with self._lock:
            self._counted[user_id] += 1
            if self._counted[user_id] % self._booked_together:
                return
        with suppress(TimeoutError):  # behind a long write, the booking lands later and the request goes on
            self._booker.submit(self._book, user_id, now).result(BOOKING_WAIT_SECONDS)

    def _book(self, user_id: str, now: int) -> None:
        cost = self._booked_together * MINUTE_MS // self._per_minute
        # A database that takes no writes can still answer a recall.
        with suppress(StorageError, Unavailable), self._database.write() as conn:
            clear_at = conn.execute(_BOOK, {"user_id": user_id, "now": now, "cost": cost}).scalar_one()
            self._closed_until[user_id] = clear_at + cost - MINUTE_MS
