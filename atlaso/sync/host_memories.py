"""When the daemon looks at the tools' own memories."""

import threading
import time
from contextlib import suppress

from atlaso.errors import AtlasoError
from atlaso.notes.host_memories.following import follow_all
from atlaso.store import Store
from atlaso.sync.loop import BrainSource, SyncLoop

_AT_MOST_EVERY = 10  # seconds, while hooks fire
_AT_LEAST_EVERY = 120  # since some tools write their memory in the background, after a chat


class HostMemories:
    def __init__(self, store: Store, brains: BrainSource, sync_loop: SyncLoop) -> None:
        self._store, self._brains, self._sync_loop = store, brains, sync_loop
        self._lock = threading.Lock()
        self._next_look = 0.0
        self.woken = threading.Event()

    def look(self) -> None:
        with self._lock:
            if follow_all(self._store, self._brains.account(), self._brains.settings().env):
                self._sync_loop.wake()

    def step(self) -> float:
        wait = self._next_look - time.monotonic()
        if wait > 0:
            return wait
        with suppress(AtlasoError):  # a pause that cannot be read, which hooks report
            if not self._sync_loop.away:  # or the local copy may lack a note that is to be retired
                self.look()
        self._next_look = time.monotonic() + _AT_MOST_EVERY
        return _AT_LEAST_EVERY
