"""Asking the daemon to do something, and starting it first if need be."""

import json
import os
import time
from contextlib import closing
from typing import TYPE_CHECKING, Any, cast

from atlaso import errors
from atlaso.errors import AtlasoError, StorageError, Unavailable
from atlaso.system import ipc, processes

if TYPE_CHECKING:
    from atlaso.daemon.operations import Operations

_START_SECONDS = 60
_MOST_STARTS = 2
_PING_SECONDS = 5
_LOOK_SECONDS = 10  # between looks at a daemon whose operation takes long


def daemon_in(
    folder: str, *, tool: str | None = None, project: str | None = None, workspace: str | None = None
) -> "Operations":
    """Gives the daemon's operations as methods. They run on `tool`'s credential, or the shared one."""
    return cast("Operations", _Proxy(folder, {"tool": tool, "project": project, "workspace": workspace}))


class _Proxy:
    def __init__(self, folder: str, caller: dict[str, str | None]) -> None:
        self._folder, self._caller = folder, caller

    def __getattr__(self, operation: str) -> Any:
        message = {"operation": operation, **self._caller}
        return lambda *positional, **named: _call(
            self._folder, {**message, "positional": positional, "arguments": named}
        )


def _call(folder: str, message: dict[str, object]) -> Any:
    ensure_running(folder)
    request = json.dumps(message).encode()
    reply = _exchange(folder, "call", request, None)
    if reply[:1] != ipc.DONE:
        raise Unavailable("the daemon stopped before it answered; try again")
    answer = json.loads(reply[1:])
    if "error" in answer:
        raise getattr(errors, answer["error"], AtlasoError)(answer["message"])
    return answer["result"]


def is_running(folder: str) -> bool:
    return _exchange(folder, "ping", b"", _PING_SECONDS) == ipc.DONE


def ensure_running(folder: str) -> None:
    deadline, starts = time.monotonic() + _START_SECONDS, 0
    while (status := _exchange(folder, "ping", b"", _PING_SECONDS)) != ipc.DONE:
        if status == ipc.DECLINED:
            raise Unavailable("a newer atlaso is running from another install; upgrade this one, or run `atlaso stop`")
        if time.monotonic() > deadline or (starts == _MOST_STARTS and not _is_starting(folder)):
            if is_running(folder):
                return
            raise Unavailable(f"the daemon did not start; see {os.path.join(folder, 'logs', 'daemon.log')}")
        try:
            if starts < _MOST_STARTS and processes.start_daemon(folder, limited=False):
                starts += 1
        except OSError as error:
            raise StorageError(
                f"cannot use {folder}: {error.strerror}; free some space or mend its permissions"
            ) from None
        while _is_starting(folder) and time.monotonic() < deadline:
            time.sleep(0.02)


def _is_starting(folder: str) -> bool:
    handle = processes.try_lock(folder, processes.STARTING)
    if handle is not None:
        os.close(handle)
    return handle is None


def _exchange(folder: str, kind: str, body: bytes, timeout: float | None) -> bytes:
    try:
        with closing(ipc.connect(folder, timeout)) as link:
            link.sendall(ipc.header(kind) + body)
            while timeout is None and not ipc.native.wait(link, None, _LOOK_SECONDS):
                if processes.is_mute(folder):  # a new daemon kills it, which ends this wait
                    processes.start_daemon(folder, limited=True)
            return ipc.read_reply(link)
    except OSError:
        return b""
