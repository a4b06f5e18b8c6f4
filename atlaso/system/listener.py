"""The daemon's end of its socket."""

import os
import select
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from atlaso.system import files
from atlaso.system.ipc import native

_CALLER_SECONDS = 5


class Listener:
    """Make it in the main thread. SIGTERM and SIGINT then do what `stop` does."""

    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, native.FILE)
        self._stop_signal, self._stop_switch = socket.socketpair()
        self._stop_switch.setblocking(False)
        signal.set_wakeup_fd(self._stop_switch.fileno())  # the signal may land on any thread
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        files.remove(self._path)
        link, self._address = native.listen(folder)
        if self._address:
            files.write(self._path, self._address)
        self._socket = socket.socket(fileno=link.detach())
        self._identity = self._file()

    def wait(self, seconds: float) -> bool | None:
        """Whether someone calls within that time. None once the daemon has been told to stop."""
        ready = select.select([self._socket, self._stop_signal], [], [], seconds)[0]
        return None if self._stop_signal in ready else bool(ready)

    def accept(self) -> socket.socket:
        return self._socket.accept()[0]

    @contextmanager
    def admitted(self, link: socket.socket) -> Iterator[None]:
        """Raises ConnectionError unless the caller is the folder's owner. Hangs up afterwards."""
        with link:
            link.settimeout(_CALLER_SECONDS)
            native.admit(link, self._address)
            yield
            native.hang_up(link)

    def stop(self) -> None:
        self._stop_switch.send(b".")

    def is_reachable(self) -> bool:
        """False once the data folder has been removed."""
        return self._file() == self._identity

    def withdraw(self) -> None:
        if self.is_reachable():
            files.remove(self._path)

    def _file(self) -> tuple[int, int] | None:
        with suppress(OSError):
            found = os.stat(self._path)
            return found.st_ino, found.st_mtime_ns
        return None
