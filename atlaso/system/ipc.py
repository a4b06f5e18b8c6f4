"""How other processes reach the daemon: a socket that only the owner of the data folder can use.

A request is a header, then one JSON value. The reply is one status byte, then a body, until the socket closes.
Every hook loads this module, so it imports only what costs no time: `socket` or `json` would double a hook's cost,
and even `os` would add a tenth.
"""

import _socket
import sys
import time

from atlaso import __version__

if sys.platform == "win32":
    import nt as os

    from atlaso.system import windows_socket as native
else:
    import posix as os

    from atlaso.system import unix_socket as native

__all__ = ["native"]

DONE = b"0"
DONE_NOW_SIGN_IN = b"1"  # the daemon has no children, so the hook starts the sign-in
DECLINED = b"2"  # the caller is older than the daemon, or the daemon could not do it
GIVING_WAY = b"3"  # the daemon is leaving, and the caller should start another
ANSWERING = b"4"  # may precede the status for a hook: the answer is near, so wait on
# The outbox is locked, so the daemon has answered without storing anything, and the hook sees to that.
UNSTORED, UNSTORED_OFF_THE_RECORD = b"5", b"6"

WAITS_UNTIL = "ATLASO_WAITS_UNTIL"  # among a hook's variables: when it gives up, by the monotonic clock
PACKAGE = "PACKAGE"  # among a caller's variables: the folder of its code
PACKAGE_FOLDER = __file__[: -len("/system/ipc.py")]
HAS_BINDING_RULES = "has-binding-rules"  # an empty file in the data folder
STDIN = 0
GRACE_SECONDS = 0.22  # that a hook waits beyond its deadline for a reply that has begun
_SESSION_VARIABLES = ("ATLASO_", "DBUS_SESSION_BUS_ADDRESS=", "CI=", "HOME=", "USERPROFILE=")
_CHUNK = 1 << 16  # a larger buffer would be mapped and unmapped for each read

connect, daemon_pid, exit_now = native.connect, native.daemon_pid, os._exit  # type: ignore[attr-defined, unused-ignore]


def build() -> str:
    """Gives the version, and when it was installed. An installer may keep a file's date, but not its time of change."""
    return f"{__version__}+{os.stat(__file__).st_ctime_ns}"


def header(*words: str, waits_until: float | None = None) -> bytes:
    fields = [
        " ".join((build(), *words)),
        f"{PACKAGE}={PACKAGE_FOLDER}",
        *(pair for pair in native.variables() if pair.startswith(_SESSION_VARIABLES) or _is_the_hosts(pair)),
    ]
    if waits_until:
        fields.append(f"{WAITS_UNTIL}={waits_until}")
    content = "\0".join(fields).encode(*native.ENCODING)
    return b"%08d%s" % (len(content), content)


def _is_the_hosts(variable: str) -> bool:
    """Hosts say in these where a session started, and whether it is headless."""
    return variable.partition("=")[0].endswith(("_PROJECT_DIR", "_ENTRYPOINT"))


def read_header(link: _socket.socket) -> tuple[str, list[str], dict[str, str]]:
    """The caller's build, the words that it gave to `header`, and its session's variables."""
    first, *variables = _exactly(link, int(_exactly(link, 8))).decode(*native.ENCODING).split("\0")
    caller, *words = first.split(" ")
    return caller, words, dict(variable.split("=", 1) for variable in variables)


def read_reply(link: _socket.socket) -> bytes:
    parts = []
    try:
        while part := link.recv(_CHUNK):
            parts.append(part)
    except ConnectionResetError:  # the daemon answered without reading all that was sent
        pass
    return b"".join(parts).removeprefix(ANSWERING)


def relay(link: _socket.socket, copy: list[bytes], deadline: float) -> bytes:
    """Streams stdin to the daemon until it replies. A host may never close stdin, so this cannot wait for that."""
    source: int | None = STDIN
    while True:
        left = max(0, deadline - time.monotonic())
        ready = native.wait(link, source, left)
        if ready is link:
            link.settimeout(left + GRACE_SECONDS)
            return read_reply(link)
        if not left:
            raise TimeoutError
        if ready is not None:
            copy.append(os.read(STDIN, _CHUNK))
            try:
                link.settimeout(max(0.001, deadline - time.monotonic()))
                if copy[-1]:
                    link.sendall(copy[-1])
                    continue
                link.shutdown(_socket.SHUT_WR)
            except (ConnectionError, TimeoutError):  # its reply may still be there to read
                pass
            source = None


def read_within(source: _socket.socket | int, seconds: float) -> bytes | None:
    """The next bytes from a socket or a descriptor: none at its end, and None if nothing comes in time."""
    try:
        if isinstance(source, int):
            return None if native.wait(None, source, seconds) is None else os.read(source, _CHUNK)
        return None if native.wait(source, None, seconds) is None else source.recv(_CHUNK)
    except OSError:
        return b""


def has_binding_rules(folder: str) -> bool:
    return os.access(f"{folder}/{HAS_BINDING_RULES}", os.F_OK)


def is_probe() -> bool:
    return any(pair.startswith("ATLASO_PROBE=") for pair in native.variables())


def write_stdout(output: bytes) -> None:
    while output:
        output = output[os.write(1, output) :]


def _exactly(link: _socket.socket, size: int) -> bytes:
    content = b""
    while len(content) < size:
        if not (part := link.recv(size - len(content))):
            raise ConnectionError("the caller hung up")
        content += part
    return content
