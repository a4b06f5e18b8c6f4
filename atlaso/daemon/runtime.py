"""The daemon's working parts, and the threads that do its background work."""

import threading
import time
from collections.abc import Callable

from atlaso.capture import close
from atlaso.daemon.brains import Brains
from atlaso.daemon.hook_recall import HookRecall
from atlaso.daemon.log import log_failure
from atlaso.daemon.writer_loop import WriterLoop
from atlaso.hooks import late
from atlaso.notes.writer import programs
from atlaso.store import Store
from atlaso.sync.host_memories import HostMemories
from atlaso.sync.loop import SyncLoop
from atlaso.sync.repositories import Repositories

_LOCK_SECONDS = 5
_AFTER_A_FAILURE = 30


class Runtime:
    def __init__(self, folder: str, variables: dict[str, str]) -> None:
        self.store = Store(folder, _LOCK_SECONDS)
        if self.store.db.set_aside_if_damaged():
            path = self.store.db.path
            message = f"{path} was damaged, so unsent turns may be lost; it is now {path}.old"
            self.store.journal.report("damaged", message)
        self.brains = Brains(self.store, variables)
        self.sync_loop = SyncLoop(self.store, self.brains)
        self.brains.on_viewer_form = self.sync_loop.wake  # hooks read rules from the local copy
        self.hook_recall = HookRecall(self.store, self.brains, self.sync_loop)
        self.writer = WriterLoop(self.store, self.brains, self.sync_loop)
        self.repositories = Repositories(self.store, self.brains, self.sync_loop)
        self.host_memories = HostMemories(self.store, self.brains, self.sync_loop)
        self.hook_has_run = threading.Event()
        self._closing = threading.Lock()
        self._is_stopping = False
        self._threads: dict[str, threading.Thread] = {}

    def start(self) -> None:
        self._start_loop("closing turns", self._close_turns, self.hook_has_run)
        self._start_loop("session writer", self.writer.step, self.writer.woken)
        self._start_loop("looking at repositories", self.repositories.step, self.repositories.woken)
        self._start_loop("following memories", self.host_memories.step, self.host_memories.woken)
        self._start_loop("sync", self.sync_loop.step, self.sync_loop.woken)

    def stop(self) -> None:
        self._is_stopping = True
        self.hook_has_run.set()
        for loop in (self.writer, self.repositories, self.host_memories, self.sync_loop):
            loop.woken.set()
        for name in ("closing turns", "sync"):  # the others may be waiting for a model or for git
            self._threads[name].join(1)
        programs.end_all()
        self.brains.close()

    def is_needed(self) -> bool:
        is_busy = self.brains.busy or self.writer.busy
        return is_busy or self.sync_loop.has_work() or close.next_due(self.store) is not None

    def look_for_work(self) -> None:
        """A hook that did its work by itself has left it on disk, and told no one."""
        if close.next_due(self.store) is not None:
            self.hook_has_run.set()
        if self.sync_loop.has_work():
            self.sync_loop.wake()

    def close_due(self, *, everything: bool = False) -> None:
        with self._closing:
            late.report_lost(self.store)
            if close.close_due(self.store, everything=everything):
                self.sync_loop.wake()

    def drain(self) -> None:
        """Sends and pulls until nothing more waits, whatever the back-off."""
        while self.sync_loop.run_round():
            pass

    def _close_turns(self) -> float | None:
        self.close_due()
        self.writer.wake_if_soon_due()
        self.repositories.woken.set()
        self.host_memories.woken.set()
        due = close.next_due(self.store)
        return None if due is None else max(0, due - time.time())

    def _start_loop(self, name: str, step: Callable[[], float | None], woken: threading.Event) -> None:
        """`step` returns the seconds until it is due again, or None to wait until it is woken."""

        def run() -> None:
            while not self._is_stopping:
                woken.clear()
                try:
                    pause = step()
                except Exception:
                    log_failure(self.store.folder, name)
                    pause = _AFTER_A_FAILURE
                if not self._is_stopping:
                    woken.wait(pause)

        self._threads[name] = threading.Thread(target=run, name=name, daemon=True)
        self._threads[name].start()
