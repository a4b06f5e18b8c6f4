"""A hook's work done in its own process, when the daemon is absent, mute or of another version."""

import gc
import os
import subprocess  # noqa: F401  # the alarm may ring inside any import, and then needs this and threading whole
import time
from typing import TYPE_CHECKING

from atlaso.hooks.payload import TooMuch, read_payload
from atlaso.system import ipc, processes

if TYPE_CHECKING:
    from atlaso.hooks.handler import Call, Outcome

# Each in seconds from the hook's start.
_LOCK_UNTIL = 0.4  # the time after this is for answering without the lock
_STDIN_UNTIL = 0.75
_GIVE_UNTIL = 0.84
_ALARM_AT = 0.91
_LEAST_LOCK_SECONDS = 0.02


def fall_back(folder: str, tool: str, event: str, received: bytes, began: float, *, start_daemon: bool) -> bytes:
    """Returns the status that the daemon would have."""
    gc.disable()  # the process ends within a second
    content = bytearray(received)

    def give_up(*_: object) -> None:
        """It must not raise: Python prints and ignores what is raised inside a weakref's callback or a finalizer."""
        try:
            store_later(folder, tool, event, bytes(content))
        finally:
            ipc.exit_now(0)  # which also ends any transaction

    try:
        payload = read_payload(ipc.STDIN, content, began + _STDIN_UNTIL)
    except TooMuch:
        store_later(folder, tool, event, b"")
        return ipc.DONE
    is_probe = "ATLASO_PROBE" in os.environ
    if not payload and not is_probe:
        return ipc.DONE
    processes.set_alarm(max(0.01, began + _ALARM_AT - time.monotonic()), give_up)
    from atlaso.hooks.handler import Call

    call = Call(tool, event, dict(os.environ), payload or {})
    if is_probe:
        ipc.write_stdout(call.probe_answer())
        return ipc.DONE
    outcome = _handle(call, folder, began)
    processes.set_alarm(0, give_up)
    if outcome.status not in (ipc.DONE, ipc.DONE_NOW_SIGN_IN):
        store_later(folder, tool, event, bytes(content), outcome.status)
    ipc.write_stdout(outcome.output.encode())
    if start_daemon and outcome.active:
        processes.start_daemon(folder, limited=True)
    return outcome.status


def store_later(folder: str, tool: str, event: str, content: bytes, status: bytes | None = None) -> None:
    """Leaves the event to a detached process. `status` is that of the answer, if the hook has one."""
    if status == ipc.UNSTORED_OFF_THE_RECORD:  # a pause may have ended by the time that process looks
        os.environ["ATLASO_AUTO_CAPTURE"] = "false"
    if "ATLASO_PROBE" not in os.environ:
        answered = "answered" if status == ipc.UNSTORED else ""
        processes.finish_late(folder, "atlaso.hooks.late", [folder, tool, event, answered], content)


def _handle(call: "Call", folder: str, began: float) -> "Outcome":
    from atlaso.context.questions import NO_ANSWERS
    from atlaso.hooks import late
    from atlaso.hooks.handler import Outcome, handle
    from atlaso.hooks.read_only import ReadOnlyHook
    from atlaso.store import Store
    from atlaso.store.database import Busy

    try:
        store = Store(folder, max(_LEAST_LOCK_SECONDS, began + _LOCK_UNTIL - time.monotonic()))
        late.report_lost(store)
        return handle(call, store, began + _GIVE_UNTIL)
    except Busy:
        event = call.event()
    if not event:
        return Outcome()
    hook = ReadOnlyHook(call, event, folder, _LEAST_LOCK_SECONDS)
    hook.store_event()
    return hook.respond(NO_ANSWERS, began + _GIVE_UNTIL)
