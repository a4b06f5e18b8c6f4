"""One module a tool. Each is a `Host`: it parses the tool's payloads, shapes its output and describes its config."""

import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Protocol, cast

from atlaso.domain.records import TOOLS
from atlaso.errors import BadInput
from atlaso.hosts.base.events import Event, PastTurn

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget

Payload = dict[str, Any]


class Host(Protocol):
    TITLE: str
    PROGRAMS: tuple[str, ...]  # on PATH, any of these shows that the tool is installed
    AFTER_SETUP: str  # what the user must do before hooks fire
    SAMPLE: tuple[str, Payload]  # a prompt's event name and payload, for `doctor`
    TURN_IDS_IN_TRANSCRIPT: bool

    def parse(self, event_name: str, payload: Payload) -> Event | None:
        """None if there is nothing to do. Values of an unexpected type read as absent."""

    def respond(self, event_name: str, context: str, notice: str) -> str:
        """The hook's output. `context` is for the model and `notice` for the person."""

    def shows_notice(self, event_name: str) -> bool: ...

    def read_transcript(self, path: str, start: int = 0) -> Iterator[PastTurn]:
        """In bounded memory. In a file of lines, turns that begin before the byte offset `start` are skipped."""

    def find_transcripts(self, env: Mapping[str, str]) -> Iterator[str]: ...

    def traces(self, site: "InstallTarget") -> list[str]:
        """Paths that the tool leaves in a home folder. They may hold a `*`."""

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        """Everything that `setup` adds."""

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        """What, in the tool's own settings, keeps installed hooks from firing: each a cause and a remedy."""


def load(tool: str) -> Host:
    if tool not in TOOLS:
        raise BadInput(f"{tool!r} is not a tool that atlaso knows; choose from {', '.join(TOOLS)}")
    name = f"{__name__}.{tool.replace('-', '_')}"
    __import__(name)
    return cast(Host, sys.modules[name])


def sender(tool: str, payload: Payload) -> str:
    """The tool that a payload comes from. Cursor also runs the hooks that were registered for Claude Code."""
    return "cursor" if "cursor_version" in payload else tool
