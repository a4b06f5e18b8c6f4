"""When to sync: soon after there is something to send, and ever less often while the brain is away."""

import os
import queue
import random
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress

from atlaso import hosts
from atlaso.daemon import left_behind
from atlaso.daemon.brains import BrainConnector
from atlaso.daemon.loop import Loop
from atlaso.errors import AtlasoError, SignedOut, StorageError, ToolRevoked, Unavailable
from atlaso.store import Store, local_copy, revocations
from atlaso.store.account import Account
from atlaso.store.database import Damaged
from atlaso.store.erasing import Withdrawn
from atlaso.sync.connection import Connection
from atlaso.sync.sync import Sync

LONGEST_PAUSE = 120
_STALE_SECONDS = 30  # after this, a hook sets off a pull of what other devices wrote
_TRIED_SECONDS = 1_800  # for which a round vouches for the copy, if the brain is then too slow for a hook
_LASTING_FAILURES, _LASTING_SECONDS = 3, 300
_WHILE_BRAIN_IS_BUSY = 1.5
_DAY = 86_400
_CLOCK_JUMP, _CLOCK_STEADY = 4 * _DAY, 3 * _DAY


class SyncLoop:
    def __init__(self, store: Store, brains: BrainConnector) -> None:
        self._store, self._brains = store, brains
        self.loop = Loop("sync", store.folder, self.step)
        self.away = False  # hooks skip the brain until a round succeeds
        self._failures = 0
        self._retry_at = self._synced_at = 0.0
        self._tried: tuple[str, float] = ("", 0)  # the last round's account, and its end by a clock that counts sleep
        self._round_ended = threading.Condition()
        self._tools: set[str] = set()
        self._checked: set[str] = set()  # the accounts whose local copy has been read through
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

    def has_tried(self, account: Account, seconds: float) -> bool:
        """Says whether a round has lately heard the brain out, or found it away. It waits so long for a fresh one."""

        def age() -> float:
            key, at = self._tried
            return abs(time.time() - at) if key == account.key else float("inf")

        if time.monotonic() < self._retry_at and self._tried[0] == account.key:
            return True
        if age() > _STALE_SECONDS:
            self.loop.wake()
            with self._round_ended:
                self._round_ended.wait_for(lambda: age() <= _STALE_SECONDS, seconds)
        return age() < _TRIED_SECONDS

    def note_trouble(self, retry_after: float) -> None:
        self.away = True
        self._retry_at = max(self._retry_at, time.monotonic() + retry_after)
        self.loop.wake()

    def has_work(self) -> bool:
        account = self._brains.account()
        held = revocations.revoked_tools(self._store.folder)
        untold = revocations.unknown_to(self._store.folder, account.device_id)
        return account.signed_in and (bool(untold) or self._store.outbox(account).next_due(held) is not None)

    def step(self) -> float | None:
        """One round, unless it is backing off. Returns the seconds until the next, or None to wait to be woken."""
        waiters = [self._waiters.get() for _ in range(self._waiters.qsize())]
        if not waiters and (pause := self._retry_at - time.monotonic()) > 0:
            return pause
        try:
            more = self._round()
        except Exception as error:
            self.note_attempt(failed=True)
            for waiter in waiters:
                waiter.set_exception(error)
            if not isinstance(error, AtlasoError):
                raise
            return self._back_off(error)
        self.note_attempt(failed=False)
        self.away, self._failures, self._retry_at, self._synced_at = False, 0, 0, time.monotonic()
        for waiter in waiters:
            waiter.set_result(more)
        return 0 if more else self._next_pause()

    def note_attempt(self, *, failed: bool) -> None:
        with suppress(AtlasoError):
            account = self._brains.account()
            if not account.embedded:
                local_copy.note_attempt(self._store.journal, account, failed=failed)
            with self._round_ended:
                self._tried = account.key, time.time()
                self._round_ended.notify_all()

    def _round(self) -> bool:
        connection = self._brains.connection()
        with suppress(SignedOut):
            return self._sync(connection)
        return self._sync(self._brains.connection())  # the embedded brain and ATLASO_TOKEN sign in again unasked

    def _sync(self, connection: Connection) -> bool:
        account = connection.account
        copy = self._store.local_copy(account)
        if not account.embedded and self._store.outbox(Account(account.server)).next_due(held=()) is not None:
            self._store.adopt_unsigned(account)  # a hook ran, or a crash came, while the first sign-in was saved
        try:
            more = Sync(self._store, connection, self.withdraw_elsewhere).round()
            self._check_copy(account)
        except Damaged as damage:
            if damage.path != copy.db.path:
                raise
            copy.db.set_aside()
            return True
        while self._tools:
            with suppress(ToolRevoked):
                connection.prepare(self._tools.pop())
        for tool in revocations.revoked_tools(self._store.folder):
            hosts.withdraw_notes(self._store.folder, tool)
        self._update_faults(account)
        self._expire(connection)
        return more

    def withdraw_elsewhere(self, gone: Sequence[Withdrawn]) -> None:
        hosts.withdraw_notes(self._store.folder)
        try:
            left_behind.withdraw(self._store, self._brains, gone)
        except AtlasoError as failure:  # a brain that is no longer in use must not stop the one that is
            self._store.journal.report("forget", f"the embedded brain still holds forgotten memories: {failure}")

    def _check_copy(self, account: Account) -> None:
        """Syncing touches few of its pages. This has a connection of its own, so that hooks do not wait for it."""
        if account.key not in self._checked:
            self._checked.add(account.key)
            with Store(self._store.folder) as store:
                if (db := store.local_copy(account).db).value("PRAGMA quick_check(1)") != "ok":
                    raise Damaged(db.path)

    def _update_faults(self, account: Account) -> None:
        journal, over = self._store.journal, {"brain", "signed-out", "untaken"}
        if self._store.outbox(account).postponed():
            over.remove("untaken")
            log = os.path.join(self._store.folder, "logs", "daemon.log") if account.embedded else "its log"
            message = f"{account.place} answers, but has not taken some memories; they are kept, so check {log}"
            journal.report("untaken", message, tell_after=_LASTING_SECONDS)
        if faults := over & journal.faults().keys():
            journal.resolve(*faults)

    def _expire(self, connection: Connection) -> None:
        """Once a day. The embedded brain shares this device's clock, so after that jumps it must first hold a while."""
        journal, settings, now = self._store.journal, connection.settings, time.time()
        last_run = journal.marks().get("expired", now)
        if not (settings.observation_days or settings.episode_days) or not journal.claim("expired", _DAY):
            return
        if abs(now - last_run) > _CLOCK_JUMP:
            journal.stamp("clock-jumped")
        if now - journal.marks().get("clock-jumped", 0) > _CLOCK_STEADY:
            kept = settings.observation_days or None, settings.episode_days or None
            connection.api().cleanup(*kept, dry_run=False, compact=False)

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
