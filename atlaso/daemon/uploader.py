"""When to sync: soon after there is something to send, and ever less often while the brain is away."""

import queue
import random
import time
from concurrent.futures import Future
from contextlib import suppress

from atlaso.client.connection import Connection
from atlaso.client.sync import Sync
from atlaso.daemon.brains import Brains
from atlaso.daemon.loop import Loop
from atlaso.errors import AtlasoError, SignedOut, StorageError, ToolRevoked, Unavailable
from atlaso.models import timestamp
from atlaso.store import Store, revocations
from atlaso.store.database import Damaged

LONGEST_PAUSE = 120
_STALE_SECONDS = 30  # after this, a hook sets off a pull of what other devices wrote
_LASTING_FAILURES, _LASTING_SECONDS = 3, 300
_WHILE_BRAIN_IS_BUSY = 1.5


class Uploader:
    def __init__(self, store: Store, brains: Brains) -> None:
        self._store, self._brains = store, brains
        self.loop = Loop("sync", store.folder, self._step)
        self.away = False  # hooks skip the brain until a round succeeds
        self._failures = 0
        self._retry_at = self._synced_at = 0.0
        self._tools: set[str] = set()
        self._waiters: queue.SimpleQueue[Future[bool]] = queue.SimpleQueue()

    def run_round(self, timeout: float | None = None) -> bool:
        """Waits for one round, whatever the back-off, and raises what it raised. Returns whether more waits."""
        done: Future[bool] = Future()
        self._waiters.put(done)
        self.loop.wake()
        return done.result(timeout)

    def flush(self, timeout: float = 8) -> bool:
        """For commands that also work offline. Returns whether the brain has heard."""
        if time.monotonic() < self._retry_at:
            return False
        try:
            self.run_round(timeout)
        except (AtlasoError, TimeoutError):
            return False
        return True

    def note_hook(self, tool: str, *, prepared: bool) -> None:
        if not prepared:
            self._tools.add(tool)
        if not prepared or time.monotonic() - self._synced_at > _STALE_SECONDS:
            self.loop.wake()

    def note_trouble(self, retry_after: float) -> None:
        self.away = True
        self._retry_at = max(self._retry_at, time.monotonic() + retry_after)
        self.loop.wake()

    def has_work(self) -> bool:
        account = self._brains.account()
        held = revocations.revoked_tools(self._store.folder)
        return account.signed_in and self._store.outbox(account).next_due(held) is not None

    def _step(self) -> float | None:
        waiters = [self._waiters.get() for _ in range(self._waiters.qsize())]
        if not waiters and (pause := self._retry_at - time.monotonic()) > 0:
            return pause
        try:
            more = self._round()
        except Exception as error:
            for waiter in waiters:
                waiter.set_exception(error)
            if not isinstance(error, AtlasoError):
                raise
            return self._back_off(error)
        self.away, self._failures, self._retry_at, self._synced_at = False, 0, 0, time.monotonic()
        for waiter in waiters:
            waiter.set_result(more)
        return 0 if more else self._next_pause()

    def _round(self) -> bool:
        connection = self._brains.connection()
        copy = self._store.copy(connection.account)
        try:
            more = Sync(self._store, connection).round()
        except Damaged as damage:
            if damage.path != copy.db.path:
                raise
            copy.db.set_aside()
            return True
        except SignedOut:
            self._brains.connection()  # the embedded brain and ATLASO_TOKEN need no user to sign in again
            return True
        while self._tools:
            with suppress(ToolRevoked):
                connection.prepare(self._tools.pop())
        if faults := {"brain", "signed-out"} & self._store.journal.faults().keys():
            self._store.journal.resolve(*faults)
        self._expire_observations(connection)
        return more

    def _expire_observations(self, connection: Connection) -> None:
        days = connection.settings.observation_days
        if days and self._store.journal.claim("expired", 86_400):
            connection.call("POST", "/v1/cleanup", json={"observations_before": timestamp(time.time() - days * 86_400)})

    def _next_pause(self) -> float | None:
        if self._brains.busy:  # it may be replacing notes, or the user may be editing them in the viewer
            return _WHILE_BRAIN_IS_BUSY
        due = self._store.outbox(self._brains.account()).next_due(revocations.revoked_tools(self._store.folder))
        return None if due is None else max(0, due - time.time())

    def _back_off(self, error: AtlasoError) -> float | None:
        self.away = True
        self._failures += 1
        pause = min(LONGEST_PAUSE, 2 ** min(self._failures - 1, 10)) * random.uniform(0.75, 1)
        pause = max(pause, error.retry_after if isinstance(error, Unavailable) else 0)
        self._retry_at = time.monotonic() + pause
        with suppress(StorageError):
            if isinstance(error, SignedOut):
                if self._brains.account().ended == "rejected" or self._brains.settings().token:
                    self._store.journal.report("signed-out", str(error))
                return None  # only the user can mend it, and `connect` wakes us
            if self._failures >= _LASTING_FAILURES:
                self._store.journal.report("brain", str(error), tell_after=_LASTING_SECONDS)
        return pause
