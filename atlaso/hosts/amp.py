"""Amp. Its hooks are the callbacks of a plugin, which sends payloads in Claude Code's shape.

The plugin follows `amp plugins show-docs` of September 2026. Amp loads it, but no turn has been run there.
"""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import transcripts
from atlaso.hosts.base.events import PastTurn, ToolCall
from atlaso.hosts.base.host import PluginHost, Tools
from atlaso.hosts.base.payload import Env, Payload, at, decoded, first_text, folder, items, number, spoken, text
from atlaso.hosts.base.transcripts import Entry, Returned
from atlaso.system import paths

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget


class Amp(PluginHost):
    TITLE = "Amp"
    HOME_NAMES = ("${HOME}",)
    ASKS_BEFORE_MCP_CALLS = False
    PROGRAMS = ("amp",)
    AFTER_SETUP = "Restart Amp."
    PROJECT_FOLDER = ".amp"
    SHELL_VARIABLES = ("AMP_CURRENT_THREAD_ID",)
    TOOLS: ClassVar[Tools] = {
        "command": ["Bash", "shell_command"],
        "edit": ["edit_file", "create_file", "apply_patch", "delete_file", "undo_edit"],
        "read": ["Read"],
        "todos": ["todo_write"],
    }
    SHOWS_LINES = False  # a plugin cannot tell a headless run
    TURN_KEY = "turn_id"
    TRANSCRIPTS = ("amp/threads/*.json",)  # releases since March 2026 keep threads on Amp's server alone

    def tool_call(self, name: str, payload: Payload) -> ToolCall:
        return _call(text(payload, "tool_name"), payload.get("tool_input"), payload.get("tool_response"))

    def transcripts_folder(self, env: Env) -> str:
        return paths.xdg_home("DATA", env)

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        thread = transcripts.document(path)  # its folder is named after its messages, so it is read whole
        workspace, moment = folder(thread, "env", "initial", "trees", 0, "uri"), at(thread, "created")
        trees = tuple(folder(tree, "uri") or "" for tree in items(thread, "env", "initial", "trees"))
        for message in () if at(thread, "mainThreadID") else items(thread, "messages"):
            content, moment = at(message, "content"), at(message, "meta", "sentAt") or moment
            for block in items(content):
                if at(block, "type") == "tool_use":
                    yield transcripts.called(block, "input")
                elif at(block, "type") == "tool_result":
                    yield Returned(text(block, "toolUseID"), _call("", None, at(block, "run")))
            if at(message, "role") == "assistant":
                yield spoken(content)
            elif at(message, "role") == "user" and (said := spoken(content)):
                turn = PastTurn(transcripts.stem(path), said, "", None, workspace, transcripts.seconds(moment))
                yield turn._replace(other_folders=trees)

    def folder(self, env: Env) -> str:
        return f"{paths.xdg_home('CONFIG', env)}/amp"

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        moved = None if site.project else site.env.get("AMP_SETTINGS_FILE")
        return [
            site.asset(f"{site.root}/plugins/atlaso.ts", "assets/amp-plugin.js"),
            site.mcp_server(moved or _settings_file(site), "amp.mcpServers"),
            site.skill(f"{site.project}/.agents" if site.project else site.root),
        ]


def _settings_file(site: "InstallTarget") -> str:
    """A `settings.json` hides `settings.jsonc`, so one that holds only our server is given up."""
    plain = f"{site.root}/settings.json"
    values = site.read(plain)
    servers = values.get("amp.mcpServers")
    only_ours = len(values) == 1 and isinstance(servers, dict) and list(servers) == ["atlaso"]
    return f"{plain}c" if os.path.exists(f"{plain}c") and (only_ours or not os.path.exists(plain)) else plain


def _call(name: str, given: object, run: object) -> ToolCall:
    result = decoded(at(run, "result"))
    printed = first_text(run, "error", "error.message") or text(result) or text(result, "output")
    return ToolCall(name, given, at(run, "status") != "done", printed, number(result, "exitCode"))


HOST = Amp()
