"""The OS keyring, behind a deadline: a locked one prompts and a frozen one never answers."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from typing import TYPE_CHECKING, Literal, TypeVar

from atlaso.errors import Unavailable

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

SERVICE = "atlaso"
DEADLINE_SECONDS = 4
BUS = "DBUS_SESSION_BUS_ADDRESS"

State = Literal["unlocked", "locked", "absent"]
T = TypeVar("T")

_turn = threading.Lock()  # the libraries read the bus's address from the environment, which threads share
_stuck: dict[str, threading.Thread] = {}


class OsKeyring:
    def __init__(self, bus_address: str) -> None:
        self._address = bus_address

    def state(self) -> State:
        """Never prompts. Raises `Unavailable` if the keyring is there but does not answer."""
        if sys.platform != "linux":
            return self._call(lambda: "unlocked" if _backend().priority >= 1 else "absent")
        return self._call(_secret_service_state) if self._address else "absent"

    def require_unlocked(self) -> None:
        if (state := self.state()) == "locked":
            raise Unavailable("the OS keyring is locked; unlock it, or connect with ATLASO_KEYRING=0 to use files")
        if state == "absent":
            raise Unavailable(
                "no OS keyring can be reached; use a desktop session, or connect with ATLASO_KEYRING=0 to use files"
            )

    def get(self, name: str) -> str | None:
        self.require_unlocked()
        return self._call(lambda: _backend().get_password(SERVICE, name))

    def put(self, name: str, secret: str) -> bool:
        """False if the keyring refuses it. Some accept a secret and keep nothing, so it is read back."""
        from keyring.errors import PasswordSetError

        def store() -> bool:
            try:
                _backend().set_password(SERVICE, name, secret)
            except PasswordSetError:
                return False
            return _backend().get_password(SERVICE, name) == secret

        self.require_unlocked()
        return self._call(store)

    def delete(self, name: str) -> None:
        self.require_unlocked()
        self._call(lambda: _backend().delete_password(SERVICE, name))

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


def _backend() -> "KeyringBackend":
    if sys.platform == "linux":
        from keyring.backends.SecretService import Keyring

        return Keyring()  # type: ignore[no-untyped-call]
    import keyring

    return keyring.get_keyring()


def _secret_service_state() -> State:
    import secretstorage

    try:
        with closing(secretstorage.dbus_init()) as bus:
            return "locked" if secretstorage.Collection(bus).is_locked() else "unlocked"
    except (secretstorage.SecretServiceNotAvailableException, secretstorage.ItemNotFoundException, OSError):
        return "absent"
