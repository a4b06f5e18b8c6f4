"""The daemon's socket on Windows, where Python has no Unix sockets: a loopback port. Every hook loads this module.

Any user can reach a port, or take it once the daemon is dead. So an owner-only file gives the port with two secrets,
new for each daemon. The caller says the first, and sends nothing more until the daemon has said the second.
"""

import _socket
import _winapi
import msvcrt
import nt
import select
import sys
import time

assert sys.platform == "win32"

FILE = "daemon.port"  # PORT PID SECRETS
ENCODING = ("utf-8", "surrogatepass")
_HALF = 32
_CONNECT_SECONDS = 0.2  # the kernel accepts at once, but takes two seconds to refuse
_POLL_SECONDS = 0.002


def variables() -> list[str]:
    return [f"{name.upper()}={value}" for name, value in nt.environ.items()]


def connect(folder: str, timeout: float | None) -> _socket.socket:
    port, _, secrets = _address(folder)
    link = _socket.socket()
    try:
        link.settimeout(_CONNECT_SECONDS)
        if link.connect_ex(("127.0.0.1", port)):
            raise ConnectionRefusedError
        link.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        link.settimeout(timeout)
        link.sendall(secrets[:_HALF])
        _expect(link, secrets[_HALF:])
    except BaseException:
        link.close()
        raise
    return link


def listen(folder: str) -> tuple[_socket.socket, bytes]:
    """The socket, and the text for its file."""
    link, secrets = _socket.socket(), nt.urandom(_HALF).hex()
    link.setsockopt(_socket.SOL_SOCKET, _socket.SO_EXCLUSIVEADDRUSE, 1)
    link.bind(("127.0.0.1", 0))
    link.listen(512)
    return link, f"{link.getsockname()[1]} {nt.getpid()} {secrets}".encode()


def admit(link: _socket.socket, address: bytes) -> None:
    secrets = address.split()[-1]
    link.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    _expect(link, secrets[:_HALF])
    link.sendall(secrets[_HALF:])


def hang_up(link: _socket.socket) -> None:
    """Closing with input unread would reset the connection, and the caller would lose the reply."""
    deadline = time.monotonic() + 1
    try:
        link.shutdown(_socket.SHUT_WR)
        link.settimeout(1)
        while link.recv(1 << 20) and time.monotonic() < deadline:
            pass
    except OSError:
        pass
    link.close()


def daemon_pid(folder: str) -> int:
    """True only while the daemon's lock is held and none is starting. At other times the file may be a dead one's."""
    return _address(folder)[1]


def wait(link: _socket.socket | None, source: int | None, seconds: float) -> _socket.socket | int | None:
    """Whichever can be read first, the socket by preference. `select` takes only sockets here, so a pipe is polled."""
    deadline, pause = time.monotonic() + seconds, seconds if source is None else 0
    while True:
        if link is None:
            time.sleep(pause)
        elif select.select([link], [], [], pause)[0]:
            return link
        if source is not None and _has_input(source):
            return source
        if source is None or time.monotonic() >= deadline:
            return None
        pause = _POLL_SECONDS


def _has_input(source: int) -> bool:
    try:
        return bool(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(source))[0])
    except OSError:  # a closed pipe, or a file: reading returns at once
        return True


def _address(folder: str) -> tuple[int, int, bytes]:
    with open(f"{folder}/{FILE}", "rb", buffering=0) as file:
        words = file.read(200).split()
    if len(words) != 3 or not (words[0] + words[1]).isdigit() or len(words[2]) != 2 * _HALF:
        raise ConnectionRefusedError
    return int(words[0]), int(words[1]), words[2]


def _expect(link: _socket.socket, secret: bytes) -> None:
    from _operator import _compare_digest

    said = b""
    while len(said) < len(secret) and (part := link.recv(len(secret) - len(said))):
        said += part
    if not _compare_digest(said, secret):
        raise ConnectionRefusedError
