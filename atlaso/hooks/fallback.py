"""A hook's work done in its own process, when the daemon is absent, mute or of another version."""

import os
import signal
import sys
import time
from typing import TYPE_CHECKING, Any

from atlaso.hooks.forward import emit
from atlaso.hooks.payload import read_payload
from atlaso.system import ipc, processes

if TYPE_CHECKING:
    from atlaso.hooks.handler import Outcome

_STDIN_SECONDS, DEADLINE_SECONDS = 0.75, 0.88
_LOCK_SECONDS = 0.08  # SQLite's wait cannot be interrupted, so it is short and repeated
_LATE_SECONDS = 60


class _OutOfTime(BaseException):
    pass


def fall_back(folder: str, tool: str, event: str, received: bytes, began: float, *, start_daemon: bool) -> bytes:
    """Returns the status that the daemon would have."""
    content = bytearray(received)
    if not (payload := read_payload(0, content, began + _STDIN_SECONDS)) and "ATLASO_PROBE" not in os.environ:
        return ipc.DONE
    signal.signal(signal.SIGALRM, _raise_out_of_time)
    try:
        signal.setitimer(signal.ITIMER_REAL, max(0.01, began + DEADLINE_SECONDS - time.monotonic()))
        outcome = _work(folder, tool, event, payload or {}, _LOCK_SECONDS)
        signal.setitimer(signal.ITIMER_REAL, 0)
    except _OutOfTime:
        _hand_over(folder, tool, event, content)
        return ipc.DONE
    emit(outcome.output.encode())
    if start_daemon and outcome.active:
        processes.start_daemon(folder, limited=True)
    return ipc.DONE_NOW_SIGN_IN if outcome.sign_in else ipc.DONE


def _work(
    folder: str, tool: str, event: str, payload: dict[str, Any], lock_timeout: float, unheard: bool = False
) -> "Outcome":
    from atlaso.hooks.handler import Call, handle
    from atlaso.store import Store
    from atlaso.store.database import Busy

    call, store = Call(tool, event, dict(os.environ), payload, unheard), Store(folder, lock_timeout)
    while True:
        try:
            return handle(call, store, None)
        except Busy:
            continue  # until the alarm


def _raise_out_of_time(*_: object) -> None:
    raise _OutOfTime


def _hand_over(folder: str, tool: str, event: str, content: bytearray) -> None:
    """On a machine this busy the host must not wait, nor the turn be lost: a detached process finishes the job."""
    processes.mark_late(folder)
    if os.fork():
        return
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(null, stream)
    # SQLite's connections do not survive a fork, so this process only feeds a new one.
    source, sink = os.pipe()
    late = processes.spawn_module(__name__, [folder, tool, event], dict(os.environ), stdin=source)
    os.close(source)
    with open(sink, "wb") as pipe:
        pipe.write(content)
    os.waitpid(late, 0)


def _finish_late(folder: str, tool: str, event: str) -> None:
    signal.alarm(_LATE_SECONDS)
    payload = read_payload(0, bytearray(), time.monotonic() + _LATE_SECONDS) or {}
    if _work(folder, tool, event, payload, 5, unheard=True).active:
        processes.start_daemon(folder, limited=True)


if __name__ == "__main__":
    folder, tool, event = sys.argv[1:]
    _finish_late(folder, tool, event)
