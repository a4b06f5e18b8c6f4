"""Which tools are revoked on this machine. A file records it, so that it holds offline and across sign-ins."""

import os

from atlaso.errors import StorageError, ToolRevoked
from atlaso.records import TOOLS
from atlaso.system import files

VERSION = 1


def _path(folder: str, tool: str) -> str:
    return os.path.join(folder, "tools", f"{tool}.revoked")


def is_revoked(folder: str, tool: str) -> bool:
    return os.path.exists(_path(folder, tool))


def revoked_tools(folder: str) -> list[str]:
    return [tool for tool in TOOLS if is_revoked(folder, tool)]


def error(tool: str) -> ToolRevoked:
    return ToolRevoked(f"{tool} is revoked on this device; run `atlaso connect --tool {tool}` to restore it")


def record(folder: str, tool: str, known_to_device: str | None) -> None:
    """`known_to_device` is the device on which the brain has it too, if there is one yet."""
    files.write_json(_path(folder, tool), {"known_to_device": known_to_device}, VERSION)


def lift(folder: str, tool: str) -> None:
    files.remove(_path(folder, tool))


def unknown_to(folder: str, device_id: str) -> list[str]:
    """Gives the revoked tools that the brain has yet to hear of for this device."""

    def known(tool: str) -> bool:
        try:
            return (files.read_json(_path(folder, tool), VERSION) or {}).get("known_to_device") == device_id
        except StorageError:
            return False

    return [tool for tool in revoked_tools(folder) if not known(tool)]
