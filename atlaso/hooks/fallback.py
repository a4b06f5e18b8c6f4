"""A hook's work done in its own process, when the daemon is absent, mute or of another version."""

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum` before the alarm is set
import os
import sys
import time

from atlaso import wire
from atlaso.hooks.forward import emit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from atlaso.hooks.handler import Outcome

DEADLINE_SECONDS = 0.88
_LOCK_SECONDS = 0.08  # SQLite's wait cannot be interrupted, so it is short and repeated
_LATE_SECONDS = 30


class _OutOfTime(BaseException):
    pass


def fall_back(folder: str, tool: str, event: str, received: bytes, began: float, *, start_daemon: bool) -> bytes:
    """Returns the status that the daemon would have."""
    deadline = began + DEADLINE_SECONDS
    content = bytearray(received)
    _signal.signal(_signal.SIGALRM, _raise_out_of_time)
    try:
        _signal.setitimer(_signal.ITIMER_REAL, max(0.01, deadline - time.monotonic()))
        outcome = _work(folder, tool, event, content, deadline, _LOCK_SECONDS)
        _signal.setitimer(_signal.ITIMER_REAL, 0)
    except _OutOfTime:
        _hand_over(folder, tool, event, bytes(content))
        return wire.DONE
    emit(outcome.output.encode())
    if start_daemon and outcome.active:
        from atlaso import launch

        launch.start_daemon(folder, limited=True)
    return wire.DONE_NOW_SIGN_IN if outcome.sign_in else wire.DONE


def _work(folder: str, tool: str, event: str, content: bytearray, deadline: float, patience: float) -> "Outcome":
    from atlaso.hooks.handler import Call, handle
    from atlaso.hooks.payload import read_payload
    from atlaso.store import Store
    from atlaso.store.database import Busy

    call = Call(tool, event, dict(os.environ), read_payload(0, content, deadline - 0.05) or {})
    store = Store(folder, patience)
    while True:
        try:
            return handle(call, store, None)
        except Busy:
            continue  # until the alarm


def _raise_out_of_time(*_: object) -> None:
    raise _OutOfTime


def _hand_over(folder: str, tool: str, event: str, content: bytes) -> None:
    """On a machine this busy the host must not wait, nor the turn be lost: a detached process finishes the job."""
    if not content or os.fork():
        return
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(null, stream)
    # SQLite's connections do not survive a fork, so this process only feeds a new one.
    source, sink = os.pipe()
    wire.spawn_module(__name__, [folder, tool, event], dict(os.environ), stdin=source)
    os.close(source)
    with open(sink, "wb") as pipe:
        pipe.write(content)


def _finish_late(folder: str, tool: str, event: str) -> None:
    from atlaso import launch

    _signal.alarm(_LATE_SECONDS)
    os.environ["ATLASO_AUTO_RECALL"] = "0"  # nobody is listening, and the notes would count as given
    if _work(folder, tool, event, bytearray(), time.monotonic() + _LATE_SECONDS, 5).active:
        launch.start_daemon(folder, limited=True)


if __name__ == "__main__":
    _finish_late(*sys.argv[1:])
