"""The daemon's socket on Linux and macOS: a Unix socket in the data folder. Every hook loads this module."""

import _socket
import posix
import select
import sys

assert sys.platform != "win32"

FILE = "daemon.sock"
ENCODING = (sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())
_LONGEST_PATH = 100  # 107 bytes on Linux, 103 on macOS


def variables() -> list[str]:
    return b"\0".join([b"%s=%s" % pair for pair in posix.environ.items()]).decode(*ENCODING).split("\0")


def connect(folder: str, timeout: float | None) -> _socket.socket:
    return _open(folder, timeout, "connect")


def listen(folder: str) -> tuple[_socket.socket, bytes]:
    """The socket, and the text for its file: none, since the file is the socket."""
    link = _open(folder, None, "bind")
    posix.chmod(f"{folder}/{FILE}", 0o600)
    link.listen(512)
    return link, b""


def admit(link: _socket.socket, address: bytes) -> None:
    """The file's mode has kept strangers out."""


def hang_up(link: _socket.socket) -> None:
    link.close()


def daemon_pid(folder: str) -> int:
    """Who is listening, as the kernel knows it. A recorded process id may belong to a stranger by now."""
    link = connect(folder, 1)
    try:
        if sys.platform == "darwin":
            return link.getsockopt(0, 2)  # SOL_LOCAL, LOCAL_PEERPID
        return int.from_bytes(link.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)[:4], sys.byteorder)
    finally:
        link.close()


def wait(link: _socket.socket | None, source: int | None, seconds: float) -> _socket.socket | int | None:
    """Whichever can be read first, the socket by preference."""
    ready = select.select([each for each in (link, source) if each is not None], [], [], seconds)[0]
    return ready[0] if ready else None


def _open(folder: str, timeout: float | None, action: str) -> _socket.socket:
    link, path = _socket.socket(_socket.AF_UNIX), f"{folder}/{FILE}"
    act = getattr(link, action)
    try:
        link.settimeout(timeout)
        if len(path.encode(*ENCODING)) <= _LONGEST_PATH:
            act(path)
        elif posix.access("/proc/self/fd", posix.X_OK):
            handle = posix.open(folder, posix.O_RDONLY)
            try:
                act(f"/proc/self/fd/{handle}/{FILE}")
            finally:
                posix.close(handle)
        else:
            from contextlib import chdir

            with chdir(folder):
                act(FILE)
    except BaseException:
        link.close()
        raise
    return link
