"""When to sync: soon after there is something to send, and ever less often while the brain is away."""

import os
import queue
import random
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Protocol

import httpx

from atlaso import hosts
from atlaso.auth.replies import ProtocolMismatch
from atlaso.errors import AtlasoError, SignedOut, StorageError, ToolRevoked, Unavailable
from atlaso.settings import Settings
from atlaso.store import Store, local_copy, revocations
from atlaso.store.account import Account
from atlaso.store.database import Damaged
from atlaso.store.erasing import Withdrawn
from atlaso.sync import former_brain
from atlaso.sync.connection import Connection
from atlaso.sync.round import Round

LONGEST_PAUSE = 120
_STALE_SECONDS = 30  # after this, a hook sets off a pull of what other devices wrote
_TRIED_SECONDS = 1_800  # for which a round vouches for the copy, if the brain is then too slow for a hook
_LASTING_FAILURES, _LASTING_SECONDS = 3, 300
_WHILE_BRAIN_IS_BUSY = 1.5
_HOOK_SECONDS = 1
_DAY = 86_400
_CLOCK_JUMP, _CLOCK_STEADY = 4 * _DAY, 3 * _DAY


class BrainSource(Protocol):
    """What the loop needs of the daemon, which alone may start the embedded brain."""

    def account(self) -> Account: ...

    def settings(self) -> Settings: ...

    def connection(self) -> Connection: ...

    def http(self, server: str) -> httpx.Client: ...

    @property
    def busy(self) -> bool: ...


class SyncLoop:
    """The daemon calls `step` on a thread of its own, whenever `woken` is set or the last step's pause is over."""

    def __init__(self, store: Store, brains: BrainSource) -> None:
        self._store, self._brains = store, brains
        self.woken = threading.Event()
        self.away = False  # hooks skip the brain until a round succeeds
        self._failures = 0
        self._retry_at = self._synced_at = 0.0
        self._tried_at: dict[str, float] = {}  # the last round's end, by a clock that counts sleep, under its account
        self._round_ended, self._hook_ended = threading.Condition(), threading.Condition()
        self._hooks = 0
        self._unprepared_tools: set[str] = set()
        self._checked: set[str] = set()  # the accounts whose local copy has been read through
        self._waiters: queue.SimpleQueue[Future[bool]] = queue.SimpleQueue()

    def wake(self) -> None:
        self.woken.set()

    def run_round(self, timeout: float | None = None) -> bool:
        """Waits for one round, whatever the back-off, and raises what it raised. Returns whether more waits."""
        done: Future[bool] = Future()
        self._waiters.put(done)
        self.wake()
        return done.result(timeout)

    def flush(self, timeout: float = 8) -> bool:
        """Runs a round for a command that also works offline. Returns whether the brain has heard."""
        if time.monotonic() < self._retry_at:
            return False
        try:
            self.run_round(timeout)
        except (AtlasoError, TimeoutError):
            return False
        return True

    @contextmanager
    def serving_a_hook(self) -> Iterator[None]:
        """A backlog, as from an import, waits meanwhile."""
        with self._hook_ended:
            self._hooks += 1
        try:
            yield
        finally:
            with self._hook_ended:
                self._hooks -= 1
                self._hook_ended.notify_all()

    def note_hook(self, tool: str, *, prepared: bool) -> None:
        if not prepared:
            self._unprepared_tools.add(tool)
        if not prepared or time.monotonic() - self._synced_at > _STALE_SECONDS:
            self.wake()

    def has_been_tried(self, account: Account, seconds: float) -> bool:
        """Says whether a round has lately reached the brain or found it away. It waits so long for a fresh one."""

        def age() -> float:
            return abs(time.time() - self._tried_at.get(account.key, 0))

        if time.monotonic() < self._retry_at and account.key in self._tried_at:
            return True
        if age() > _STALE_SECONDS:
            self.wake()
            with self._round_ended:
                self._round_ended.wait_for(lambda: age() <= _STALE_SECONDS, seconds)
        return age() < _TRIED_SECONDS

    def note_trouble(self, retry_after: float) -> None:
        self.away = True
        self._retry_at = max(self._retry_at, time.monotonic() + retry_after)
        self.wake()

    def has_work(self) -> bool:
        account = self._brains.account()
        untold = revocations.unknown_to(self._store.folder, account.device_id)
        return account.signed_in and (bool(untold) or self._next_due() is not None)

    def step(self) -> float | None:
        """Runs a round, unless it is backing off. Returns the seconds until the next, or None to wait to be woken."""
        waiters = [self._waiters.get() for _ in range(self._waiters.qsize())]
        pause = self._retry_at - time.monotonic()
        if pause > 0 and not waiters:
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
        if more:
            with self._hook_ended:
                self._hook_ended.wait_for(lambda: not self._hooks, _HOOK_SECONDS)
        for waiter in waiters:
            waiter.set_result(more)
        return 0 if more else self._next_pause()

    def note_attempt(self, *, failed: bool) -> None:
        with suppress(AtlasoError):
            account = self._brains.account()
            if not account.embedded:
                local_copy.note_attempt(self._store.journal, account, failed=failed)
            with self._round_ended:
                self._tried_at = {account.key: time.time()}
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
            more = Round(self._store, connection, self.withdraw_elsewhere).run()
            self._check_copy(account)
            while self._unprepared_tools:
                with suppress(ToolRevoked):
                    connection.prepare(self._unprepared_tools.pop())
        except Damaged as damage:
            if damage.path != copy.db.path:
                raise
            copy.db.set_aside()
            return True
        finally:
            for tool in revocations.revoked_tools(self._store.folder):
                hosts.withdraw_notes(self._store.folder, tool)
            with suppress(StorageError):
                self._store.mark_binding_rules(account)
        self._update_faults(account)
        self._expire(connection)
        return more

    def withdraw_elsewhere(self, gone: Sequence[Withdrawn]) -> None:
        """Takes forgotten or edited notes out of the hosts' files, and out of an embedded brain that was left."""
        hosts.withdraw_notes(self._store.folder)
        try:
            former_brain.withdraw(self._store, self._brains.account(), gone, self._brains.http)
        except AtlasoError as failure:  # a brain that is no longer in use must not stop the one that is
            self._store.journal.report("forget", f"the embedded brain still holds forgotten memories: {failure}")

    def _check_copy(self, account: Account) -> None:
        """Reads the local copy through once, on a connection of its own, so that hooks do not wait for that."""
        if account.key not in self._checked:
            self._checked.add(account.key)
            with Store(self._store.folder) as store:
                store.local_copy(account).db.check()

    def _update_faults(self, account: Account) -> None:
        journal, over = self._store.journal, {"brain", "protocol", "signed-out", "untaken"}
        if self._store.outbox(account).postponed():
            over.remove("untaken")
            log = os.path.join(self._store.folder, "logs", "daemon.log") if account.embedded else "its log"
            message = f"{account.place} answers, but has not taken some memories; they are kept, so check {log}"
            journal.report("untaken", message, tell_after=_LASTING_SECONDS)
        if over & journal.faults().keys():
            journal.resolve(*over)

    def _expire(self, connection: Connection) -> None:
        """Deletes old history once a day. After the clock has jumped, it must first hold steady for a while."""
        journal, settings, now = self._store.journal, connection.settings, time.time()
        last_run = journal.mark("expired") or now
        if not (settings.observation_days or settings.episode_days) or not journal.claim("expired", _DAY):
            return
        if abs(now - last_run) > _CLOCK_JUMP:
            journal.stamp("clock-jumped")
        if now - (journal.mark("clock-jumped") or 0) > _CLOCK_STEADY:
            kept = settings.observation_days or None, settings.episode_days or None
            connection.api().cleanup(*kept, dry_run=False, compact=False)

    def _next_pause(self) -> float | None:
        if self._brains.busy:  # it may be replacing notes, or the user may be editing them in the viewer
            return _WHILE_BRAIN_IS_BUSY
        due = self._next_due()
        return None if due is None else max(0, due - time.time())

    def _next_due(self) -> float | None:
        return self._store.outbox(self._brains.account()).next_due(revocations.revoked_tools(self._store.folder))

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
            if isinstance(error, ProtocolMismatch):
                self._store.journal.resolve("brain")
                self._store.journal.report("protocol", str(error))
            elif self._failures >= _LASTING_FAILURES:
                self._store.journal.report("brain", str(error), tell_after=_LASTING_SECONDS)
        return pause
