"""The socket: a thread for each hook or command, until the daemon is stopped, outdated or idle."""

import json
import socket
import threading
import time
from contextlib import suppress

from atlaso import errors
from atlaso.daemon import operations
from atlaso.daemon.builds import OwnBuild
from atlaso.daemon.log import log_failure
from atlaso.daemon.runtime import Runtime
from atlaso.errors import AtlasoError
from atlaso.hooks.handler import Call, Hook
from atlaso.hooks.payload import TooMuch, read_payload
from atlaso.hooks.read_only import ReadOnlyHook
from atlaso.store.database import Busy
from atlaso.system import ipc
from atlaso.system.listener import Listener

_PAYLOAD_SECONDS = 0.45
_LOOK_AROUND_SECONDS = 30
_DRAIN_SECONDS = 2
_HOOK_LOCK_SECONDS, _GLANCE_SECONDS = 0.15, 0.03  # there is then still time to answer without the lock
_STUCK_SECONDS = 10  # longer than any caller waits for a ping


class Server:
    def __init__(self, folder: str, variables: dict[str, str]) -> None:
        self._folder = folder
        self._build = OwnBuild()
        self._runtime = Runtime(folder, variables)
        self._threads: set[threading.Thread] = set()
        self._used_at = time.monotonic()
        self._listener = Listener(folder)

    def serve(self) -> None:
        self._runtime.start()
        pause: float = min(self._idle_seconds(), _LOOK_AROUND_SECONDS)
        while (called := self._listener.wait(pause)) is not None:
            if called:
                with suppress(OSError):
                    thread = threading.Thread(target=self._attend, args=[self._listener.accept()], daemon=True)
                    self._threads.add(thread)
                    thread.start()
            elif self._should_leave():
                break
            else:
                with suppress(AtlasoError):
                    self._runtime.look_for_work()
                pause = min(self._idle_seconds(), _LOOK_AROUND_SECONDS)
        self._leave()

    def _idle_seconds(self) -> int:
        return self._runtime.brains.settings().idle_seconds

    def _should_leave(self) -> bool:
        if not self._listener.is_reachable() or self._build.was_replaced():
            return True
        if self._threads or time.monotonic() - self._used_at < self._idle_seconds():
            return False
        with suppress(AtlasoError):
            return not self._runtime.is_needed()
        return True

    def _leave(self) -> None:
        # The socket stays open, so that `stop` can still find this process; hooks are told to do without it.
        threading.Thread(target=self._turn_away, daemon=True).start()
        deadline = time.monotonic() + _DRAIN_SECONDS
        for thread in list(self._threads):
            thread.join(max(0, deadline - time.monotonic()))
        self._runtime.stop()
        self._listener.withdraw()

    def _turn_away(self) -> None:
        while True:
            with suppress(OSError), self._listener.admitted(link := self._listener.accept()):
                link.sendall(ipc.GIVING_WAY)

    def _attend(self, link: socket.socket) -> None:
        kind = ""
        try:
            with suppress(ConnectionError, TimeoutError), self._listener.admitted(link):
                caller, (kind, *words), env = ipc.read_header(link)
                if kind == "stop":  # on Windows, which has no signal to ask with
                    self._listener.stop()
                    return
                refusal = self._turn_other_build_away(caller, env.pop(ipc.PACKAGE, None), kind)
                link.sendall(refusal or self._answer(kind, words, env, link))
        except Exception:  # a hook that gets no answer does the work itself
            log_failure(self._folder, f"a {kind or 'request'}")
        finally:
            self._used_at = time.monotonic()
            self._threads.discard(threading.current_thread())
        if kind == "hook":  # only now, so that the hook does not wait for it
            self._runtime.hook_has_run.set()

    def _turn_other_build_away(self, caller: str, folder: str | None, kind: str) -> bytes | None:
        relation = self._build.relation_of(caller, folder, is_a_hook=kind == "hook")
        if relation == "newer":
            self._listener.stop()
            return ipc.GIVING_WAY
        # A hook only relays, so another build's can be served. A command's operations may differ from these.
        is_served = relation == "same" or (relation == "older" and kind == "hook")
        return None if is_served else ipc.DECLINED

    def _answer(self, kind: str, words: list[str], env: dict[str, str], link: socket.socket) -> bytes:
        store = self._runtime.store
        if kind == "ping":  # it takes the store's lock, so that a stuck daemon is mute and gets replaced
            return b"" if store.lock.is_stuck(_STUCK_SECONDS) else ipc.DONE
        timeout = _PAYLOAD_SECONDS if kind == "hook" else 10
        try:
            payload = read_payload(link, bytearray(), time.monotonic() + timeout)
        except TooMuch:
            payload = None
        if payload is None:
            return ipc.DECLINED
        if kind == "call":
            return ipc.DONE + json.dumps(self._run_operation(env, payload)).encode()
        waits_until = float(env.pop(ipc.WAITS_UNTIL))
        call = Call(words[0], " ".join(words[1:]), env, payload, by_daemon=True)
        with self._runtime.sync_loop.serving_a_hook():
            return self._answer_hook(call, link, waits_until)

    def _answer_hook(self, call: Call, link: socket.socket, waits_until: float) -> bytes:
        if "ATLASO_PROBE" in call.env:
            return ipc.DONE + call.probe_answer()
        runtime, event = self._runtime, call.event()
        if not event:
            return ipc.DONE
        if not runtime.store.db.is_held(_HOOK_LOCK_SECONDS):
            hook = Hook(call, event, runtime.store)
        elif runtime.store.lock.is_stuck(_GLANCE_SECONDS):
            return b""  # the hook does the work itself, and starts a daemon, which pings this one
        else:
            hook = ReadOnlyHook(call, event, self._folder, _GLANCE_SECONDS)
        try:
            answers = runtime.hook_recall.answer(hook.store_event())
            outcome = hook.respond(answers, _ask_to_wait(link, waits_until))
        except Busy:
            return ipc.DECLINED
        if outcome.active:
            runtime.brains.follow(call.env, replace=False)
        return outcome.status + outcome.output.encode()

    def _run_operation(self, env: dict[str, str], request: dict[str, object]) -> dict[str, object]:
        try:
            return {"result": operations.run(self._runtime, env, request)}
        except AtlasoError as error:
            public = next(cls for cls in type(error).__mro__ if cls.__module__ == errors.__name__)
            return {"error": public.__name__, "message": str(error)}
        except Exception:
            log_failure(self._folder, str(request.get("operation")))
            return {
                "error": "AtlasoError",
                "message": f"the daemon hit a bug; please report {self._folder}/logs/daemon.log",
            }


def _ask_to_wait(link: socket.socket, waits_until: float) -> float:
    """Tells a hook that its answer is near. Gives the time until which notes may still be marked as given to it."""
    try:
        link.sendall(ipc.ANSWERING)
    except OSError:
        return 0
    if time.monotonic() >= waits_until:  # asked afterwards: the hook looks once more when its time is up
        return 0
    return waits_until + ipc.GRACE_SECONDS / 2
