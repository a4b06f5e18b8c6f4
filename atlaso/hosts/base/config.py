"""The words in which a host module describes its config. Only the installer imports this at run time."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, ClassVar, Literal, NamedTuple

from atlaso import __version__, hosts
from atlaso.hosts.base.host import PROJECT_COPY
from atlaso.system import launchers, paths, shell

# A whole file is ours for as long as it holds these words.
MARK = "Written by `atlaso setup`"

# What the installer reads in a JSON file, though JSON does not allow it.
Liberty = Literal["comments", "trailing commas", "a byte order mark", "UTF-16 text", "bytes that are not UTF-8"]


class Hook(NamedTuple):
    """A handler in the list `<section>.<event>`: inside a group that has the other keys of `group`, or bare."""

    file: str
    event: str
    handler: dict[str, Any]
    group: dict[str, Any] | None = None
    section: tuple[str, ...] = ("hooks",)


@dataclass(frozen=True)
class McpEntry:
    """Our member of the object or table `section`. Keys that the user or the host adds to it are kept."""

    file: str
    section: str
    entry: dict[str, Any]
    approvals: dict[str, Any] = field(default_factory=dict)  # more keys, each set only if it is absent


@dataclass(frozen=True)
class Approvals:
    """Our MCP tools in a list of those that the agent may call without asking."""

    file: str
    path: tuple[str, str]
    names: list[str]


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


ConfigEntry = Hook | McpEntry | Approvals | Default | OwnFile


@dataclass(frozen=True)
class InstallTarget:
    """Where one tool is set up: for the user, or for one project."""

    # All but `forget` and `other_project`, so none erases anything or leaves the open project. They read, or add a note
    # that is marked as the agent's, or hand in the session writer's operations, which are checked as those of a model
    # that runs unattended are. Each is approved by its name, never by a wildcard or by trusting the whole server.
    HARMLESS_TOOLS: ClassVar = (
        *("recall", "search", "timeline", "get", "recent", "reflect", "status", "remember"),
        *("unread_chats", "submit_notes"),
    )

    tool: str
    env: Mapping[str, str]
    data_folder: str
    read: Callable[[str], dict[str, Any]]  # a config file's values; none if it is absent or broken
    liberties: Callable[[str], list[Liberty]]  # those that a JSON file takes
    project: str | None = None
    plugin: bool = False  # as a plugin bundle, where the host has those

    @property
    def home(self) -> str:
        return paths.home(self.env)

    @property
    def launcher(self) -> str:
        return launchers.path(self.data_folder, "hook")

    @property
    def mcp_argv(self) -> list[str]:
        return [launchers.path(self.data_folder, "atlaso"), "mcp", "--tool", self.tool]

    def command(self, event: str) -> str:
        return shell.join([paths.without_spaces(self.launcher), *self._arguments(event)])

    def _arguments(self, event: str) -> list[str]:
        host = hosts.load(self.tool)
        if self.project and host.RUNS_BOTH_INSTALLS and host.EVENTS[event][0] == "start":
            event += PROJECT_COPY
        return [self.tool, event]

    def unreadable(self, file: str, title: str, allowed: tuple[str, ...] = ()) -> list[str]:
        """An obstacle if the host is stricter than the installer about this file."""
        if refused := [liberty for liberty in self.liberties(file) if liberty not in allowed]:
            return [f"{title} cannot read {file}, which has {' and '.join(refused)}; save it as plain JSON in UTF-8"]
        return []

    def documents(self) -> str:
        return paths.documents(self.env)

    def hook(self, file: str, event: str, timeout: int) -> ConfigEntry:
        return Hook(file, event, {"command": self.command(event), "timeout": timeout})

    def grouped_hook(self, file: str, event: str, timeout: int, matcher: str = "") -> Hook:
        handler = {"type": "command", "command": self.command(event), "timeout": timeout}
        if hosts.load(self.tool).TAKES_SHELL and shell.needs_powershell(self.command(event)):
            handler["shell"] = "powershell"
        return Hook(file, event, handler, {"matcher": matcher} if matcher else {})

    def never_failing(self, hooks: list[Hook]) -> list[Hook]:
        return [
            hook._replace(handler=hook.handler | {"command": hook.handler["command"] + shell.NEVER_FAIL})
            for hook in hooks
        ]

    def hook_script(self, file: str, event: str) -> ConfigEntry:
        comment = f"{MARK}. Remove this line to keep your own changes."
        text = launchers.script([self.launcher, *self._arguments(event)], comment)
        return OwnFile(file + launchers.SCRIPT_SUFFIX, text, event)

    def mcp_server(self, file: str, section: str, approvals: dict[str, Any] | None = None, **keys: Any) -> ConfigEntry:
        usual = {} if "command" in keys else {"command": self.mcp_argv[0], "args": self.mcp_argv[1:]}
        return McpEntry(file, section, keys | usual, approvals or {})

    def approvals(self, file: str, path: tuple[str, str], prefix: str) -> ConfigEntry:
        return Approvals(file, path, [prefix + tool for tool in self.HARMLESS_TOOLS])

    def default(self, file: str, key: str, value: object) -> ConfigEntry:
        return Default(file, key, value)

    def asset(self, file: str, name: str) -> ConfigEntry:
        """A copy of a file in the `hosts` package, with the placeholders filled in."""
        text = _asset(name).replace("// @RUN_HOOK@\n", _asset("assets/run-hook.js"))
        text = text.replace("@VERSION@", __version__).replace("@TOOL@", self.tool)
        return OwnFile(file, text.replace('"@LAUNCHER@"', json.dumps(self.launcher)))

    def skill(self, skills_folder: str) -> ConfigEntry:
        return self.asset(f"{skills_folder}/atlaso-memory/SKILL.md", "assets/skill.md")


def _asset(name: str) -> str:
    return files("atlaso.hosts").joinpath(name).read_text(encoding="utf-8")
