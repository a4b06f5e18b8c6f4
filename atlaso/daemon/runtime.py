"""The daemon's working parts, and its background work."""

import threading
import time

from atlaso.capture import close
from atlaso.daemon.brains import Brains
from atlaso.daemon.hook_recall import HookRecall
from atlaso.daemon.loop import Loop
from atlaso.daemon.repositories import Repositories
from atlaso.daemon.writer_loop import WriterLoop
from atlaso.hooks import late
from atlaso.notes.writer import programs
from atlaso.store import Store
from atlaso.sync.loop import SyncLoop

_LOCK_SECONDS = 5


class Runtime:
    def __init__(self, folder: str, variables: dict[str, str]) -> None:
        self.store = Store(folder, _LOCK_SECONDS)
        if self.store.db.set_aside_if_damaged():
            path = self.store.db.path
            self.store.journal.report(
                "damaged", f"{path} was damaged, so unsent turns may be lost; it is now {path}.old"
            )
        self.brains = Brains(self.store, variables)
        self.uploader = SyncLoop(self.store, self.brains)
        self.syncing = Loop("sync", folder, self.uploader.step, self.uploader.woken)
        self.hook_recall = HookRecall(self.store, self.brains, self.uploader)
        self.writer = WriterLoop(self.store, self.brains, self.uploader)
        self.repositories = Repositories(self.store, self.brains, self.uploader)
        self.closer = Loop("closing turns", folder, self._close_turns)
        self._closing = threading.Lock()

    def start(self) -> None:
        for loop in (self.closer, self.writer.loop, self.repositories.loop, self.syncing):
            loop.start()

    def stop(self) -> None:
        for loop, timeout in (
            (self.writer.loop, 0),
            (self.repositories.loop, 0),
            (self.closer, 1),
            (self.syncing, 1),
        ):
            loop.stop(timeout)
        programs.end_all()
        self.brains.close()

    def is_needed(self) -> bool:
        is_busy = self.brains.busy or self.writer.busy
        return is_busy or self.uploader.has_work() or close.next_due(self.store) is not None

    def look_for_work(self) -> None:
        """A hook that did its work by itself has left it on disk, and told no one."""
        if close.next_due(self.store) is not None:
            self.closer.wake()
        if self.uploader.has_work():
            self.uploader.wake()

    def close_due(self, *, everything: bool = False) -> None:
        with self._closing:
            late.report_lost(self.store)
            if close.close_due(self.store, everything=everything):
                self.uploader.wake()

    def drain(self) -> None:
        """Sends and pulls until nothing more waits, whatever the back-off."""
        while self.uploader.run_round():
            pass

    def _close_turns(self) -> float | None:
        self.close_due()
        self.writer.wake_if_soon_due()
        self.repositories.loop.wake()  # each hook wakes this loop
        return _until(close.next_due(self.store))


def _until(due: float | None) -> float | None:
    return None if due is None else max(0, due - time.time())
