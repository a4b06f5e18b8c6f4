"""The daemon's life: become the only one, serve, leave nothing behind."""

import gc
import logging
import os
import sys
import time
from contextlib import closing

from atlaso.daemon.log import BrainLog, log_failure
from atlaso.system import importing, ipc, processes

_MUTE_SECONDS = 4
_TAKEOVER_SECONDS = 20


def main(folder: str, starting_lock: int) -> None:
    os.umask(0o077)
    os.chdir("/")
    if not _take_over(folder):
        return
    gc.set_threshold(20_000)  # or several collections would fall within each prompt
    sys.setswitchinterval(0.0005)  # a hook's thread must not queue for long behind background work
    logging.getLogger("atlaso").addHandler(BrainLog(folder))
    first_variables = {name: os.environ.pop(name) for name in processes.BACKGROUND_VARIABLES if name in os.environ}
    with importing.quickly():
        from atlaso.daemon.server import Server

    server = Server(folder, first_variables)
    os.close(starting_lock)
    server.serve()


def _take_over(folder: str) -> bool:
    """Gets the lock, unless a daemon that is as new and that answers has it. The kernel frees it when we die."""
    deadline = time.monotonic() + _TAKEOVER_SECONDS
    while processes.try_lock(folder, processes.RUNNING) is None:
        try:
            with closing(ipc.connect(folder, _MUTE_SECONDS)) as link:
                link.sendall(ipc.header("ping"))
                if ipc.read_reply(link) in (ipc.DONE, ipc.DECLINED):
                    return False
        except TimeoutError:  # all that it accepted is on disk, so killing it loses nothing
            processes.end_daemon(folder, force=True)
        except OSError:  # on its way out
            pass
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


if __name__ == "__main__":
    try:
        main(sys.argv[1], processes.inherited(sys.argv[2]))
    except Exception:
        log_failure(sys.argv[1], "the daemon")
        os._exit(1)
    os._exit(0)  # a thread may be waiting on a dead network or a frozen keyring
