"""Secrets that a credential file stands for: in the OS keyring under their fingerprint, or else in the file."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from hashlib import sha256
from typing import Any, TypeVar

from atlaso.errors import Unavailable
from atlaso.settings import Settings
from atlaso.system import keyrings

Fields = dict[str, Any]
T = TypeVar("T")

SERVICE = "atlaso"
BUS = "DBUS_SESSION_BUS_ADDRESS"
_OR_FILES = "connect with ATLASO_KEYRING=0 to use files"

_turn = threading.Lock()  # the libraries read the bus's address from the environment, which threads share
_stuck: dict[str, threading.Thread] = {}


def fingerprint(token: str) -> str:
    return sha256(token.encode()).hexdigest()[:24]


def fingerprint_in(fields: Fields | None) -> str | None:
    if fields and fields.get("token"):
        return fingerprint(str(fields["token"]))
    return fields.get("fingerprint") if fields else None


def in_keyring(fields: Fields) -> bool:
    return "fingerprint" in fields and "token" not in fields


class Vault:
    def __init__(self) -> None:
        self.keyring = OsKeyring("")
        self._known: dict[str, str] = {}

    def follow(self, settings: Settings) -> None:
        """A session with no bus, such as one over SSH, does not cut the daemon off from the desktop's keyring."""
        if address := settings.env.get(BUS):
            self.keyring = OsKeyring(address)

    def wants_keyring(self, mode: str) -> bool:
        """Says whether a new secret goes to the keyring. A locked one is an error, not a reason to use a file."""
        if mode == "0" or (mode == "auto" and self.keyring.state() == "absent"):
            return False
        self.keyring.require_unlocked()
        return True

    def keep(self, token: str, mode: str) -> Fields:
        """Gives the fields to write in the credential file. Each token has its own entry, so a crash loses neither."""
        name = fingerprint(token)
        if self.wants_keyring(mode):
            if self.keyring.put(name, token):
                self._known[name] = token
                return {"fingerprint": name}
            if mode == "1":
                raise Unavailable(f"the OS keyring refused the token; {_OR_FILES}")
        return {"fingerprint": name, "token": token}

    def at_hand(self, fields: Fields | None) -> str | None:
        """Gives the token, if it can be had without asking the keyring."""
        return (fields.get("token") or self._known.get(fields.get("fingerprint", ""))) if fields else None

    def read(self, fields: Fields) -> str:
        token = self.at_hand(fields) or self.keyring.get(fields["fingerprint"])
        if not token:
            raise Unavailable(
                "the OS keyring does not hold atlaso's token; unlock the right one, or run `atlaso connect`"
            )
        if in_keyring(fields):
            self._known[fields["fingerprint"]] = token
        return token

    def discard(self, fields: Fields | None) -> None:
        """An entry that cannot be deleted now is harmless: no file names it."""
        if fields and in_keyring(fields):
            self._known.pop(fields["fingerprint"], None)
            with suppress(Unavailable):
                self.keyring.delete(fields["fingerprint"])


class OsKeyring:
    """Each call has a deadline, since a locked keyring prompts and a frozen one never answers."""

    def __init__(self, bus_address: str) -> None:
        self._address = bus_address

    def state(self) -> keyrings.State:
        """Never prompts. Raises `Unavailable` if the keyring is there but does not answer."""
        return self._call(keyrings.state) if self._address or not keyrings.NEEDS_BUS else "absent"

    def require_unlocked(self) -> None:
        state = self.state()
        if state == "locked":
            raise Unavailable(f"the OS keyring is locked; unlock it, or {_OR_FILES}")
        if state == "absent":
            raise Unavailable(f"no OS keyring can be reached; use a desktop session, or {_OR_FILES}")

    def get(self, name: str) -> str | None:
        self.require_unlocked()
        return self._call(lambda: keyrings.backend().get_password(SERVICE, name))

    def put(self, name: str, secret: str) -> bool:
        """Returns False if the keyring refuses it. Some accept a secret and keep nothing, so it is read back."""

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
        frozen = Unavailable(f"the OS keyring does not answer; restart it, or {_OR_FILES}")
        result: Future[T] = Future()

        def run() -> None:
            try:
                result.set_result(work())
            except Exception as error:  # each backend has errors of its own, and not all are KeyringErrors
                cause = type(error).__name__
                result.set_exception(Unavailable(f"the OS keyring failed ({cause}); unlock or restart it"))

        with _turn:
            if self._address in _stuck and _stuck[self._address].is_alive():
                raise frozen
            if self._address:
                os.environ[BUS] = self._address
            thread = threading.Thread(target=run, name="keyring", daemon=True)
            thread.start()
            thread.join(keyrings.DEADLINE_SECONDS)
            if thread.is_alive():
                _stuck[self._address] = thread
                raise frozen
        return result.result()
