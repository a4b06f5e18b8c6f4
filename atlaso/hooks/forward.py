"""A hook's fast path: hand stdin to the daemon and print its answer."""

import posix
import time

from atlaso.system import ipc

DAEMON_SECONDS = 0.62  # what is left of the second is for doing the work here instead


def forward(folder: str, tool: str, event: str) -> None:
    began = time.monotonic()
    received: list[bytes] = []
    try:
        link = ipc.connect(folder, DAEMON_SECONDS)
        link.sendall(ipc.header("hook", tool, event))
        reply = ipc.relay(link, 0, received, began + DAEMON_SECONDS)
    except OSError:
        reply = b""
    status = reply[:1]
    if status in (ipc.DONE, ipc.DONE_NOW_SIGN_IN):
        emit(reply[1:])
    else:
        from atlaso.hooks.fallback import fall_back

        status = fall_back(folder, tool, event, b"".join(received), began, start_daemon=status != ipc.DECLINED)
    if status == ipc.DONE_NOW_SIGN_IN:
        from atlaso.system.processes import start_sign_in

        start_sign_in(folder)


def emit(output: bytes) -> None:
    while output:
        output = output[posix.write(1, output) :]
