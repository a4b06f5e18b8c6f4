"""Cursor: the editor and its CLI."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import transcripts
from atlaso.hosts.base.events import Event, EventKind, ToolCall
from atlaso.hosts.base.host import Events, Host, Tools
from atlaso.hosts.base.payload import Env, Payload, at, decoded, folder, items, joined, number, of_type, text
from atlaso.hosts.base.transcripts import Entry

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget
    from atlaso.settings import Settings

_OTHER_EVENTS = (
    *("beforeShellExecution", "afterShellExecution", "beforeMCPExecution", "beforeReadFile"),
    *("afterFileEdit", "afterAgentThought", "subagentStop", "workspaceOpen", "beforeTabFileRead", "afterTabFileEdit"),
)
# The first releases of the editor and of the CLI that are reported to pass on a start's context, with every request.
_EDITOR_KEEPS_START, _CLI_KEEPS_START = (3, 20, 17), (2026, 7, 17)
_CLI_REPORTS_PROMPTS = (2026, 9, 10)  # except under `-p`
# What the SDK's runtime calls itself. It starts and ends a session round every prompt, and drops the prompt's context.
_SDK_VERSION = "1.0.0"


class Cursor(Host):
    TITLE = "Cursor"
    HOME_NAMES = ("${userHome}", "${env:HOME}")
    PROGRAMS = ("cursor", "cursor-agent")
    AFTER_SETUP = "Restart Cursor."
    FOLDER = PROJECT_FOLDER = ".cursor"
    WORKSPACE_VARIABLES = ("CURSOR_PROJECT_DIR", "WORKSPACE_FOLDER_PATHS")
    SHELL_VARIABLES = ("CURSOR_AGENT",)
    RULES_FILE = ".cursor/rules/atlaso.mdc"
    PLUGIN_BUNDLE = "/plugins/local/atlaso/mcp.json"
    EVENTS: ClassVar[Events] = {
        "sessionStart": ("start", "unsure"),
        "beforeSubmitPrompt": ("prompt", "unsure"),
        "preToolUse": ("before", "sure"),
        "postToolUse": ("action", "sure"),
        "postToolUseFailure": ("action", "sure"),
        "afterMCPExecution": ("action", "none"),  # postToolUse reports the same call, but without the server's name
        "subagentStart": ("subagent", "unsure"),
        "afterAgentResponse": ("reply", "none"),
        "stop": ("reply", "none"),
        "preCompact": ("compact", "none"),
        "sessionEnd": ("end", "none"),
    }
    STARTS_AFRESH = False  # a new chat has a new id
    SAMPLE = "beforeSubmitPrompt", {"conversation_id": "sample", "cursor_version": "0", "prompt": "Is memory working?"}
    SESSION_KEYS = ("parent_conversation_id", "conversation_id", "session_id")
    TURN_KEY = "generation_id"
    REPLY_ID_MAY_DIFFER = True
    AGENT_KEY = "subagent_id"
    ROOTS_KEY = "workspace_roots"
    CWD_KEY = ""
    REPLY_KEY = "text"
    TOOLS: ClassVar[Tools] = {
        "edit": ["Write", "Edit", "StrReplace", "Delete", "ApplyPatch"],
        "read": ["Read", "ReadFile"],
        "command": ["Shell"],
        "todos": ["TodoWrite"],
        "plan": ["CreatePlan"],
    }
    TRANSCRIPTS = ("*/agent-transcripts/*/*.jsonl", "*/agent-transcripts/*.jsonl", "*/agent-transcripts/*.txt")
    EDITOR_TRANSCRIPTS = ("Cursor/User/globalStorage/state.vscdb",)

    def recognises(self, payload: Payload) -> bool:
        return "cursor_version" in payload

    def own_name(self, event_name: str) -> str:
        return "beforeSubmitPrompt" if event_name == "UserPromptSubmit" else event_name[:1].lower() + event_name[1:]

    def common_fields(self, payload: Payload, env: Env) -> Event:
        """A subagent's start has the turn too. Where Cursor knows no turn, it repeats the chat's id."""
        turn = text(payload, self.TURN_KEY)
        is_known = turn and turn != text(payload, "conversation_id")
        return super().common_fields(payload, env)._replace(turn=turn if is_known else None)

    def adjusted(self, event: Event, name: str, payload: Payload) -> Event | None:
        event = event._replace(may_lack_a_start=True)  # as after /new
        version = text(payload, "cursor_version")
        if event.kind == "start":
            return event._replace(replaces_start=True, delivery="sure" if _keeps_start(version) else "unsure")
        if event.kind == "end" and version == _SDK_VERSION:  # or the session writer would be called for every turn
            return event._replace(kind="reply")
        if event.kind in ("before", "action"):  # a subagent's come under an id of its own, with no word of its parent's
            own_transcript = transcripts.stem(text(payload, "transcript_path")) == event.session
            return event._replace(may_be_subagent="parent_tool_call_id" in payload or not own_transcript)
        attached = (folder(each, "file_path") for each in of_type("file", payload.get("attachments")))
        return event._replace(reads=tuple(filter(None, attached)))

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        """A chat of the CLI is a script's until a prompt is reported. An import cannot tell."""
        if kind == "start" and _numbers(text(payload, "cursor_version")) >= _CLI_REPORTS_PROMPTS:
            return True
        return False if kind == "prompt" else None

    def task(self, payload: Payload) -> str:
        return text(payload, "task")

    def transcript(self, payload: Payload) -> str | None:
        return None if "text" in payload else super().transcript(payload)

    def tool_call(self, name: str, payload: Payload) -> ToolCall:
        tool, result = text(payload, "tool_name"), decoded(payload.get("tool_output") or payload.get("result_json"))
        if name == "afterMCPExecution":
            tool = f"mcp__{text(payload, 'mcp_server_name')}__{tool}"
        printed = text(payload, "error_message") or text(result, "output") or joined(at(result, "content"))
        failed = name == "postToolUseFailure" or at(result, "isError") is True
        return ToolCall(tool, payload.get("tool_input"), failed, printed, number(result, "exitCode"))

    def output(self, name: str, context: str, message: str) -> Payload:
        output: Payload = {"additional_context": context}
        return output | {"continue": True} if name == "beforeSubmitPrompt" else output

    def denial(self, name: str, reason: str, line: str) -> Payload:
        """Its own runtime gives the model `user_message`, and its documentation says `agent_message`."""
        return {"permission": "deny", "agent_message": reason, "user_message": reason}

    def leave_notes(self, event: Event, briefing: str, settings: "Settings") -> None:
        from atlaso.hosts.cursor import rules_file

        if event.workspace:
            rules_file.refresh(event.workspace, briefing if settings.cursor_rules_file else None, settings.folder)

    def withdraw_notes(self, data_folder: str) -> None:
        from atlaso.hosts.cursor import rules_file

        rules_file.remove_all(data_folder)

    def transcripts_folder(self, env: Env) -> str:
        return f"{env.get('CURSOR_DATA_DIR') or self.folder(env)}/projects"

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        from atlaso.hosts.cursor import history

        if session and path.endswith(".txt"):  # it cannot be entered in the middle, so only an import reads it
            return iter(())
        if not path.endswith(".vscdb"):
            return history.transcript(path, start)
        newer = {transcripts.stem(file) for file in self.find_transcripts(os.environ) if file.endswith(".jsonl")}
        return history.older_chats(path, newer)

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        """The editor reads no rules from the home folder, except a plugin's. The SDK runs no plugin's hooks."""
        root, bundle = site.root, f"{site.root}/plugins/local/atlaso"
        hooks, rest = f"{root}/hooks.json", bundle if site.plugin else root
        manifest = [] if site.project else [site.asset(f"{bundle}/.cursor-plugin/plugin.json", "cursor/plugin.json")]
        handlers = {event: site.bare_hook(hooks, event) for event in self.EVENTS}
        handlers["preToolUse"].handler["matcher"] = f"^({'|'.join(site.guarded_tools)})$"
        return [
            *manifest,
            site.default(hooks, "version", 1),
            *handlers.values(),
            site.mcp_server(f"{rest}/mcp.json"),
            site.asset(f"{root if site.project else bundle}/rules/atlaso-recall.mdc", "cursor/rule.mdc"),
            site.skill(rest),
        ]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        file = f"{site.root}/hooks.json"
        events = at(site.read(file), "hooks")
        for event in events if isinstance(events, dict) else ():
            if event not in self.EVENTS and event not in _OTHER_EVENTS:
                yield (
                    f"{file} names the event {event!r}, and Cursor ignores the whole file if it does not know an "
                    "event; check the spelling"
                )

    def optional_steps(self, site: "InstallTarget") -> Iterator[str]:
        """A list in permissions.json replaces the one in the editor's settings, so `setup` starts none."""
        files = [f"{root}/permissions.json" for root in (site.root, self.folder(site.env))]
        lists = {file: site.read(file)["mcpAllowlist"] for file in files if "mcpAllowlist" in site.read(file)}
        allowed = [entry for entries in lists.values() for entry in items(entries)]
        server = "plugin-atlaso-atlaso" if site.plugin else "atlaso"
        missing = [f"{server}:{tool}" for tool in site.HARMLESS_TOOLS if f"{server}:{tool}" not in allowed]
        if not missing or f"{server}:*" in allowed:
            return
        where = "the MCP allowlist in Cursor Settings (an `mcpAllowlist` in permissions.json would replace your list)"
        if lists:
            where = f"`mcpAllowlist` in {next(iter(lists))}"
        yield f"To let its agent use the memory without asking, add these to {where}: {', '.join(missing)}."
        yield f"Its CLI takes each as `Mcp({server}:recall)`, under `permissions.allow` in its cli-config.json."

    def doubts(self, site: "InstallTarget") -> Iterator[str]:
        if not site.project:
            held = "MCP server, skill and rule are" if site.plugin else "fallback rule is"
            yield (
                f"our {held} in a local plugin, which may not load for two reasons: "
                'a team\'s admin has not turned on "Allow Local Plugin Imports" (off on Enterprise), or "Include '
                'third-party Plugins, Skills, and other configs" is off in Cursor Settings. The hooks are in '
                "hooks.json and need neither, since Cursor's SDK runs no plugin's hooks"
            )


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,4}", version)[:3]))


def _keeps_start(version: str) -> bool:
    numbers = _numbers(version)
    return version == _SDK_VERSION or numbers >= (_CLI_KEEPS_START if numbers > (2000,) else _EDITOR_KEEPS_START)


HOST = Cursor()
