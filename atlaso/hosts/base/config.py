"""The words in which a host module describes its config. Only the installer imports this at run time."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, ClassVar, Literal, NamedTuple

from atlaso import __version__, hosts
from atlaso.hosts.base.host import HOOK_SECONDS, PROJECT_COPY, Host
from atlaso.hosts.base.payload import Env, at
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
    is_trusted: bool = False  # by its text, so a command that works is not reworded


class McpEntry(NamedTuple):
    """Our member of the object or table `section`. Keys that the user or the host adds to it are kept."""

    file: str
    section: str
    entry: dict[str, Any]
    approvals: dict[str, Any]  # more keys, each set only if it is absent
    home_names: tuple[str, ...]  # what the host expands to the home folder in a command


class Approvals(NamedTuple):
    """Our MCP tools in a list of those that the agent may call without asking."""

    file: str
    path: tuple[str, str]
    names: list[str]


class Default(NamedTuple):
    """A top-level key that the file needs, set only if it is absent."""

    file: str
    key: str
    value: object


class OwnFile(NamedTuple):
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
    env: Env
    data_folder: str
    read: Callable[[str], dict[str, Any]]  # a config file's values; none if it is absent or broken
    liberties: Callable[[str], list[Liberty]]  # those that a JSON file takes
    project: str | None = None
    plugin: bool = False  # as a plugin bundle, where the host has those

    @property
    def host(self) -> Host:
        return hosts.load(self.tool)

    @property
    def home(self) -> str:
        return paths.home(self.env)

    @property
    def root(self) -> str:
        """The folder of the tool's settings, in the project if there is one."""
        return f"{self.project}/{self.host.PROJECT_FOLDER}" if self.project else self.host.folder(self.env)

    @property
    def launcher(self) -> str:
        return paths.from_home(launchers.path(self.data_folder, "hook"), self.env)

    @property
    def mcp_argv(self) -> list[str]:
        program = paths.from_home(launchers.path(self.data_folder, "atlaso"), self.env)
        return shell.for_no_shell([program, "mcp", "--tool", self.tool])

    @property
    def guarded_tools(self) -> list[str]:
        """The tools whose calls a binding rule may stop."""
        return [*self.host.TOOLS["command"], *self.host.TOOLS["edit"]]

    def command(self, event: str) -> str:
        return shell.if_present(self.hook_argv(event))

    def hook_argv(self, event: str) -> list[str]:
        return [paths.without_spaces(self.launcher), *self._arguments(event)]

    def _arguments(self, event: str) -> list[str]:
        if self.project and self.host.RUNS_BOTH_INSTALLS and self.host.EVENTS[event][0] == "start":
            event += PROJECT_COPY
        return [self.tool, event]

    def handler(self, event: str, timeout: int = HOOK_SECONDS) -> dict[str, Any]:
        handler = {"type": "command", "command": self.command(event), "timeout": timeout}
        if self.host.TAKES_SHELL and shell.needs_powershell(self.command(event)):
            handler["shell"] = "powershell"
        return handler

    def hooks(self, file: str, timeout: int = HOOK_SECONDS) -> list[Hook]:
        """Gives one for each event. Those of tool calls fire only for the tools that the host's `work` knows."""
        prefix, separator = self.host.MCP_NAMING
        tools = "|".join(name for names in self.host.TOOLS.values() for name in names)
        guarded = "|".join(self.guarded_tools)
        matchers = {"action": f"^({tools}|{prefix or f'.*{separator}'}.*)$", "before": f"^({guarded})$"}
        return [
            Hook(file, event, self.handler(event, timeout), {"matcher": matchers[kind]} if kind in matchers else {})
            for event, (kind, _) in self.host.EVENTS.items()
        ]

    def bare_hook(self, file: str, event: str) -> Hook:
        return Hook(file, event, {"command": self.command(event), "timeout": HOOK_SECONDS})

    def hook_script(self, file: str, event: str) -> OwnFile:
        comment = f"{MARK}. Remove this line to keep your own changes."
        text = launchers.script([self.launcher, *self._arguments(event)], comment)
        return OwnFile(file + launchers.SCRIPT_SUFFIX, text, event)

    def mcp_server(
        self, file: str, section: str = "mcpServers", approvals: dict[str, Any] | None = None, **keys: Any
    ) -> McpEntry:
        usual = {} if "command" in keys else {"command": self.mcp_argv[0], "args": self.mcp_argv[1:]}
        return McpEntry(file, section, keys | usual, approvals or {}, self.host.HOME_NAMES)

    def approvals(self, file: str, path: tuple[str, str] = ("permissions", "allow")) -> Approvals:
        prefix, separator = self.host.MCP_NAMING
        return Approvals(file, path, [f"{prefix}atlaso{separator}{tool}" for tool in self.HARMLESS_TOOLS])

    def default(self, file: str, key: str, value: object) -> Default:
        return Default(file, key, value)

    def asset(self, file: str, name: str) -> OwnFile:
        """Copies a file of the `hosts` package, with the placeholders filled in."""
        text = _asset(name).replace("// @RUN_HOOK@\n", _asset("assets/run-hook.js"))
        text = text.replace("@VERSION@", __version__).replace("@TOOL@", self.tool)
        text = text.replace('"@GUARDED@"', json.dumps(self.guarded_tools))
        return OwnFile(file, text.replace('"@LAUNCHER@"', json.dumps(self.launcher)))

    def skill(self, root: str = "") -> OwnFile:
        return self.asset(f"{root or self.root}/skills/atlaso-memory/SKILL.md", "assets/skill.md")

    def unreadable(self, name: str, *allowed: Liberty) -> Iterator[str]:
        """Gives an obstacle if the host is stricter than the installer about this settings file."""
        file = f"{self.root}/{name}"
        refused = " and ".join(liberty for liberty in self.liberties(file) if liberty not in allowed)
        if refused:
            yield f"{self.host.TITLE} cannot read {file}, which has {refused}; save it as plain JSON in UTF-8"

    def switched_off(self, key: str, off: bool, *names: str) -> Iterator[str]:
        """Gives an obstacle for each of these settings files in which the dotted `key` turns all hooks off."""
        for root in dict.fromkeys((self.host.folder(self.env), self.root)):
            for file in (f"{root}/{name}" for name in names):
                if at(self.read(file), *key.split(".")) is off:
                    yield f"{file} sets {key} to {str(off).lower()}, so no hook runs; remove that setting"


def _asset(name: str) -> str:
    return files("atlaso.hosts").joinpath(name).read_text(encoding="utf-8")
