"""Locks, processes, alarms and permissions on Windows. `unix.py` has the same names, and says what each does."""

import _winapi
import ctypes
import msvcrt
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from ctypes import byref, c_ulong, c_void_p, c_wchar_p
from functools import cache

from atlaso.system import ipc

assert sys.platform == "win32"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import Popen

MACHINE_VARIABLES = (
    *("USERPROFILE", "HOME", "USERNAME", "COMPUTERNAME", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA", "TEMP", "TMP"),
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATH", "PATHEXT", "PROCESSOR_ARCHITECTURE", "TZ"),
    *("USERDOMAIN", "HOMEDRIVE", "HOMEPATH", "PROGRAMFILES", "PROGRAMFILES(X86)"),
)

NO_WINDOW = _winapi.CREATE_NO_WINDOW

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_security = ctypes.WinDLL("advapi32", use_last_error=True)
_kernel.CreateFileW.restype = ctypes.c_ssize_t
_OPEN_ALWAYS, _SHARING_VIOLATION = 4, 32
_DACL, _PROTECTED_DACL, _TOKEN_QUERY, _TOKEN_USER = 4, 0x80000000, 8, 1
_IN_USE_SECONDS = 2
_timer = c_void_p()


def lock(path: str) -> int | None:
    """An open that excludes others. Unlike a lock on a range of bytes, a child process can inherit it."""
    access = c_ulong(_winapi.GENERIC_READ | _winapi.GENERIC_WRITE)
    handle = _kernel.CreateFileW(path, access, 0, None, _OPEN_ALWAYS, 0, None)
    if handle == -1 and ctypes.get_last_error() == _SHARING_VIOLATION:
        return None
    _check(handle != -1)
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def spawn_python(arguments: list[str], env: dict[str, str], inherit: Sequence[int]) -> "Popen[bytes]":
    import subprocess

    handles = [msvcrt.get_osfhandle(descriptor) for descriptor in inherit]
    for handle in handles:
        os.set_handle_inheritable(handle, True)

    def start(flags: int) -> "Popen[bytes]":
        # A virtual environment's python.exe starts the real one and waits, holding what it inherited. So we skip it.
        return subprocess.Popen(
            [vars(sys)["_base_executable"], "-X", "utf8", *arguments, *map(str, handles)],
            env=env | {"__PYVENV_LAUNCHER__": sys.executable},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": list(handles)}),
            creationflags=flags | subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP,
        )

    try:
        return start(subprocess.CREATE_BREAKAWAY_FROM_JOB)  # a host may end its hook's job
    except PermissionError:  # the job forbids it
        return start(0)


def inherited(argument: str) -> int:
    return msvcrt.open_osfhandle(int(argument), os.O_NOINHERIT)


def feed(content: bytes, start_reader: Callable[[int], object]) -> None:
    """The pipe is made large enough to hold all of it."""
    ends = _winapi.CreatePipe(None, len(content) + 1)
    source, sink = (msvcrt.open_osfhandle(end, os.O_NOINHERIT) for end in ends)
    start_reader(source)
    os.close(source)
    with open(sink, "wb") as pipe:
        pipe.write(content)


def end_daemon(folder: str, *, force: bool) -> None:
    if force:
        os.kill(ipc.daemon_pid(folder), signal.SIGTERM)  # every signal is TerminateProcess here
    else:
        with closing(ipc.connect(folder, 1)) as link:
            link.sendall(ipc.header("stop"))
            ipc.read_reply(link)


def end_tree(pid: int, *, force: bool) -> None:
    """Ends a process and all that it started. One without a window cannot be asked, so it is always by force."""
    import subprocess

    subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True, creationflags=NO_WINDOW)


def set_alarm(seconds: float, ring: Callable[..., None]) -> None:
    """The kernel's timer calls straight into the interpreter. A Python thread could not, while the GIL is held."""
    if _timer:
        _kernel.DeleteTimerQueueTimer(None, _timer, c_void_p(-1))
        _timer.value = None
    signal.signal(signal.SIGBREAK, ring)
    if seconds:
        interrupt, number = ctypes.pythonapi.PyErr_SetInterruptEx, c_void_p(signal.SIGBREAK)
        _check(_kernel.CreateTimerQueueTimer(byref(_timer), None, interrupt, number, int(seconds * 1000), 0, 0))


def lower_priority() -> None:
    _kernel.SetPriorityClass(c_void_p(_winapi.GetCurrentProcess()), _winapi.BELOW_NORMAL_PRIORITY_CLASS)


def replace(source: str, target: str) -> None:
    _when_free(target, lambda: os.replace(source, target))


def remove(path: str) -> None:
    _when_free(path, lambda: os.remove(path))


def _when_free(path: str, change: Callable[[], None]) -> None:
    """An open file can be neither replaced nor removed. Readers and virus scanners soon let go of it."""
    if path.endswith(".exe") and os.path.exists(path):  # a running program does not, but it can be renamed
        folder, name = os.path.split(path)
        for earlier in os.listdir(folder):
            if earlier.startswith(f"{name}.") and earlier.endswith(".old"):
                with suppress(OSError):
                    os.remove(os.path.join(folder, earlier))
        with suppress(PermissionError):
            return change()
        os.rename(path, f"{path}.{os.urandom(4).hex()}.old")
    deadline = time.monotonic() + _IN_USE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return change()
        time.sleep(0.01)
    return change()


def make_private(path: str) -> None:
    """Leaves it to this user and the system, whatever its folder allows. What is made in a folder inherits that."""
    inherits = "OICI" if os.path.isdir(path) else ""
    rules, descriptor = f"D:P(A;{inherits};FA;;;{_user()})(A;{inherits};FA;;;SY)", c_void_p()
    _check(_security.ConvertStringSecurityDescriptorToSecurityDescriptorW(rules, 1, byref(descriptor), None))
    try:
        _check(_security.SetFileSecurityW(path, c_ulong(_DACL | _PROTECTED_DACL), descriptor))
    finally:
        _kernel.LocalFree(descriptor)


def copy_permissions(original: str, draft: str, executable: bool) -> None:
    descriptor = ctypes.create_string_buffer(1 << 16)
    if _security.GetFileSecurityW(original, _DACL, descriptor, len(descriptor), byref(c_ulong())):
        _security.SetFileSecurityW(draft, _DACL, descriptor)  # a drive without permissions has none to keep


@cache
def _user() -> str:
    """The security identifier of this process's user."""
    token, facts, text = c_void_p(), (c_void_p * 64)(), c_wchar_p()
    _check(_security.OpenProcessToken(c_void_p(_winapi.GetCurrentProcess()), _TOKEN_QUERY, byref(token)))
    try:
        _check(_security.GetTokenInformation(token, _TOKEN_USER, facts, ctypes.sizeof(facts), byref(c_ulong())))
    finally:
        _kernel.CloseHandle(token)
    _check(_security.ConvertSidToStringSidW(c_void_p(facts[0]), byref(text)))
    return str(text.value)


def _check(succeeded: object) -> None:
    if not succeeded:
        raise ctypes.WinError(ctypes.get_last_error())
