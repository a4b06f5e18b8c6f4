"""The words in which a host module describes its config. Only the installer imports this at run time."""

import json
import os
import shlex
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal

from atlaso import __version__
from atlaso.hosts.base import transcripts

# A whole file is ours for as long as it holds these words.
MARK = "Written by `atlaso setup`"

# What the installer reads in a JSON file, though JSON does not allow it.
Liberty = Literal["comments", "trailing commas", "a byte order mark", "UTF-16 text", "bytes that are not UTF-8"]


@dataclass(frozen=True)
class Hook:
    """A handler in the list `hooks.<event>`: inside a group that has the other keys of `group`, or bare."""

    file: str
    event: str
    handler: dict[str, Any]
    group: dict[str, Any] | None = None


@dataclass(frozen=True)
class McpServer:
    """Our member of the object or table `section`. Keys that the user or the host adds to it are kept."""

    file: str
    section: str
    entry: dict[str, Any]


@dataclass(frozen=True)
class Default:
    """A top-level key that the file needs, set only if it is absent."""

    file: str
    key: str
    value: object


@dataclass(frozen=True)
class OwnFile:
    file: str
    text: str
    event: str | None = None  # set if the file is the executable hook for an event


ConfigEntry = Hook | McpServer | Default | OwnFile


@dataclass(frozen=True)
class InstallTarget:
    """Where one tool is set up: for the user, or for one project."""

    tool: str
    env: Mapping[str, str]
    data_folder: str
    read: Callable[[str], dict[str, Any]]  # a config file's values; none if it is absent or broken
    liberties: Callable[[str], list[Liberty]]  # those that a JSON file takes
    project: str | None = None
    plugin: bool = False  # as a plugin bundle, where the host has those

    @property
    def home(self) -> str:
        return transcripts.home(self.env)

    @property
    def launcher(self) -> str:
        return os.path.join(self.data_folder, "bin", "hook")

    @property
    def mcp_argv(self) -> list[str]:
        return [os.path.join(self.data_folder, "bin", "atlaso"), "mcp", "--tool", self.tool]

    @property
    def mcp_command(self) -> dict[str, Any]:
        return {"command": self.mcp_argv[0], "args": self.mcp_argv[1:]}

    def command(self, event: str) -> str:
        return shlex.join([self.launcher, self.tool, event])

    def unreadable(self, file: str, title: str, allowed: tuple[Liberty, ...] = ()) -> list[str]:
        """An obstacle if the host is stricter than the installer about this file."""
        if refused := [liberty for liberty in self.liberties(file) if liberty not in allowed]:
            return [f"{title} cannot read {file}, which has {' and '.join(refused)}; save it as plain JSON in UTF-8"]
        return []

    def documents(self) -> str:
        """The user's documents folder, as the desktop names it."""
        try:
            asked = subprocess.run(["xdg-user-dir", "DOCUMENTS"], env=dict(self.env), capture_output=True, timeout=5)
        except (OSError, subprocess.TimeoutExpired):
            return f"{self.home}/Documents"
        return answer if os.path.isabs(answer := os.fsdecode(asked.stdout).strip()) else f"{self.home}/Documents"

    def hook(self, file: str, event: str, timeout: int) -> ConfigEntry:
        return Hook(file, event, {"command": self.command(event), "timeout": timeout})

    def grouped_hook(self, file: str, event: str, timeout: int, matcher: str = "", suffix: str = "") -> ConfigEntry:
        handler = {"type": "command", "command": self.command(event) + suffix, "timeout": timeout}
        return Hook(file, event, handler, {"matcher": matcher} if matcher else {})

    def hook_script(self, file: str, event: str) -> ConfigEntry:
        run = f"[ -x {shlex.quote(self.launcher)} ] || exit 0\nexec {self.command(event)}\n"
        return OwnFile(file, f"#!/bin/sh\n# {MARK}. Remove this line to keep your own changes.\n{run}", event)

    def mcp_server(self, file: str, section: str, entry: dict[str, Any]) -> ConfigEntry:
        return McpServer(file, section, entry)

    def default(self, file: str, key: str, value: object) -> ConfigEntry:
        return Default(file, key, value)

    def asset(self, file: str, name: str) -> ConfigEntry:
        """A copy of `assets/<name>`, with the placeholders filled in."""
        text = files("atlaso.hosts").joinpath("assets", name).read_text(encoding="utf-8")
        return OwnFile(file, text.replace("@VERSION@", __version__).replace('"@LAUNCHER@"', json.dumps(self.launcher)))

    def skill(self, skills_folder: str) -> ConfigEntry:
        return self.asset(f"{skills_folder}/atlaso-memory/SKILL.md", "skill.md")
