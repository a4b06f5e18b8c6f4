"""The device's shared token, in `auth.json`, and each tool's own, in `tools/<tool>.json`. Each file has a lock."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from atlaso.auth import replies
from atlaso.credentials.vault import Fields, Vault, fingerprint, fingerprint_in, in_keyring
from atlaso.errors import SignedOut, StorageError, TokenRejected, ToolRevoked, Unavailable
from atlaso.records import TOOLS
from atlaso.settings import Settings
from atlaso.store import revocations
from atlaso.store.account import CLIENT, VERSION, Account, account_in, auth_path, read_auth
from atlaso.system import files

_SHARED_LOCK_SECONDS = 10


@contextmanager
def locked(credential_path: str, seconds: float) -> Iterator[None]:
    """The kernel holds this lock, so it dies with its process. Its file is never unlinked."""
    path = credential_path.removesuffix(".json") + ".lock"
    # One object for each path makes it re-entrant within a thread, while threads still exclude each other.
    lock = FileLock(path, mode=0o600, is_singleton=True, fallback_to_soft=False)
    try:
        files.make_folder(os.path.dirname(path))
        lock.acquire(timeout=seconds)
    except Timeout:
        raise Unavailable(f"another program holds {path}; try again") from None
    except OSError as error:
        raise StorageError(f"cannot lock {path}: {error.strerror}; keep the data folder on a local disk") from None
    try:
        yield
    finally:
        lock.release()


def signed_out(account: Account) -> SignedOut:
    cause = "no longer accepts this device" if account.ended == "rejected" else "has not signed this device in"
    return SignedOut(f"{account.place} {cause}; run `atlaso connect`")


class Tokens:
    def __init__(self, settings: Settings, vault: Vault) -> None:
        self._settings, self._folder, self._vault = settings, settings.folder, vault

    def shared_fields(self, account: Account) -> Fields:
        """Never gives another account's, should `connect` have just changed it."""
        fields = read_auth(self._folder)
        if not fields or _identity(account_in(fields)) != _identity(account):
            raise signed_out(account)
        if not fingerprint_in(fields):
            raise signed_out(account_in(fields))
        return fields

    def save_shared(self, account: Account, token: str, name: str) -> None:
        with self._changing_shared() as old:
            secret = self._vault.keep(token, "0" if account.embedded else self._settings.keyring)
            self._replace_shared(old, _identity(account) | {"name": name} | secret)

    def save_server(self, server: str) -> None:
        """Saves it before a first sign-in ends, so that editors without the shell's variables know where to go."""
        with self._changing_shared() as old:
            if not old.get("user_id"):
                self._replace_shared(old, _identity(Account(server)))

    def end_shared(self, reason: str, rejected_token: str | None = None) -> None:
        """Keeps the device's identity for the next sign-in. A verdict on an older token changes nothing."""
        with self._changing_shared() as old:
            if old and (not rejected_token or fingerprint_in(old) == fingerprint(rejected_token)):
                self._replace_shared(old, _identity(account_in(old)) | {"name": old.get("name", ""), "ended": reason})

    def tool_fields(self, tool: str, account: Account) -> Fields | None:
        """Gives None unless the tool has a token from this very server, user and device."""
        try:
            fields = self._read_tool(tool)
        except StorageError:  # one tool's file must not stop the others; `mint` leaves it alone
            return None
        is_ours = _identity(account_in(fields)) == _identity(account)
        return fields if is_ours and fingerprint_in(fields) else None

    def mint(self, tool: str, account: Account, exchange: Callable[[str], str]) -> str:
        """Gives the tool's token. However many processes ask at once, only one has the shared token exchanged."""
        with locked(self._tool_path(tool), self._settings.lock_timeout_ms / 1000):
            if revocations.is_revoked(self._folder, tool):
                raise revocations.error(tool)
            if fields := self.tool_fields(tool, account):
                return self._vault.read(fields)
            old, shared = self._read_tool(tool), self.shared_fields(account)
            shared_token, keyring_mode = self._vault.read(shared), "0"
            if in_keyring(shared):  # a token that could not be stored would be minted for nothing
                self._vault.keyring.require_unlocked()
                keyring_mode = "1" if self._settings.keyring == "1" else "auto"
            try:
                token = exchange(shared_token)
            except ToolRevoked:
                revocations.record(self._folder, tool, account.device_id)
                raise revocations.error(tool) from None
            except TokenRejected:
                self.end_shared("rejected", shared_token)
                self.shared_fields(account)  # raises SignedOut, unless the verdict was on an older token
                raise Unavailable("the device signed in again meanwhile; try again") from None
            fields = _identity(account) | {"tool": tool} | self._vault.keep(token, keyring_mode)
            files.write_json(self._tool_path(tool), fields, VERSION)
            self._vault.discard(old)
            return token

    def drop(self, tool: str, rejected_token: str | None = None) -> None:
        """A late verdict on an older token must not take away the one that another process has just minted."""
        if not os.path.exists(self._tool_path(tool)):
            return
        with locked(self._tool_path(tool), self._settings.lock_timeout_ms / 1000):
            fields = self._read_tool(tool)
            if not rejected_token or fingerprint_in(fields) == fingerprint(rejected_token):
                files.remove(self._tool_path(tool))
                self._vault.discard(fields)

    def unusable_tools(self, account: Account) -> list[str]:
        """Gives those whose token cannot be read, or is not kept where the shared one is."""
        keyring, usable = in_keyring(read_auth(self._folder) or {}), set()
        for tool in TOOLS:
            with suppress(Unavailable):
                fields = self.tool_fields(tool, account)
                if fields and in_keyring(fields) == keyring and replies.is_token(self._vault.read(fields)):
                    usable.add(tool)
        return [tool for tool in TOOLS if tool not in usable]

    @contextmanager
    def _changing_shared(self) -> Iterator[Fields]:
        with locked(auth_path(self._folder), _SHARED_LOCK_SECONDS):
            yield read_auth(self._folder) or {}

    def _replace_shared(self, old: Fields, new: Fields) -> None:
        files.write_json(auth_path(self._folder), new, VERSION)
        if fingerprint_in(old) != fingerprint_in(new) or "token" in new:
            self._vault.discard(old)

    def _tool_path(self, tool: str) -> str:
        return os.path.join(self._folder, "tools", f"{tool}.json")

    def _read_tool(self, tool: str) -> Fields:
        try:
            return files.read_json(self._tool_path(tool), VERSION) or {}
        except files.Garbled:  # it holds nothing that minting again cannot give
            return {}


def _identity(account: Account) -> Fields:
    return {"client": CLIENT, "server": account.server, "user_id": account.user_id, "device_id": account.device_id}
