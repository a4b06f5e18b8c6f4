"""Hosts that have no hooks but a plugin of ours, which sends its payloads in Claude Code's shape."""

from typing import ClassVar

from atlaso.hosts.base import output
from atlaso.hosts.base.events import EventKind
from atlaso.hosts.base.host import Events, Host


class PluginHost(Host):
    EVENTS: ClassVar[Events] = {
        "SessionStart": ("start", "sure"),
        "UserPromptSubmit": ("prompt", "sure"),
        "PostToolUse": ("action", "sure"),
        "Stop": ("reply", "none"),
        "SessionEnd": ("end", "none"),
    }
    LINE_EVENTS: ClassVar[tuple[EventKind, ...]] = ("start", "prompt", "action", "reply")

    def shaped(self, event_name: str, context: str, notice: str, line: str) -> dict[str, object]:
        return output.for_plugin(context, notice, line)
