"""A background thread that sleeps until it is woken or its work is due."""

import threading
from collections.abc import Callable

from atlaso.daemon.log import log_failure

_AFTER_A_FAILURE = 30


class Loop:
    def __init__(
        self, name: str, folder: str, step: Callable[[], float | None], woken: threading.Event | None = None
    ) -> None:
        """`step` returns the seconds until it is due again, or None to wait for `wake`."""
        self._folder, self._step = folder, step
        self._woken = woken or threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self, timeout: float) -> None:
        self._stopping = True
        self.wake()
        self._thread.join(timeout)

    def _run(self) -> None:
        while not self._stopping:
            self._woken.clear()
            try:
                pause = self._step()
            except Exception:
                log_failure(self._folder, self._thread.name)
                pause = _AFTER_A_FAILURE
            if not self._stopping:
                self._woken.wait(pause)
