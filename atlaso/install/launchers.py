"""The two programs that hosts run. Their paths never change, so an upgrade or a move changes no host's config."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from atlaso.hosts.base.config import MARK
from atlaso.install.calls import Call
from atlaso.system import launchers, paths

_MOST_BYTES = 1 << 20


def contents(data_folder: str) -> dict[str, bytes]:
    return {
        launchers.path(data_folder, "hook"): launchers.hook(data_folder, MARK),
        launchers.path(data_folder, "atlaso"): launchers.command(data_folder, MARK),
    }


class Places(NamedTuple):
    """Tells this home's launchers from those of another home that shares a config file."""

    home: str = ""
    data_folder: str = ""
    former_folders: Sequence[str] = ()  # where the data folder has been

    def works(self, call: Call) -> bool:
        return call.expands and _folder(call) == paths.real(self.data_folder)

    def owns(self, call: Call) -> bool:
        """Says whether it calls this data folder's launcher, or that of one used before."""
        if _folder(call) in map(paths.real, (self.data_folder, *self.former_folders)):
            return True
        # A bare path into another home, as earlier releases wrote, fails here, and our command serves both homes.
        if Path(call.program).parent.parent.name == ".atlaso" and not (call.from_home or call.is_guarded):
            return True
        try:
            with open(call.program, "rb") as file:
                return launchers.header(MARK) in file.read(_MOST_BYTES)
        except OSError:
            return False


def _folder(call: Call) -> str:
    return paths.real(os.path.dirname(os.path.dirname(call.program)))


def is_named_in(content: bytes) -> bool:
    """Looks for a launcher's name in a file that cannot be parsed, in UTF-8 or UTF-16."""
    plain = content.replace(b"\0", b"").replace(b"\\\\", b"/").replace(b"\\", b"/")
    return b"/bin/hook" in plain or b"/bin/atlaso" in plain
