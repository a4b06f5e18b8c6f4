"""Locks, processes, alarms and permissions on Linux and macOS. `windows.py` has the same names."""

import fcntl
import os
import signal
import stat
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from atlaso.system import unix_socket

assert sys.platform != "win32"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import Popen

# What a process needs to know of the machine.
MACHINE_VARIABLES = ("HOME", "USER", "LOGNAME", "PATH", "LANG", "LC_ALL", "TMPDIR", "TZ", "LD_LIBRARY_PATH")

NO_WINDOW = 0

replace, remove = os.replace, os.remove


def lock(path: str) -> int | None:
    """Gives a descriptor that holds the lock until its last copy is closed, or None if another process has it."""
    handle = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(handle)
        return None
    return handle


def spawn_python(arguments: list[str], env: dict[str, str], inherit: Sequence[int]) -> "Popen[bytes]":
    """Starts it detached, with no streams, and an argument more for each descriptor in `inherit`."""
    from subprocess import DEVNULL, Popen

    command = [sys.executable, *arguments, *map(str, inherit)]
    return Popen(
        command, env=env, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, pass_fds=inherit, start_new_session=True
    )


def inherited(argument: str) -> int:
    return int(argument)


def feed(content: bytes, start_reader: Callable[[int], object]) -> None:
    """Passes `content` through a pipe to a process that `start_reader` starts, without waiting for it to read."""
    if os.fork():
        return
    try:
        os.setsid()
        null = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(null, stream)
        source, sink = os.pipe()
        start_reader(source)
        os.close(source)
        with open(sink, "wb") as pipe:
            pipe.write(content)
    finally:
        os._exit(0)


def end_daemon(folder: str, *, force: bool) -> None:
    pid = unix_socket.daemon_pid(folder)
    if pid > 1:  # 0 is one in another PID namespace, and would mean our own group
        os.kill(pid, signal.SIGKILL if force else signal.SIGTERM)


def end_tree(pid: int, *, force: bool) -> None:
    """Signals a process that was started in a new session, and all that it started there."""
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second if only zombies are left
        os.killpg(pid, signal.SIGKILL if force else signal.SIGTERM)


def set_alarm(seconds: float, ring: Callable[..., None]) -> None:
    """Calls `ring` in the main thread, even from inside a regular expression. Replaces the last alarm; 0 sets none."""
    signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)


def lower_priority() -> None:
    os.nice(5)


def make_private(path: str) -> None:
    mode = os.stat(path).st_mode
    if mode & 0o077:
        os.chmod(path, mode & 0o700)


def copy_permissions(original: str, draft: str, executable: bool) -> None:
    old = os.stat(original)
    with suppress(PermissionError):
        os.chown(draft, old.st_uid, old.st_gid)
    os.chmod(draft, stat.S_IMODE(old.st_mode) | (stat.S_IXUSR if executable else 0))
