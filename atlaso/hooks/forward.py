"""A hook's fast path: hand stdin to the daemon and print its answer."""

import time

from atlaso.hooks import BEFORE_A_TOOL
from atlaso.system import ipc

DAEMON_SECONDS = 0.62  # what is left of the second is for doing the work here instead
_LAST_BYTES_SECONDS = 0.005


def main(folder: str, tool: str, event: str) -> None:
    began = time.monotonic()
    received: list[bytes] = []
    try:
        reply = _ask_daemon(folder, tool, event, received, began + DAEMON_SECONDS)
    except OSError:
        reply = b""
    status = reply[:1]
    if status in (ipc.DONE, ipc.DONE_NOW_SIGN_IN):
        ipc.write_stdout(reply[1:])
    elif status in (ipc.UNSTORED, ipc.UNSTORED_OFF_THE_RECORD):
        from atlaso.hooks.fallback import store_later

        store_later(folder, tool, event, b"".join(received), status)
        ipc.write_stdout(reply[1:])
    elif not reply and event in BEFORE_A_TOOL and not (ipc.has_binding_rules(folder) or ipc.is_probe()):
        while ipc.read_within(ipc.STDIN, _LAST_BYTES_SECONDS) and time.monotonic() < began + DAEMON_SECONDS:
            pass  # a host may report a hook that leaves its input unread
    else:
        from atlaso.hooks.fallback import fall_back

        status = fall_back(folder, tool, event, b"".join(received), began, start_daemon=status != ipc.DECLINED)
    if status == ipc.DONE_NOW_SIGN_IN:
        from atlaso.system.processes import start_sign_in

        start_sign_in(folder)
    ipc.exit_now(0)


def _ask_daemon(folder: str, tool: str, event: str, received: list[bytes], deadline: float) -> bytes:
    link = ipc.connect(folder, DAEMON_SECONDS)
    try:
        link.sendall(ipc.header("hook", tool, event, waits_until=deadline))
        return ipc.relay(link, received, deadline)
    finally:
        link.close()
