"""Each tool's own token, in `tools/<tool>.json`, minted and dropped only under that tool's lock."""

import os
from collections.abc import Callable

from atlaso.auth import replies
from atlaso.credentials.device_token import SharedCredential, identity
from atlaso.credentials.locking import locked
from atlaso.credentials.vault import Fields, Vault, fingerprint, fingerprint_in, in_keyring
from atlaso.errors import StorageError, TokenRejected, ToolRevoked, Unavailable
from atlaso.store import revocations
from atlaso.store.account import VERSION, Account
from atlaso.system import files

Exchange = Callable[[str, str], str]  # asks the brain: the shared token and a tool's name give that tool's token


class ToolCredential:
    def __init__(self, folder: str, tool: str, vault: Vault, lock_seconds: float) -> None:
        self._folder, self._tool, self._vault, self._lock_seconds = folder, tool, vault, lock_seconds
        self._path = os.path.join(folder, "tools", f"{tool}.json")

    def fields(self, account: Account) -> Fields | None:
        """None unless the tool has a token from this very server, user and device."""
        try:
            fields = self._read() or {}
        except StorageError:  # one tool's file must not stop the others; `mint` leaves it alone
            return None
        ours = all(fields.get(name) == getattr(account, name) for name in ("server", "user_id", "device_id"))
        return fields if ours and fingerprint_in(fields) else None

    def mint(self, exchange: Exchange, account: Account, keyring_mode: str) -> str:
        """The tool's token. However many processes ask at once, the brain is asked for one."""
        shared = SharedCredential(self._folder, self._vault)
        with locked(self._path, self._lock_seconds):
            if revocations.is_revoked(self._folder, self._tool):
                raise revocations.error(self._tool)
            if fields := self.fields(account):
                return self._vault.read(fields)
            old, shared_fields = self._read(), shared.fields(account)
            shared_token = self._vault.read(shared_fields)
            if in_keyring(shared_fields):  # a token that could not be stored would be minted for nothing
                self._vault.keyring.require_unlocked()
            token = self._exchange(exchange, account, shared, shared_token)
            mode = "0" if not in_keyring(shared_fields) else "1" if keyring_mode == "1" else "auto"
            files.write_json(
                self._path, identity(account) | {"tool": self._tool} | self._vault.keep(token, mode), VERSION
            )
            self._vault.discard(old)
            return token

    def drop(self, rejected_token: str | None = None) -> None:
        """A late verdict on an older token must not take away the one that another process has just minted."""
        if not os.path.exists(self._path):
            return
        with locked(self._path, self._lock_seconds):
            fields = self._read()
            if not rejected_token or fingerprint_in(fields) == fingerprint(rejected_token):
                files.remove(self._path)
                self._vault.discard(fields)

    def is_usable(self, account: Account, *, keyring: bool) -> bool:
        """Whether its token can be read, and is kept where the shared one is."""
        try:
            fields = self.fields(account)
            return bool(fields and in_keyring(fields) == keyring and replies.is_token(self._vault.read(fields)))
        except Unavailable:
            return False

    def _exchange(self, exchange: Exchange, account: Account, shared: SharedCredential, shared_token: str) -> str:
        try:
            return exchange(shared_token, self._tool)
        except ToolRevoked:
            revocations.record(self._folder, self._tool, account.device_id)
            raise revocations.error(self._tool) from None
        except TokenRejected:
            shared.end("rejected", shared_token)
            shared.fields(account)  # raises SignedOut, unless the verdict was on an older token
            raise Unavailable("the device signed in again meanwhile; try again") from None

    def _read(self) -> Fields | None:
        try:
            return files.read_json(self._path, VERSION)
        except files.Garbled:  # it holds nothing that minting again cannot give
            return None
