"""Starting and stopping the processes that outlive a hook or a command."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import closing

from atlaso.errors import Unavailable
from atlaso.system import files, ipc, late_hooks
from atlaso.system.files import native

RUNNING = "daemon.lock"  # held by the daemon for as long as it lives
STARTING = "daemon.starts"  # held from the decision to start one until it listens; it lists the recent starts

# What the daemon's background work follows. Each request brings them anew; these are only the first values.
BACKGROUND_VARIABLES = (
    *("ATLASO_SERVER", "ATLASO_TOKEN", "ATLASO_KEYRING", "ATLASO_LOCK_TIMEOUT_MS"),
    *("ATLASO_EMBEDDING_MODEL", "ATLASO_IDLE_SECONDS", "DBUS_SESSION_BUS_ADDRESS"),
)
# The daemon serves every session, so beyond those it inherits only what describes the machine and its network.
# It passes these on to the session writer's program, so none may choose a provider or a folder of settings.
_NETWORK = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA", "NODE_USE_ENV_PROXY", "CODEX_CA_CERTIFICATE"),
)
_MOST_STARTS, _WINDOW_SECONDS = 5, 60
_GRACE_SECONDS = 10
_ANSWER_SECONDS = 2
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_RUN_MODULE = "import runpy, sys; sys.path.append(sys.argv.pop(1)); runpy.run_module(sys.argv.pop(1), None, '__main__')"

NO_WINDOW = native.NO_WINDOW  # `creationflags` for the daemon's children, or Windows opens a console for each
inherited, lower_priority, set_alarm = native.inherited, native.lower_priority, native.set_alarm
end_tree = native.end_tree


def try_lock(folder: str, name: str) -> int | None:
    """Gives a descriptor that holds the lock until its last copy is closed, or None if another process has it."""
    files.make_folder(folder)
    return native.lock(os.path.join(folder, name))


def machine_variables() -> dict[str, str]:
    """Gives those of this process that describe the machine, its user and its network."""
    given = os.environ.items()
    return {name: value for name, value in given if name in native.MACHINE_VARIABLES or name.upper() in _NETWORK}


def start_daemon(folder: str, *, limited: bool) -> int | None:
    """Gives the new process, unless one is already starting. `limited` spares hooks a daemon that keeps crashing."""
    starting = try_lock(folder, STARTING)
    if starting is None:
        return None
    try:
        now = int(time.time())
        starts = [int(word) for word in os.read(starting, 1000).split() if word.isdigit()]
        recent = [at for at in starts if 0 <= now - at < _WINDOW_SECONDS][-_MOST_STARTS:]
        if limited and len(recent) == _MOST_STARTS:
            return None
        os.ftruncate(starting, 0)
        os.lseek(starting, 0, os.SEEK_SET)
        os.write(starting, b" ".join(b"%d" % at for at in [*recent, now]))
        env = machine_variables() | {name: os.environ[name] for name in BACKGROUND_VARIABLES if name in os.environ}
        return spawn_module("atlaso.daemon", [folder], env | {"OPENBLAS_NUM_THREADS": "1"}, inherit=[starting])
    finally:
        os.close(starting)


def stop_daemon(folder: str) -> bool:
    """Returns once it is gone, and says whether there was one."""
    wait_for_late_hooks(folder)
    if not os.path.exists(os.path.join(folder, STARTING)):
        return False
    starting = _wait_for_lock(folder, STARTING, 3 * _GRACE_SECONDS)
    try:
        found, running = False, try_lock(folder, RUNNING)
        for force in (False, True):
            if running is None:
                found = end_daemon(folder, force=force) or found
                running = _wait_for_lock(folder, RUNNING, _GRACE_SECONDS)
        if running is None:
            lock = os.path.join(folder, RUNNING)
            raise Unavailable(f"a process holds {lock} and cannot be reached; try again in a minute")
        os.close(running)
        return found
    finally:
        if starting is not None:
            os.ftruncate(starting, 0)  # those starts were no crashes
            os.close(starting)


def is_mute(folder: str) -> bool:
    """Says whether a daemon is there and does not answer, as when it is stopped or stuck."""
    try:
        with closing(ipc.connect(folder, _ANSWER_SECONDS)) as link:
            link.sendall(ipc.header("ping"))
            ipc.read_reply(link)
    except OSError as error:
        return isinstance(error, TimeoutError)
    return False


def end_daemon(folder: str, *, force: bool) -> bool:
    """Asks it to leave, or kills it. False if it cannot be found."""
    try:
        native.end_daemon(folder, force=force)
    except OSError:
        return False
    return True


def finish_late(folder: str, module: str, arguments: list[str], content: bytes) -> None:
    """Starts a module that reads `content` from a pipe, so that it never touches the disk.

    Its last three arguments are the name of its ticket in `late_hooks`, the ticket's descriptor, and the pipe.
    """
    name, ticket = late_hooks.take_ticket(folder)
    native.feed(content, lambda pipe: spawn_module(module, [*arguments, name], dict(os.environ), [ticket, pipe]))
    os.close(ticket)


def wait_for_late_hooks(folder: str) -> None:
    late_hooks.wait_for(folder, 60)


def start_sign_in(folder: str) -> None:
    spawn_module("atlaso", ["connect", "--from-hook"], {**os.environ, "ATLASO_GLOBAL_PATH": folder})


def open_browser(address: str) -> None:
    """Does nothing where the only browser would be a text one, which takes over the terminal."""
    if sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        spawn_module("webbrowser", ["-t", address], dict(os.environ))  # some openers last as long as the browser


def spawn_module(module: str, arguments: list[str], env: dict[str, str], inherit: Sequence[int] = ()) -> int:
    """Runs a module of this very installation, with none of our streams: a host waits while they are open.

    It gets an argument more for each descriptor in `inherit`, to give to `inherited`.
    """
    import threading

    child = native.spawn_python(["-I", "-c", _RUN_MODULE, os.path.dirname(_PACKAGE), module, *arguments], env, inherit)
    threading.Thread(target=child.wait, daemon=True).start()  # or it would stay a zombie for as long as we live
    return child.pid


def use_one_heap() -> None:
    """glibc keeps a heap for each thread, and the large blocks that loading a model frees. Other systems do neither."""
    _call_glibc("mallopt", -8, 1)  # M_ARENA_MAX
    _call_glibc("mallopt", -3, 500_000)  # M_MMAP_THRESHOLD
    _call_glibc("mallopt", -1, 4_000_000)  # M_TRIM_THRESHOLD, or each embedding would fault its pages in again


def return_freed_memory() -> None:
    """glibc gives back by itself only what is free at the end of its heap."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *numbers: int) -> None:
    import ctypes

    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*numbers)


def _wait_for_lock(folder: str, name: str, seconds: float) -> int | None:
    deadline = time.monotonic() + seconds
    while (handle := try_lock(folder, name)) is None and time.monotonic() < deadline:
        time.sleep(0.02)
    return handle
