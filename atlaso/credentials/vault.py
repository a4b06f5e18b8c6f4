"""Secrets that a credential file stands for: in the OS keyring under their fingerprint, or else in the file."""

from contextlib import suppress
from hashlib import sha256
from typing import Any

from atlaso.credentials.os_keyring import BUS, OsKeyring
from atlaso.errors import Unavailable
from atlaso.settings import Settings

Fields = dict[str, Any]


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
        """Whether a new secret goes to the keyring. A locked one is an error, not a reason to use a file."""
        if mode == "0" or (mode == "auto" and self.keyring.state() == "absent"):
            return False
        self.keyring.require_unlocked()
        return True

    def keep(self, token: str, mode: str) -> Fields:
        """The fields to write in the credential file. Each token has its own entry, so a crash loses neither."""
        name = fingerprint(token)
        if self.wants_keyring(mode):
            if self.keyring.put(name, token):
                self._known[name] = token
                return {"fingerprint": name}
            if mode == "1":
                raise Unavailable("the OS keyring refused the token; connect with ATLASO_KEYRING=0 to use files")
        return {"fingerprint": name, "token": token}

    def at_hand(self, fields: Fields | None) -> str | None:
        """The token, if it can be had without asking the keyring."""
        return (fields.get("token") or self._known.get(fields.get("fingerprint", ""))) if fields else None

    def read(self, fields: Fields) -> str:
        if token := self.at_hand(fields):
            return token
        if not (token := self.keyring.get(fields["fingerprint"])):
            raise Unavailable(
                "the OS keyring does not hold atlaso's token; unlock the right one, or run `atlaso connect`"
            )
        self._known[fields["fingerprint"]] = token
        return token

    def discard(self, fields: Fields | None) -> None:
        """An entry that cannot be deleted now is harmless: no file names it."""
        if fields and in_keyring(fields):
            self._known.pop(fields["fingerprint"], None)
            with suppress(Unavailable):
                self.keyring.delete(fields["fingerprint"])
