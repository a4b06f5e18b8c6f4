"""Cursor: the editor and its CLI."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import transcripts
from atlaso.hosts.base.events import Event, EventKind, ToolCall
from atlaso.hosts.base.host import Events, Host, Tools
from atlaso.hosts.base.payload import Env, Payload, at, decoded, folder, joined, number, of_type, text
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


class Cursor(Host):
    TITLE = "Cursor"
    PROGRAMS = ("cursor", "cursor-agent")
    AFTER_SETUP = "Restart Cursor."
    FOLDER = PROJECT_FOLDER = ".cursor"
    WORKSPACE_VARIABLES = ("CURSOR_PROJECT_DIR", "WORKSPACE_FOLDER_PATHS")
    SHELL_VARIABLES = ("CURSOR_AGENT",)
    RULES_FILE = ".cursor/rules/atlaso.mdc"
    PLUGIN_BUNDLE = "/plugins/local/atlaso/hooks/"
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
    SAMPLE = "beforeSubmitPrompt", {"conversation_id": "sample", "cursor_version": "0", "prompt": "Is memory working?"}
    SESSION_KEYS = ("parent_conversation_id", "conversation_id", "session_id")
    TURN_KEY = "generation_id"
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
    TRANSCRIPTS = ("*/agent-transcripts/*/*.jsonl", "*/agent-transcripts/*.jsonl")
    EDITOR_TRANSCRIPTS = ("Cursor/User/globalStorage/state.vscdb",)

    def recognises(self, payload: Payload) -> bool:
        return "cursor_version" in payload

    def own_name(self, event_name: str) -> str:
        return "beforeSubmitPrompt" if event_name == "UserPromptSubmit" else event_name[:1].lower() + event_name[1:]

    def common_fields(self, payload: Payload, env: Env) -> Event:
        """A subagent's start has the turn too."""
        return super().common_fields(payload, env)._replace(turn=text(payload, self.TURN_KEY) or None)

    def adjusted(self, event: Event, name: str, payload: Payload) -> Event | None:
        event = event._replace(may_lack_a_start=True)  # as after /new
        if event.kind == "start" and _keeps_start(text(payload, "cursor_version")):
            return event._replace(delivery="sure")
        if event.kind in ("before", "action"):  # a subagent's come under an id of its own, with no word of its parent's
            own_transcript = transcripts.stem(text(payload, "transcript_path")) == event.session
            return event._replace(may_be_subagent="parent_tool_call_id" in payload or not own_transcript)
        attached = (folder(each, "file_path") for each in of_type("file", payload.get("attachments")))
        return event._replace(reads=tuple(filter(None, attached)))

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        """A chat of the CLI is a script's until a prompt is reported."""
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

        if not path.endswith(".vscdb"):
            return history.transcript(path, start)
        newer = {transcripts.stem(file) for file in self.find_transcripts(os.environ)}
        return history.older_chats(path, newer)

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        """The editor reads no rules from the home folder, except those in a plugin."""
        root, bundle = site.root, f"{site.root}/plugins/local/atlaso"
        hooks, rest = (f"{bundle}/hooks/hooks.json", bundle) if site.plugin else (f"{root}/hooks.json", root)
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
        for event in events if isinstance(events, dict) and not site.plugin else ():
            if event not in self.EVENTS and event not in _OTHER_EVENTS:
                yield (
                    f"{file} names the event {event!r}, and Cursor ignores the whole file if it does not know an "
                    "event; check the spelling"
                )


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,4}", version)[:3]))


def _keeps_start(version: str) -> bool:
    numbers = _numbers(version)
    return numbers >= (_CLI_KEEPS_START if numbers > (2000,) else _EDITOR_KEEPS_START)


HOST = Cursor()
