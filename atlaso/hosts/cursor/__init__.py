"""Cursor: the editor and its CLI."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import output, transcripts
from atlaso.hosts.base.events import Event, EventKind, ToolCall
from atlaso.hosts.base.host import HOOK_SECONDS, Env, Events, Host, Tools
from atlaso.hosts.base.payload import Payload, at, decoded, first_text, folder, items, joined, number, spoken, text
from atlaso.hosts.base.transcripts import Entry
from atlaso.system import paths

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget
    from atlaso.settings import Settings

_OTHER_EVENTS = (
    *("preToolUse", "beforeShellExecution", "afterShellExecution", "beforeMCPExecution", "beforeReadFile"),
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
    RULES_FILE = ".cursor/rules/atlaso.mdc"
    PLUGIN_BUNDLE = "/plugins/local/atlaso/hooks/"
    EVENTS: ClassVar[Events] = {
        "sessionStart": ("start", "unsure"),
        "beforeSubmitPrompt": ("prompt", "unsure"),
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
    TOOLS: ClassVar[Tools] = {
        **dict.fromkeys(("Write", "Edit", "StrReplace", "Delete", "ApplyPatch"), "edit"),
        **dict.fromkeys(("Read", "ReadFile"), "read"),
        "Shell": "command",
        "TodoWrite": "todos",
        "CreatePlan": "plan",
    }
    TURN_KEY = "generation_id"

    def recognises(self, payload: Payload) -> bool:
        return "cursor_version" in payload

    def parse(self, event_name: str, payload: Payload, env: Env | None = None) -> Event | None:
        if not (event := super().parse(_own_name(event_name), payload, env)):
            return None
        event = event._replace(may_lack_a_start=True)  # as after /new
        if event.kind == "start" and _keeps_start(text(payload, "cursor_version")):
            return event._replace(delivery="sure")
        if event.kind == "action":  # a subagent's come under an id of its own, with no word of its parent's
            own_transcript = transcripts.stem(text(payload, "transcript_path")) == event.session
            return event._replace(may_be_subagent="parent_tool_call_id" in payload or not own_transcript)
        attached = (folder(each, "file_path") for each in items(payload, "attachments") if at(each, "type") == "file")
        return event._replace(reads=tuple(filter(None, attached)))

    def situation(self, payload: Payload, env: Env) -> Event:
        session = first_text(payload, "parent_conversation_id", "conversation_id", "session_id")
        roots = tuple(filter(None, map(folder, items(payload, "workspace_roots"))))
        workspace = roots[0] if roots else folder(env.get("CURSOR_PROJECT_DIR"))
        turn, agent = text(payload, self.TURN_KEY) or None, text(payload, "subagent_id") or None
        return Event("start", self.name, session, workspace, turn, roots=roots * (len(roots) > 1), agent=agent)

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        """A chat of the CLI is a script's until a prompt is reported."""
        if kind == "start" and _numbers(text(payload, "cursor_version")) >= _CLI_REPORTS_PROMPTS:
            return True
        return False if kind == "prompt" else None

    def reply(self, payload: Payload) -> str:
        return spoken(payload.get("text"))

    def task(self, payload: Payload) -> str:
        return text(payload, "task")

    def transcript(self, payload: Payload) -> str | None:
        return None if "text" in payload else super().transcript(payload)

    def tool_call(self, event_name: str, payload: Payload) -> ToolCall:
        name, result = text(payload, "tool_name"), decoded(payload.get("tool_output") or payload.get("result_json"))
        if event_name == "afterMCPExecution":
            name = f"mcp__{text(payload, 'mcp_server_name')}__{name}"
        printed = text(payload, "error_message") or text(result, "output") or joined(at(result, "content"))
        failed = event_name == "postToolUseFailure" or at(result, "isError") is True
        return ToolCall(name, payload.get("tool_input"), failed, printed, number(result, "exitCode"))

    def respond(self, event_name: str, context: str, notice: str, line: str = "") -> str:
        return super().respond(_own_name(event_name), context, notice, line)

    def shaped(self, event_name: str, context: str, notice: str, line: str) -> dict[str, object]:
        shaped: dict[str, object] = {"additional_context": output.with_notice(context, notice)}
        return shaped | {"continue": True} if event_name == "beforeSubmitPrompt" else shaped

    def shows_notice(self, event_name: str) -> bool:
        return super().shows_notice(_own_name(event_name))

    def leave_notes(self, event: Event, briefing: str, settings: "Settings") -> None:
        from atlaso.hosts.cursor import rules_file

        if event.workspace:
            rules_file.refresh(event.workspace, briefing if settings.cursor_rules_file else None, settings.folder)

    def withdraw_notes(self, data_folder: str) -> None:
        from atlaso.hosts.cursor import rules_file

        rules_file.remove_all(data_folder)

    def find_transcripts(self, env: Env) -> Iterator[str]:
        projects = f"{env.get('CURSOR_DATA_DIR') or self.folder(env)}/projects"
        yield from transcripts.find(projects, "*/agent-transcripts/*/*.jsonl", "*/agent-transcripts/*.jsonl")
        yield from transcripts.find(paths.app_config(env), "Cursor/User/globalStorage/state.vscdb")

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        from atlaso.hosts.cursor import history

        if not path.endswith(".vscdb"):
            return history.transcript(path, start)
        newer = {transcripts.stem(file) for file in self.find_transcripts(os.environ)}
        return history.older_chats(path, newer)

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        """The editor reads no rules from the home folder, except those in a plugin."""
        root, bundle = self.root(site), f"{self.root(site)}/plugins/local/atlaso"
        hooks, rest = (f"{bundle}/hooks/hooks.json", bundle) if site.plugin else (f"{root}/hooks.json", root)
        manifest = [] if site.project else [site.asset(f"{bundle}/.cursor-plugin/plugin.json", "cursor/plugin.json")]
        return [
            *manifest,
            site.default(hooks, "version", 1),
            *(site.hook(hooks, event, HOOK_SECONDS) for event in self.EVENTS),
            site.mcp_server(f"{rest}/mcp.json", "mcpServers"),
            site.asset(f"{root if site.project else bundle}/rules/atlaso-recall.mdc", "cursor/rule.mdc"),
            site.skill(f"{rest}/skills"),
        ]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        file = f"{self.root(site)}/hooks.json"
        events = at(site.read(file), "hooks")
        for event in events if isinstance(events, dict) and not site.plugin else ():
            if event not in self.EVENTS and event not in _OTHER_EVENTS:
                yield (
                    f"{file} names the event {event!r}, and Cursor ignores the whole file if it does not know an "
                    "event; check the spelling"
                )


def _own_name(event_name: str) -> str:
    """Cursor also runs Claude Code's hooks, which know the event by that tool's name."""
    return "beforeSubmitPrompt" if event_name == "UserPromptSubmit" else event_name[:1].lower() + event_name[1:]


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,4}", version)[:3]))


def _keeps_start(version: str) -> bool:
    numbers = _numbers(version)
    return numbers >= (_CLI_KEEPS_START if numbers > (2000,) else _EDITOR_KEEPS_START)


HOST = Cursor()
