"""Whose memory this data folder holds, as `auth.json` says. Tokens are the business of `credentials`."""

import os
from typing import Any, NamedTuple

from atlaso.errors import BadInput, StorageError
from atlaso.records import EMBEDDED, digest
from atlaso.settings import Settings
from atlaso.system import files

CLIENT = "atlaso-py"
VERSION = 1


class Account(NamedTuple):
    server: str
    user_id: str = ""
    device_id: str = ""
    ended: str = ""  # "rejected" by the brain, or "disconnected" by the user

    @property
    def embedded(self) -> bool:
        return self.server == EMBEDDED

    @property
    def signed_in(self) -> bool:
        return bool(self.user_id) and not self.ended

    @property
    def key(self) -> str:
        """Names the owner of queued items and of a local copy. The embedded brain has only one user."""
        return "embedded" if self.embedded else digest(self.server, self.user_id)[:16]

    @property
    def place(self) -> str:
        return "the embedded brain" if self.embedded else self.server


def auth_path(folder: str) -> str:
    return os.path.join(folder, "auth.json")


def read_auth(folder: str) -> dict[str, Any] | None:
    fields = files.read_json(auth_path(folder), VERSION)
    if fields is not None and fields.get("client") != CLIENT:
        raise StorageError(
            f"{auth_path(folder)} belongs to another program and was left alone; "
            "set ATLASO_GLOBAL_PATH to another folder"
        )
    return fields


def account_in(fields: dict[str, Any]) -> Account:
    return Account(*(str(fields.get(name) or "") for name in Account._fields))


def saved_account(folder: str) -> Account | None:
    fields = read_auth(folder)
    return account_in(fields) if fields else None


def why_offline(folder: str) -> str:
    """Says why a call was served by the local copy, as the start or end of a sentence."""
    account = saved_account(folder)
    if account and not account.embedded and not account.signed_in:
        return "this device is signed out (`atlaso connect` signs it in)"
    return "the brain is away"


def account_for(settings: Settings) -> Account:
    """Gives the account that a session with these settings may use. Only `connect` and `setup` change it."""
    account = saved_account(settings.folder) or Account(settings.server or EMBEDDED)
    if settings.server and settings.server != account.server:
        source = "ATLASO_SERVER" if settings.sources["server"] == "environment" else "server in config.toml"
        raise BadInput(
            f"{source} names {settings.server}, but this device uses {account.place}, so memory is off here; "
            "unset it, or run `atlaso connect` to move"
        )
    return account
