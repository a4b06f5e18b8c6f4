"""How other processes reach the daemon: a Unix socket in the data folder. All that is POSIX about that is here.

A request is a header, then one JSON value. The reply is one status byte, then a body, until the socket closes.
Every hook loads this module, so it imports only what costs no time: `socket` or `json` would double a hook's cost.
"""

import _socket
import os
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
_PACKAGE = os.path.dirname(os.path.abspath(__file__))
_RUN_MODULE = "import runpy, sys; sys.path.append(sys.argv.pop(1)); runpy.run_module(sys.argv.pop(1), None, '__main__')"
_LONGEST_PATH = 100  # 107 bytes on Linux, 103 on macOS
_SESSION_VARIABLES = (b"ATLASO_", b"DBUS_SESSION_BUS_ADDRESS=", b"CI=", b"HOME=")


def build() -> str:
    """The version, and when it was installed: an upgrade from a git URL may leave the version as it was."""
    return f"{__version__}+{int(os.stat(__file__).st_mtime)}"


def header(*words: str) -> bytes:
    pairs = [b"%s=%s" % pair for pair in os.environb.items()]
    variables = [pair for pair in pairs if pair.startswith(_SESSION_VARIABLES)]
    fields = b"\0".join([os.fsencode(" ".join((build(), *words))), *variables])
    return b"%08d%s" % (len(fields), fields)


def read_header(link: _socket.socket) -> tuple[str, list[str], dict[str, str]]:
    """The caller's build, the words that it gave to `header`, and its session's variables."""
    first, *variables = os.fsdecode(_exactly(link, int(_exactly(link, 8)))).split("\0")
    caller, *words = first.split(" ")
    return caller, words, dict(variable.split("=", 1) for variable in variables)


def connect(folder: str, timeout: float | None) -> _socket.socket:
    return _open(folder, timeout, "connect")


def listen(folder: str) -> _socket.socket:
    link = _open(folder, None, "bind")
    os.chmod(os.path.join(folder, SOCKET), 0o600)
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
            copy.append(os.read(source, 1 << 20))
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
    path = os.path.join(folder, SOCKET)
    if len(os.fsencode(path)) <= _LONGEST_PATH:
        act(path)
    elif os.path.isdir("/proc/self/fd"):
        handle = os.open(folder, os.O_RDONLY)
        try:
            act(f"/proc/self/fd/{handle}/{SOCKET}")
        finally:
            os.close(handle)
    else:
        from contextlib import chdir

        with chdir(folder):
            act(SOCKET)
