"""The OS keyring, behind a deadline: a locked one prompts and a frozen one never answers."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from atlaso.errors import Unavailable
from atlaso.system import keyrings

SERVICE = "atlaso"
DEADLINE_SECONDS = keyrings.DEADLINE_SECONDS
BUS = "DBUS_SESSION_BUS_ADDRESS"

T = TypeVar("T")

_turn = threading.Lock()  # the libraries read the bus's address from the environment, which threads share
_stuck: dict[str, threading.Thread] = {}


class OsKeyring:
    def __init__(self, bus_address: str) -> None:
        self._address = bus_address

    def state(self) -> keyrings.State:
        """Never prompts. Raises `Unavailable` if the keyring is there but does not answer."""
        return self._call(keyrings.state) if self._address or not keyrings.NEEDS_BUS else "absent"

    def require_unlocked(self) -> None:
        if (state := self.state()) == "locked":
            raise Unavailable("the OS keyring is locked; unlock it, or connect with ATLASO_KEYRING=0 to use files")
        if state == "absent":
            raise Unavailable(
                "no OS keyring can be reached; use a desktop session, or connect with ATLASO_KEYRING=0 to use files"
            )

    def get(self, name: str) -> str | None:
        self.require_unlocked()
        return self._call(lambda: keyrings.backend().get_password(SERVICE, name))

    def put(self, name: str, secret: str) -> bool:
        """False if the keyring refuses it. Some accept a secret and keep nothing, so it is read back."""

        def store() -> bool:
            try:
                keyrings.backend().set_password(SERVICE, name, secret)
            except Exception as error:
                if keyrings.is_refusal(error):
                    return False
                raise
            return keyrings.backend().get_password(SERVICE, name) == secret

        self.require_unlocked()
        return self._call(store)

    def delete(self, name: str) -> None:
        self.require_unlocked()
        self._call(lambda: keyrings.backend().delete_password(SERVICE, name))

    def _call(self, work: Callable[[], T]) -> T:
        frozen = Unavailable(
            "the OS keyring does not answer; restart it, or connect with ATLASO_KEYRING=0 to use files"
        )
        result: Future[T] = Future()

        def run() -> None:
            try:
                result.set_result(work())
            except Exception as error:  # each backend has errors of its own, and not all are KeyringErrors
                result.set_exception(
                    Unavailable(f"the OS keyring failed ({type(error).__name__}); unlock or restart it")
                )

        with _turn:
            if (earlier := _stuck.get(self._address)) and earlier.is_alive():
                raise frozen
            if self._address:
                os.environ[BUS] = self._address
            thread = threading.Thread(target=run, name="keyring", daemon=True)
            thread.start()
            thread.join(DEADLINE_SECONDS)
            if thread.is_alive():
                _stuck[self._address] = thread
                raise frozen
        return result.result()
