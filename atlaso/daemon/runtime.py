"""The daemon's working parts, and its background work."""

import threading
import time

from atlaso.capture import close
from atlaso.daemon import llm
from atlaso.daemon.brains import BrainConnector
from atlaso.daemon.hook_recall import HookRecall
from atlaso.daemon.loop import Loop
from atlaso.daemon.sync_loop import SyncLoop
from atlaso.errors import Unavailable
from atlaso.store import Store, revocations

_LOCK_SECONDS = 5


class Runtime:
    def __init__(self, folder: str, variables: dict[str, str]) -> None:
        self.store = Store(folder, _LOCK_SECONDS)
        if self.store.db.set_aside_if_damaged():
            path = self.store.db.path
            self.store.journal.report(
                "damaged", f"{path} was damaged, so unsent turns may be lost; it is now {path}.old"
            )
        self.brains = BrainConnector(self.store, variables)
        self.uploader = SyncLoop(self.store, self.brains)
        self.hook_recall = HookRecall(self.brains, self.uploader)
        self.closer = Loop("closing turns", folder, self._close_turns)
        self._polisher = Loop("summarising", folder, self._polish_due)
        self._closing = threading.Lock()

    def start(self) -> None:
        for loop in (self.closer, self.uploader.loop, self._polisher):
            loop.start()

    def stop(self) -> None:
        for loop, timeout in ((self._polisher, 0), (self.closer, 1), (self.uploader.loop, 1)):
            loop.stop(timeout)
        self.brains.close()

    def is_needed(self) -> bool:
        return self.brains.busy or self.uploader.has_work() or close.next_due(self.store) is not None

    def look_for_work(self) -> None:
        """A hook that did its work by itself has left it on disk, and told no one."""
        if close.next_due(self.store) is not None:
            self.closer.wake()
        if self.uploader.has_work():
            self.uploader.loop.wake()
        if self.store.sessions.next_due("polish_due") is not None:
            self._polisher.wake()

    def close_due(self, *, everything: bool = False) -> None:
        with self._closing:
            if close.close_due(self.store, everything=everything):
                self.uploader.loop.wake()
                self._polisher.wake()

    def drain(self) -> None:
        """Sends and pulls until nothing more waits, whatever the back-off."""
        while self.uploader.run_round():
            pass

    def _close_turns(self) -> float | None:
        self.close_due()
        return _until(close.next_due(self.store))

    def _polish_due(self) -> float | None:
        """Has the optional model rewrite the summaries of sessions that have gone quiet."""
        store = self.store
        for session in store.sessions.due("polish_due", time.time()):
            store.sessions.schedule(session, "polish_due", None)
            settings, story = self.brains.settings(), store.sessions.story(session)
            allowed = session.account == self.brains.account().key and not revocations.is_revoked(
                store.folder, session.tool
            )
            if not (story and allowed and llm.is_configured(settings)):
                continue
            try:
                text = llm.summarise(settings, self.brains.vault, story)
            except Unavailable as failure:
                store.journal.report("llm", str(failure))
                continue
            with store.db.transaction():
                store.journal.resolve("llm")
                if store.sessions.story(session) == story:  # neither grown nor forgotten meanwhile
                    close.queue_summary(store, session, text)
            self.uploader.loop.wake()
        return _until(store.sessions.next_due("polish_due"))


def _until(due: float | None) -> float | None:
    return None if due is None else max(0, due - time.time())
