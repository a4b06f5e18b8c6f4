"""The optional model's key, kept like a token: in the keyring or an owner-only file, and sent only where it belongs."""

import os

from atlaso.credentials.vault import Vault
from atlaso.errors import BadInput
from atlaso.settings import Settings
from atlaso.system import files

VERSION = 1


def _path(folder: str) -> str:
    return os.path.join(folder, "llm.json")


def save(settings: Settings, vault: Vault, key: str) -> None:
    """An empty key removes the saved one."""
    if key and not settings.llm_url:
        raise BadInput("a key is saved for one address; run `atlaso config set llm_url URL` first")
    old = files.read_json(_path(settings.folder), VERSION)
    new = {"url": settings.llm_url} | vault.keep(key, settings.keyring) if key else {}
    if new:
        files.write_json(_path(settings.folder), new, VERSION)
    else:
        files.remove(_path(settings.folder))
    if old and old.get("fingerprint") != new.get("fingerprint"):
        vault.discard(old)


def read(settings: Settings, vault: Vault) -> str | None:
    if settings.llm_key:
        return settings.llm_key
    fields = files.read_json(_path(settings.folder), VERSION)
    return vault.read(fields) if fields and fields.get("url") == settings.llm_url else None
