"""One module a tool. Each sets `HOST` to a `Host`, which holds all that is particular to that tool."""

import sys

from atlaso.errors import BadInput
from atlaso.hosts.base.host import Host
from atlaso.hosts.base.payload import Payload
from atlaso.records import TOOLS


def load(tool: str) -> Host:
    if tool not in TOOLS:
        raise BadInput(f"{tool!r} is not a tool that atlaso knows; choose from {', '.join(TOOLS)}")
    name = f"{__name__}.{tool.replace('-', '_')}"
    __import__(name)
    host: Host = sys.modules[name].HOST
    return host


def every() -> list[Host]:
    return [load(tool) for tool in TOOLS]


def sender(tool: str, payload: Payload) -> Host:
    """Finds the host that a payload comes from. Cursor and Copilot also run the hooks of Claude Code."""
    if tool == "claude-code" and ("timestamp" in payload or "conversation_id" in payload):
        return next((host for host in every() if host.recognises(payload)), load(tool))
    return load(tool)


def withdraw_notes(data_folder: str, *tools: str) -> None:
    """Removes the notes that were left in files for these tools, or for any, to read."""
    for tool in tools or TOOLS:
        load(tool).withdraw_notes(data_folder)
