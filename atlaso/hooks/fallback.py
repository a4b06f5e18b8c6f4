"""A hook's work done in its own process, when the daemon is absent, mute or of another version."""

import os
import subprocess  # noqa: F401  # the alarm may ring inside any import, and then needs this and threading whole
import time
from typing import TYPE_CHECKING

from atlaso.hooks.payload import TooMuch, read_payload
from atlaso.system import ipc, processes

if TYPE_CHECKING:
    from atlaso.hooks.handler import Call, Outcome

_STDIN_SECONDS, DEADLINE_SECONDS = 0.75, 0.88
_GRACE_SECONDS = 0.07  # more, once a note has been marked as given
_LOCK_UNTIL, _LEAST_LOCK_SECONDS = 0.4, 0.02  # the time after that is for answering without the lock


def fall_back(folder: str, tool: str, event: str, received: bytes, began: float, *, start_daemon: bool) -> bytes:
    """Returns the status that the daemon would have."""
    content = bytearray(received)

    def give_up(*_: object) -> None:
        """It must not raise: Python prints and ignores what is raised inside a weakref's callback or a finalizer."""
        try:
            store_later(folder, tool, event, bytes(content))
        finally:
            ipc.exit_now(0)  # which also ends any transaction

    def allow(seconds: float) -> bool:
        processes.set_alarm(max(0.01, began + seconds - time.monotonic()), give_up)
        return True

    try:
        payload = read_payload(ipc.STDIN, content, began + _STDIN_SECONDS)
    except TooMuch:
        store_later(folder, tool, event, b"")
        return ipc.DONE
    if not payload and "ATLASO_PROBE" not in os.environ:
        return ipc.DONE
    allow(DEADLINE_SECONDS)
    from atlaso.hooks.handler import Call

    call = Call(tool, event, dict(os.environ), payload or {}, lambda: allow(DEADLINE_SECONDS + _GRACE_SECONDS))
    outcome, status = _work(call, folder, max(_LEAST_LOCK_SECONDS, began + _LOCK_UNTIL - time.monotonic()))
    processes.set_alarm(0, give_up)
    if status != ipc.DONE:
        store_later(folder, tool, event, bytes(content), status)
    ipc.write_stdout(outcome.output.encode())
    if start_daemon and outcome.active:
        processes.start_daemon(folder, limited=True)
    return ipc.DONE_NOW_SIGN_IN if outcome.sign_in else ipc.DONE


def store_later(folder: str, tool: str, event: str, content: bytes, status: bytes | None = None) -> None:
    """Leaves the event to a detached process. `status` is that of the answer, if the hook has one."""
    if status == ipc.UNSTORED_OFF_THE_RECORD:  # a pause may have ended by the time that process looks
        os.environ["ATLASO_AUTO_CAPTURE"] = "false"
    if "ATLASO_PROBE" not in os.environ:
        answered = "answered" if status == ipc.UNSTORED else ""
        processes.finish_late(folder, "atlaso.hooks.late", [folder, tool, event, answered], content)


def _work(call: "Call", folder: str, lock_timeout: float) -> tuple["Outcome", bytes]:
    """Gives the answer, and a status that says whether the event is stored."""
    from atlaso.hooks import late, read_only
    from atlaso.hooks.handler import handle
    from atlaso.store import Store
    from atlaso.store.database import Busy

    try:
        store = Store(folder, lock_timeout)
        late.report_lost(store)
        return handle(call, store, None), ipc.DONE
    except Busy:
        rehearsal = read_only.answer(call, folder, _LEAST_LOCK_SECONDS)
    return rehearsal.outcome, rehearsal.status
