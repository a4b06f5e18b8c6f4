"""The session writer in the daemon: when it runs, and what it needs of capture and of syncing."""

import threading
import time
from collections.abc import Mapping

from atlaso.capture import episodes, handoff
from atlaso.daemon.brains import Brains
from atlaso.hooks import notices
from atlaso.notes.writer.in_chat import Tickets, tools_left_to_the_agent
from atlaso.notes.writer.queue import Progress, WriterQueue
from atlaso.records import Record
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.sessions import Origin
from atlaso.sync.loop import SyncLoop

_LOOK_EVERY, _BETWEEN_A_COMMANDS_CALLS = 60, 5  # seconds


class WriterLoop:
    def __init__(self, store: Store, brains: Brains, sync_loop: SyncLoop) -> None:
        self._store, self._brains, self._sync_loop = store, brains, sync_loop
        self._queues: dict[Account, WriterQueue] = {}
        self.tickets = Tickets(store)
        self._left_to_a_command_until = 0.0
        self.woken = threading.Event()

    @property
    def queue(self) -> WriterQueue:
        """Gives the queue of the account that is signed in now."""
        account = self._brains.account()
        chats = _Chats(self._store, account.key)
        made = WriterQueue(self._store, account, chats, lambda: self._brains.vault, self._sync_loop.flush)
        return self._queues.setdefault(account, made)

    @property
    def busy(self) -> bool:
        return any(queue.busy for queue in list(self._queues.values()))

    def run_next(self, settings: Settings, since: float = 0) -> Progress:
        progress = self.queue.run_next(settings, since)
        if progress["more"]:
            self._sync_loop.wake()
        return progress

    def run_for_a_command(self, settings: Settings, since: float) -> Progress:
        """The thread stands back meanwhile, so that the command can report all that was read."""
        self._left_to_a_command_until = float("inf")
        try:
            return self.run_next(settings, since)
        finally:
            self._left_to_a_command_until = time.monotonic() + _BETWEEN_A_COMMANDS_CALLS

    def wake_if_soon_due(self) -> None:
        if self._seconds_to_next() < _LOOK_EVERY:
            self.woken.set()

    def step(self) -> float:
        if time.monotonic() < self._left_to_a_command_until:
            return _BETWEEN_A_COMMANDS_CALLS
        settings, account = self._brains.settings(), self._brains.account()
        left = [tool for tool, own in tools_left_to_the_agent(settings).items() if own.writer == "own"]
        notices.mark_tools_without_a_model(self._store, left)
        progress = self.run_next(settings, self._store.backlog(account).read_unasked_since())
        return 0 if progress["more"] else self._seconds_to_next()

    def _seconds_to_next(self) -> float:
        due = self._store.backlog(self._brains.account()).next_due()
        return _LOOK_EVERY if due is None else min(max(due - time.time(), 0), _LOOK_EVERY)


class _Chats:
    def __init__(self, store: Store, account: str) -> None:
        self._store, self._account = store, account

    def episodes(self, origin: Origin) -> list[Record]:
        return episodes.of_session(self._store, self._account, origin, whole=True)

    def summarise(self, origin: Origin, parts: Mapping[str, str]) -> None:
        chat = episodes.of_session(self._store, self._account, origin)
        if summary := handoff.summary_of(origin, chat, parts):
            handoff.queue_summary(self._store, self._account, {**summary, "read_until": chat[-1]["stated_at"]})
