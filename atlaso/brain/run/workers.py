"""Several brains on one port, since one Python process keeps little more than one core busy."""

import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

from atlaso.errors import AtlasoError, Unavailable

assert sys.platform != "win32"

SETTLED_SECONDS = 10  # a worker that fails sooner would only fail again

log = logging.getLogger(__name__)

_STOPPING = {signal.SIGTERM, signal.SIGINT}


def supervise(count: int, work: Callable[[int], None]) -> None:
    """Runs `work(number)` in that many child processes, until a signal stops them. One that dies is replaced.

    Call it with no thread running and no database open: a child is a fork.
    """
    children: dict[int, tuple[int, float]] = {}  # by process id: its number, and when it started
    lifeline, stopping, failed = os.pipe(), False, False

    def start(number: int) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)  # or a stop at this moment would miss the child
        if not stopping:
            children[os.fork() or _be_worker(work, number, lifeline)] = number, time.monotonic()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPPING)

    def stop(cause: int, *_: object) -> None:
        nonlocal stopping
        stopping = True
        for child in list(children):
            with suppress(ProcessLookupError):
                os.kill(child, cause)

    for cause in _STOPPING:
        signal.signal(cause, stop)
    for number in range(count):
        start(number)
    while children:
        child, status = os.wait()
        if child not in children:  # an orphan, which the first process of a container inherits
            continue
        number, began = children.pop(child)
        code = os.waitstatus_to_exitcode(status)
        if not stopping and code > 0 and time.monotonic() - began < SETTLED_SECONDS:
            failed = True
            stop(signal.SIGTERM)
        elif not stopping:
            log.warning("worker %d ended with status %d, and is started again", number, code)
            time.sleep(max(0, began + 1 - time.monotonic()))
            start(number)
    if failed:
        raise Unavailable("a worker could not start, so the brain has stopped; the log above gives the cause")


def _be_worker(work: Callable[[int], None], number: int, lifeline: tuple[int, int]) -> int:
    """Never returns."""

    def stop_with_the_supervisor() -> None:
        os.read(lifeline[0], 1)  # nothing is ever written, so this ends when the supervisor does, even by SIGKILL
        os.kill(os.getpid(), signal.SIGTERM)

    try:
        os.setpgid(0, 0)  # Ctrl-C reaches it once, through the supervisor; twice would mean "stop at once"
        for cause in _STOPPING:
            signal.signal(cause, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPPING)
        os.close(lifeline[1])
        threading.Thread(target=stop_with_the_supervisor, name="lifeline", daemon=True).start()
        work(number)
        os._exit(0)
    except AtlasoError as error:
        log.error("worker %d: %s", number, error)
    except BaseException:
        traceback.print_exc()
    os._exit(1)
