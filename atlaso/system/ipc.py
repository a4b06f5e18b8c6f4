"""How other processes reach the daemon: a Unix socket in the data folder.

A request is a header, then one JSON value. The reply is one status byte, then a body, until the socket closes.
Every hook loads this module, so it imports only what costs no time: `socket` or `json` would double a hook's cost,
and even `os` would add a tenth.
"""

import _socket
import posix
import select
import sys
import time

from atlaso import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

DONE = b"0"
DONE_NOW_SIGN_IN = b"1"  # the daemon has no children, so the hook starts the sign-in
DECLINED = b"2"  # the caller is older than the daemon, or the daemon could not do it
GIVING_WAY = b"3"  # the daemon is leaving, and the caller should start another

SOCKET = "daemon.sock"
_ENCODING = (sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())
_LONGEST_PATH = 100  # 107 bytes on Linux, 103 on macOS
_SESSION_VARIABLES = (b"ATLASO_", b"DBUS_SESSION_BUS_ADDRESS=", b"CI=", b"HOME=")


def build() -> str:
    """The version, and when it was installed: an upgrade from a git URL may leave the version as it was."""
    return f"{__version__}+{int(posix.stat(__file__).st_mtime)}"


def header(*words: str) -> bytes:
    pairs = [b"%s=%s" % pair for pair in posix.environ.items()]
    variables = [pair for pair in pairs if pair.startswith(_SESSION_VARIABLES)]
    fields = b"\0".join([" ".join((build(), *words)).encode(*_ENCODING), *variables])
    return b"%08d%s" % (len(fields), fields)


def read_header(link: _socket.socket) -> tuple[str, list[str], dict[str, str]]:
    """The caller's build, the words that it gave to `header`, and its session's variables."""
    first, *variables = _exactly(link, int(_exactly(link, 8))).decode(*_ENCODING).split("\0")
    caller, *words = first.split(" ")
    return caller, words, dict(variable.split("=", 1) for variable in variables)


def connect(folder: str, timeout: float | None) -> _socket.socket:
    return _open(folder, timeout, "connect")


def listen(folder: str) -> _socket.socket:
    link = _open(folder, None, "bind")
    posix.chmod(f"{folder}/{SOCKET}", 0o600)
    link.listen(512)
    return link


def read_reply(link: _socket.socket) -> bytes:
    parts = []
    try:
        while part := link.recv(1 << 16):
            parts.append(part)
    except ConnectionResetError:  # the daemon answered without reading all that was sent
        pass
    return b"".join(parts)


def relay(link: _socket.socket, source: int, copy: list[bytes], deadline: float) -> bytes:
    """Streams `source` to the daemon until it replies. A host may never close stdin, so this cannot wait for that."""
    watched = [link.fileno(), source]
    while (left := deadline - time.monotonic()) > 0:
        link.settimeout(left)
        ready = select.select(watched, [], [], left)[0]
        if link.fileno() in ready:
            return read_reply(link)
        if ready:
            copy.append(posix.read(source, 1 << 20))
            try:
                if copy[-1]:
                    link.sendall(copy[-1])
                    continue
                link.shutdown(_socket.SHUT_WR)
            except ConnectionError:  # its reply may still be there to read
                pass
            watched.remove(source)
    raise TimeoutError


def peer_pid(link: _socket.socket) -> int:
    """Who is listening, as the kernel knows it. A recorded process id may belong to a stranger by now."""
    if sys.platform == "darwin":
        return link.getsockopt(0, 2)  # SOL_LOCAL, LOCAL_PEERPID
    return int.from_bytes(link.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)[:4], sys.byteorder)


def _exactly(link: _socket.socket, size: int) -> bytes:
    content = b""
    while len(content) < size:
        if not (part := link.recv(size - len(content))):
            raise ConnectionError("the caller hung up")
        content += part
    return content


def _open(folder: str, timeout: float | None, action: str) -> _socket.socket:
    link = _socket.socket(_socket.AF_UNIX)
    try:
        link.settimeout(timeout)
        _at_socket(folder, getattr(link, action))
    except BaseException:
        link.close()
        raise
    return link


def _at_socket(folder: str, act: "Callable[[str], None]") -> None:
    path = f"{folder}/{SOCKET}"
    if len(path.encode(*_ENCODING)) <= _LONGEST_PATH:
        act(path)
    elif posix.access("/proc/self/fd", posix.X_OK):
        handle = posix.open(folder, posix.O_RDONLY)
        try:
            act(f"/proc/self/fd/{handle}/{SOCKET}")
        finally:
            posix.close(handle)
    else:
        from contextlib import chdir

        with chdir(folder):
            act(SOCKET)
