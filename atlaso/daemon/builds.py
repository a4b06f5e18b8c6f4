"""Telling this daemon's build from a caller's. An upgrade may keep the version, and a file's date may go backwards."""

import re
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Literal

from atlaso.system import ipc

Relation = Literal["same", "newer", "older", "older version"]
_Listing = tuple[tuple[str, int, int], ...]


class OwnBuild:
    def __init__(self) -> None:
        self._build, self._digest = ipc.build(), _digest_of(ipc.PACKAGE_FOLDER)

    def was_replaced(self) -> bool:
        """Says whether its files now hold other code than it has loaded."""
        return _digest_of(ipc.PACKAGE_FOLDER) != self._digest

    def relation_of(self, build: str, folder: str | None, *, is_a_hook: bool) -> Relation:
        """Of two installs with other code, the higher version and then the later install counts as newer.

        Both see it the same way, so neither keeps replacing the other's daemon.
        """
        if is_a_hook and (build, folder) == (self._build, ipc.PACKAGE_FOLDER):
            return "same"  # without a look at the disk, since a user waits
        if self.was_replaced():
            return "newer"
        (version, installed_at), (own_version, own_installed_at) = _ordered(build), _ordered(ipc.build())
        if version != own_version:
            return "newer" if version > own_version else "older version"
        if folder == ipc.PACKAGE_FOLDER or (folder and _digest_of(folder) == self._digest):
            self._build = ipc.build()  # the same files may have been installed again
            return "same"
        return "newer" if folder and installed_at > own_installed_at else "older"


def _ordered(build: str) -> tuple[tuple[int, ...], int]:
    version, _, installed_at = build.rpartition("+")
    return tuple(map(int, re.findall(r"\d+", version)[:3])), int(installed_at)


def _digest_of(folder: str) -> str:
    """Gives "" for a package that cannot be read, as in the middle of an upgrade."""
    try:
        found = ((path, path.stat()) for path in Path(folder).rglob("*.py"))
        return _digest(folder, tuple(sorted((str(path), s.st_mtime_ns, s.st_ctime_ns) for path, s in found)))
    except OSError:
        return ""


@lru_cache(maxsize=4)
def _digest(folder: str, listing: _Listing) -> str:
    digest = blake2b()
    for path, _, _ in listing:
        digest.update(path.removeprefix(folder).encode(errors="replace") + Path(path).read_bytes())
    return digest.hexdigest()
