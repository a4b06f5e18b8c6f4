"""A hook's work done in its own process, when the daemon is absent, mute or of another version."""

import os
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from atlaso.hooks.payload import TooMuch, read_payload
from atlaso.system import ipc, processes

if TYPE_CHECKING:
    from atlaso.hooks.handler import Outcome

_STDIN_SECONDS, DEADLINE_SECONDS = 0.75, 0.88
_GRACE_SECONDS = 0.07  # more, once a note has been marked as given
_LOCK_SECONDS = 0.08  # SQLite's wait cannot be interrupted, so it is short and repeated
_LATE_SECONDS = 60


class _OutOfTime(BaseException):
    pass


def fall_back(folder: str, tool: str, event: str, received: bytes, began: float, *, start_daemon: bool) -> bytes:
    """Returns the status that the daemon would have."""

    def allow(seconds: float) -> bool:
        processes.set_alarm(max(0.01, began + seconds - time.monotonic()), _raise_out_of_time)
        return True

    content, payload = bytearray(received), None
    try:
        payload = read_payload(ipc.STDIN, content, began + _STDIN_SECONDS)
        if not payload and "ATLASO_PROBE" not in os.environ:
            return ipc.DONE
        allow(DEADLINE_SECONDS)
        outcome = _work(
            folder, tool, event, payload or {}, _LOCK_SECONDS, lambda: allow(DEADLINE_SECONDS + _GRACE_SECONDS)
        )
        processes.set_alarm(0, _raise_out_of_time)
    except (_OutOfTime, TooMuch):
        if "ATLASO_PROBE" in os.environ:
            return ipc.DONE
        # The host must not wait, nor the turn be lost without a word: a detached process finishes the job.
        processes.finish_late(folder, __name__, [folder, tool, event], bytes(content) if payload else b"")
        return ipc.DONE
    ipc.write_stdout(outcome.output.encode())
    if start_daemon and outcome.active:
        processes.start_daemon(folder, limited=True)
    return ipc.DONE_NOW_SIGN_IN if outcome.sign_in else ipc.DONE


def _work(
    folder: str, tool: str, event: str, payload: dict[str, Any], lock_timeout: float, is_heard: Callable[[], bool]
) -> "Outcome":
    from atlaso.hooks.handler import Call, handle
    from atlaso.store import Store
    from atlaso.store.database import Busy

    call, store = Call(tool, event, dict(os.environ), payload, is_heard), Store(folder, lock_timeout)
    while True:
        try:
            return handle(call, store, None)
        except Busy:
            continue  # until the alarm


def _raise_out_of_time(*_: object) -> None:
    raise _OutOfTime


def _finish_late(folder: str, tool: str, event: str, pipe: int) -> None:
    processes.set_alarm(_LATE_SECONDS, _raise_out_of_time)
    if not (payload := read_payload(pipe, bytearray(), time.monotonic() + _LATE_SECONDS)):
        from atlaso.store import Store

        with Store(folder) as store:
            store.journal.tell_once(f"an event from {tool} was too large to read in time, so it was not recorded")
    elif _work(folder, tool, event, payload, 5, is_heard=lambda: False).active:
        processes.start_daemon(folder, limited=True)


if __name__ == "__main__":
    _finish_late(sys.argv[1], sys.argv[2], sys.argv[3], processes.inherited(sys.argv[-1]))
