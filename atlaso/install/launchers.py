"""The two programs that hosts run. Their paths never change, so an upgrade or a move changes no host's config."""

import os

from atlaso.hosts.base.config import MARK
from atlaso.system import launchers, paths

_MOST_BYTES = 1 << 20


def contents(data_folder: str) -> dict[str, bytes]:
    return {
        launchers.path(data_folder, "hook"): launchers.hook(data_folder, MARK),
        launchers.path(data_folder, "atlaso"): launchers.command(data_folder, MARK),
    }


def is_ours(program: object, data_folder: str) -> bool:
    """Says whether a host's config names a launcher of ours: this data folder's, or that of one used before."""
    if not isinstance(program, str) or "\0" in program:
        return False
    program = paths.native(program)
    folder = os.path.dirname(os.path.dirname(program))
    if program not in (launchers.path(folder, "hook"), launchers.path(folder, "atlaso")):
        return False
    if os.path.basename(folder) == ".atlaso" or paths.real(folder) == paths.real(data_folder):
        return True
    try:
        with open(program, "rb") as file:
            return launchers.header(MARK) in file.read(_MOST_BYTES)
    except OSError:
        return False


def is_named_in(content: bytes) -> bool:
    """Looks for a launcher's name in a file that cannot be parsed, in UTF-8 or UTF-16."""
    plain = content.replace(b"\0", b"").replace(b"\\\\", b"/").replace(b"\\", b"/")
    return b"/bin/hook" in plain or b"/bin/atlaso" in plain
