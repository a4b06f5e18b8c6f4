"""Starting and stopping the processes that outlive a hook or a command."""

import fcntl
import os
import signal
import sys
import time

from atlaso.errors import Unavailable
from atlaso.system import files, ipc

RUNNING = "daemon.lock"  # held by the daemon for as long as it lives
STARTING = "daemon.starts"  # held from the decision to start one until it listens; it lists the recent starts
_LATE = "late.lock"  # shared by the hooks that ran out of time and are finishing in the background

# What the daemon's background work follows. Each request brings them anew; these are only the first values.
BACKGROUND_VARIABLES = (
    *("ATLASO_SERVER", "ATLASO_TOKEN", "ATLASO_KEYRING", "ATLASO_LOCK_TIMEOUT_MS"),
    *("ATLASO_EMBEDDING_MODEL", "ATLASO_IDLE_SECONDS", "DBUS_SESSION_BUS_ADDRESS"),
)
# The daemon serves every session, so beyond those it inherits only what describes the machine and its network.
_MACHINE = ("HOME", "PATH", "LANG", "TMPDIR", "TZ", "LD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_MOST_STARTS, _WINDOW_SECONDS = 5, 60
_GRACE_SECONDS = 10
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_RUN_MODULE = "import runpy, sys; sys.path.append(sys.argv.pop(1)); runpy.run_module(sys.argv.pop(1), None, '__main__')"


def try_lock(folder: str, name: str) -> int | None:
    """A descriptor that holds the lock until its last copy is closed, or None if another process has it."""
    files.make_folder(folder)
    handle = os.open(os.path.join(folder, name), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(handle)
        return None
    return handle


def start_daemon(folder: str, *, limited: bool) -> int | None:
    """The new process, unless one is already starting. `limited` spares hooks a daemon that keeps crashing."""
    if (starting := try_lock(folder, STARTING)) is None:
        return None
    try:
        now = int(time.time())
        starts = [int(word) for word in os.read(starting, 1000).split() if word.isdigit()]
        recent = [at for at in starts if 0 <= now - at < _WINDOW_SECONDS][-_MOST_STARTS:]
        if limited and len(recent) == _MOST_STARTS:
            return None
        os.ftruncate(starting, 0)
        os.pwrite(starting, b" ".join(b"%d" % at for at in [*recent, now]), 0)
        kept = (*_MACHINE, *BACKGROUND_VARIABLES)
        env = {name: value for name, value in os.environ.items() if name in kept or name.upper() in _PROXIES}
        return spawn_module("atlaso.daemon", [folder], env | {"OPENBLAS_NUM_THREADS": "1"}, stdin=starting)
    finally:
        os.close(starting)


def stop_daemon(folder: str) -> bool:
    """Returns once it is gone, and says whether there was one."""
    wait_for_late_hooks(folder)
    if not os.path.exists(os.path.join(folder, STARTING)):
        return False
    starting = _wait_for_lock(folder, STARTING, 3 * _GRACE_SECONDS)
    try:
        found = False
        for how, seconds in ((0, 0), (signal.SIGTERM, _GRACE_SECONDS), (signal.SIGKILL, _GRACE_SECONDS)):
            if how:
                found = signal_daemon(folder, how) or found
            if (running := _wait_for_lock(folder, RUNNING, seconds)) is not None:
                os.close(running)
                return found
        raise Unavailable(
            f"a process holds {os.path.join(folder, RUNNING)} and cannot be reached; try again in a minute"
        )
    finally:
        if starting is not None:
            os.ftruncate(starting, 0)  # those starts were no crashes
            os.close(starting)


def signal_daemon(folder: str, signal_number: int) -> bool:
    try:
        link = ipc.connect(folder, 1)
        try:
            if (pid := ipc.peer_pid(link)) > 1:  # 0 is one in another PID namespace, and would mean our own group
                os.kill(pid, signal_number)
        finally:
            link.close()
    except OSError:
        return False
    return True


def mark_late(folder: str) -> None:
    """Until this process and its forks have ended."""
    files.make_folder(folder)
    fcntl.flock(os.open(os.path.join(folder, _LATE), os.O_RDWR | os.O_CREAT, 0o600), fcntl.LOCK_SH)


def wait_for_late_hooks(folder: str) -> None:
    if os.path.exists(os.path.join(folder, _LATE)) and (handle := _wait_for_lock(folder, _LATE, 60)) is not None:
        os.close(handle)


def start_sign_in(folder: str) -> None:
    spawn_module("atlaso", ["connect", "--from-hook"], {**os.environ, "ATLASO_GLOBAL_PATH": folder})


def spawn_module(module: str, arguments: list[str], env: dict[str, str], stdin: int | None = None) -> int:
    """Runs a module of this very installation, with none of our streams: a host waits while they are open."""
    streams: list[tuple[object, ...]] = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
    if stdin is not None:
        streams[0] = (os.POSIX_SPAWN_DUP2, stdin, 0)
    streams += [(os.POSIX_SPAWN_CLOSE, fd) for fd in _inherited()]
    command = [sys.executable, "-I", "-c", _RUN_MODULE, os.path.dirname(_PACKAGE), module, *arguments]
    return os.posix_spawn(sys.executable, command, env, file_actions=streams, setsid=True)


def _inherited() -> list[int]:
    found = []
    for fd in map(int, os.listdir("/dev/fd")):
        try:
            if fd > 2 and os.get_inheritable(fd):
                found.append(fd)
        except OSError:  # the one that listed the folder
            continue
    return found


def _wait_for_lock(folder: str, name: str, seconds: float) -> int | None:
    deadline = time.monotonic() + seconds
    while (handle := try_lock(folder, name)) is None and time.monotonic() < deadline:
        time.sleep(0.02)
    return handle
