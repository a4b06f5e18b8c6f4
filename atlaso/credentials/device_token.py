"""The device's shared token, in `auth.json`."""

from atlaso.credentials.locking import locked
from atlaso.credentials.vault import Fields, Vault, fingerprint, fingerprint_in
from atlaso.errors import SignedOut
from atlaso.store.account import CLIENT, VERSION, Account, account_in, auth_path, read_auth
from atlaso.system import files

_LOCK_SECONDS = 10


def identity(account: Account) -> Fields:
    return {"client": CLIENT, "server": account.server, "user_id": account.user_id, "device_id": account.device_id}


def signed_out(account: Account) -> SignedOut:
    cause = "no longer accepts this device" if account.ended == "rejected" else "has not signed this device in"
    return SignedOut(f"{account.place} {cause}; run `atlaso connect`")


class SharedCredential:
    def __init__(self, folder: str, vault: Vault) -> None:
        self._folder, self._vault = folder, vault

    def fields(self, account: Account) -> Fields:
        """Never another account's, should `connect` have just changed it."""
        fields = read_auth(self._folder)
        if not fields or identity(account_in(fields)) != identity(account):
            raise signed_out(account)
        if not fingerprint_in(fields):
            raise signed_out(account_in(fields))
        return fields

    def token(self, account: Account) -> str:
        return self._vault.read(self.fields(account))

    def save(self, account: Account, token: str, keyring_mode: str, name: str = "") -> None:
        with locked(auth_path(self._folder), _LOCK_SECONDS):
            old = read_auth(self._folder)
            secret = self._vault.keep(token, "0" if account.embedded else keyring_mode)
            self._replace(old, identity(account) | {"name": name} | secret)

    def save_server(self, server: str) -> None:
        """Before a first sign-in ends, so that editors without the shell's variables know where to go."""
        with locked(auth_path(self._folder), _LOCK_SECONDS):
            if not (old := read_auth(self._folder)) or not old.get("user_id"):
                self._replace(old, identity(Account(server)))

    def end(self, reason: str, rejected_token: str | None = None) -> bool:
        """Keeps the device's identity for the next sign-in. A verdict on an older token changes nothing."""
        with locked(auth_path(self._folder), _LOCK_SECONDS):
            old = read_auth(self._folder)
            if not old or (rejected_token and fingerprint_in(old) != fingerprint(rejected_token)):
                return False
            self._replace(old, identity(account_in(old)) | {"name": old.get("name", ""), "ended": reason})
            return True

    def _replace(self, old: Fields | None, new: Fields) -> None:
        files.write_json(auth_path(self._folder), new, VERSION)
        if fingerprint_in(old) != fingerprint_in(new) or "token" in new:
            self._vault.discard(old)
