"""GitHub Copilot: its CLI, and the agent in VS Code. Both read one folder of hooks, and Claude Code's hooks too."""

import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import actions, headless, output, transcripts
from atlaso.hosts.base.actions import ToolWork
from atlaso.hosts.base.events import Event, PastTurn, ToolCall
from atlaso.hosts.base.headless import Headless, ProgramAnswer, ProgramRequest, ProgramRun
from atlaso.hosts.base.host import Env, Events, Host, Tools
from atlaso.hosts.base.payload import Payload, at, first_text, folder, spoken, text
from atlaso.hosts.base.transcripts import Called, Entry, Returned
from atlaso.system import paths

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget

_EDITORS = ("Code", "Code - Insiders")
_EDITS = ("Edit", "Write", "edit", "create", "apply_patch", "create_file", "insert_edit_into_file")


class CopilotCall(Headless):
    PROGRAM, VENDOR = "copilot", "GitHub, or the provider set there"
    CHEAP_MODELS = ("gpt-6-luna", "gpt-5-mini")
    READS_INSTRUCTIONS = False
    _LOGIN = ("lastLoggedInUser", "loggedInUsers", "authTokens", "copilotTokens")

    def command(self, request: ProgramRequest) -> ProgramRun:
        """It saves every chat, so it gets a home of its own, with only the login and the providers of the user's."""
        own = HOST.folder(request.env)
        state = headless.read_settings(f"{own}/config.json")
        files: dict[str, str | bytes] = {
            "home/config.json": json.dumps({key: state[key] for key in self._LOGIN if key in state}),
            "home/settings.json": json.dumps({"disableAllHooks": True, "memory": False}),
        }
        if providers := headless.file_content(f"{own}/providers.json"):
            files["home/providers.json"] = providers
        arguments = ["--available-tools", "none", "--disable-builtin-mcps", "--no-custom-instructions"]
        arguments += ["--no-ask-user", "--no-remote-export", "--no-auto-update", *request.model_option()]
        arguments += ["--output-format", "json", "--usage-output-file", "usage.json"]
        if request.model in self.CHEAP_MODELS:  # it refuses an effort that a model does not have
            arguments += ["--reasoning-effort", "low"]
        return ProgramRun(arguments, {"COPILOT_HOME": os.path.join(request.folder, "home")}, files)

    def answer(self, printed: str, folder: str) -> ProgramAnswer:
        rows, models = headless.events(printed), headless.read_settings(f"{folder}/usage.json").get("modelMetrics")
        tokens = headless.total_by_model(models, "usage", "inputTokens", "outputTokens")
        said = text(headless.last(rows, "assistant.message"), "data", "content")
        return ProgramAnswer(said, tokens, text(headless.last(rows, "session.error"), "data", "message"))


class Copilot(Host):
    TITLE = "GitHub Copilot"
    ALIASES = ("copilot-cli", "vscode", "vs-code")
    PROGRAMS = ("copilot",)
    HEADLESS = CopilotCall()
    AFTER_SETUP = "Start a new session. In VS Code, the setting chat.useHooks must be on."
    FOLDER, PROJECT_FOLDER = ".copilot", ".github"
    FOLDER_VARIABLE = "COPILOT_HOME"
    WORKSPACE_VARIABLES = ("COPILOT_PROJECT_DIR",)
    TEMPLATE_FOLDERS = ("prompts",)
    RUNS_BOTH_INSTALLS = True
    EVENTS: ClassVar[Events] = {
        "SessionStart": ("start", "sure"),
        "UserPromptSubmit": ("prompt", "sure"),
        "PostToolUse": ("action", "sure"),
        "PostToolUseFailure": ("action", "sure"),
        "SubagentStart": ("subagent", "sure"),
        "PreCompact": ("compact", "none"),
        "Stop": ("reply", "none"),
        "SessionEnd": ("end", "none"),
    }
    # The CLI's hooks use Claude Code's names, and its transcripts its own. The longer names are the editor's.
    TOOLS: ClassVar[Tools] = {
        **dict.fromkeys(("Bash", "bash", "powershell", "run_in_terminal"), "command"),
        **dict.fromkeys((*_EDITS, "replace_string_in_file", "multi_replace_string_in_file"), "edit"),
        **dict.fromkeys(("Read", "view", "read_file"), "read"),
        **dict.fromkeys(("TodoWrite", "update_todo", "manage_todo_list"), "todos"),
    }
    MCP_NAMING = "mcp_", "_"
    TRANSCRIPTS = ("session-state/*/events.jsonl",)

    def recognises(self, payload: Payload) -> bool:
        if transcript := first_text(payload, "transcript_path", "transcriptPath"):
            return "timestamp" in payload and (transcript.endswith("events.jsonl") or _in_editor(payload))
        return "timestamp" in payload and "session_id" in payload and "conversation_id" not in payload

    def parse(self, event_name: str, payload: Payload, env: Env | None = None) -> Event | None:
        if event_name == "SubagentStart" and not _in_editor(payload):  # the CLI then sends the task as a prompt
            return None
        event = super().parse(event_name, payload, env)
        # The editor documents no context for a prompt.
        return event._replace(delivery="unsure") if event and event.kind == "prompt" and _in_editor(payload) else event

    def situation(self, payload: Payload, env: Env) -> Event:
        session = first_text(payload, "parent_agent_id", "session_id", "sessionId")
        return super().situation(payload, env)._replace(session=session)

    def tool_call(self, event_name: str, payload: Payload) -> ToolCall:
        call = super().tool_call(event_name, payload)
        return call._replace(output=call.output or text(payload, "tool_result", "text_result_for_llm"))

    def work(self, call: ToolCall) -> ToolWork:
        server, _, tool = call.name.rpartition("-")  # the CLI's naming
        return actions.mcp(server, tool, call) if server and not call.name.startswith("mcp_") else super().work(call)

    def finished(self, call: ToolCall) -> ToolCall:
        return actions.with_exit_code(call, r"(?:<[^<>\n]*with exit code|Command exited with code) (\d{1,9})>?\s*\Z")

    def shaped(self, event_name: str, context: str, notice: str, line: str) -> dict[str, object]:
        """The CLI reads the first member, and the editor the other."""
        context = output.with_notice(context, notice)
        return {"additionalContext": context, **output.nested(event_name, context, "")}

    def find_transcripts(self, env: Env) -> Iterator[str]:
        yield from super().find_transcripts(env)
        for settings in _editor_folders(env):
            yield from transcripts.find(settings, "workspaceStorage/*/GitHub.copilot-chat/transcripts/*.jsonl")

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        meta = transcripts.first_row(path).get("data")
        session, branch = text(meta, "sessionId") or transcripts.stem(path), text(meta, "context", "branch") or None
        editors = transcripts.document(os.path.join(os.path.dirname(path), "../../workspace.json"))
        workspace = folder(meta, "context", "cwd") or folder(editors, "folder")
        scripted, asked = None, None  # a prompt waits for the next row, as the model's instructions come after it
        for row in transcripts.rows(path, start, lambda line: b'.message"' in line or b'"tool.execution_' in line):
            body, moment = row.get("data"), transcripts.seconds(row.get("timestamp"))
            if row.get("type") == "system.message" and not row.get("agentId"):
                scripted = _is_headless(row, path)
            if asked:
                yield asked._replace(scripted=scripted)
                asked = None
            match "" if row.get("agentId") or at(body, "parentToolCallId") else row.get("type"):
                case "user.message" if not text(body, "source").startswith("skill"):
                    prompt = spoken(at(body, "content")) if text(body, "source") in ("", "user") else ""
                    asked = PastTurn(session, prompt, "", None, workspace, moment, branch)
                case "assistant.message":
                    yield spoken(at(body, "content"))
                case "tool.execution_start":
                    yield Called(text(body, "toolCallId"), text(body, "toolName"), at(body, "arguments"))
                case "tool.execution_complete":
                    printed = text(body, "error", "message") or text(body, "result", "content")
                    call = ToolCall("", None, at(body, "success") is False, printed.partition('\n\nTool "')[0])
                    yield Returned(text(body, "toolCallId"), call, moment)
        if asked:
            yield asked._replace(scripted=scripted)

    def traces(self, site: "InstallTarget") -> list[str]:
        editors = (f"{settings}/globalStorage/github.copilot-chat" for settings in _editor_folders(site.env))
        return [self.folder(site.env), *editors]

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        root, hooks = self.root(site), f"{self.root(site)}/hooks/atlaso.json"
        editors = [settings for settings in _editor_folders(site.env) if os.path.isdir(settings)]
        if site.project and editors:
            editors = [f"{site.project}/.vscode"]
        return [
            site.default(hooks, "version", 1),
            *(hook._replace(group=None) for hook in self.hooks(site, hooks)),
            site.mcp_server(f"{root}/mcp{'' if site.project else '-config'}.json", "mcpServers", tools=["*"]),
            *(site.mcp_server(f"{settings}/mcp.json", "servers", type="stdio") for settings in editors),
            site.skill(f"{root}/skills"),
        ]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        names = ("settings.json", "config.json", "copilot/settings.json", "copilot/settings.local.json")
        yield from self.switched_off(site, names, "disableAllHooks", True)
        for file in (f"{settings}/settings.json" for settings in _editor_folders(site.env)):
            if site.read(file).get("chat.useHooks") is False:
                yield f"{file} sets chat.useHooks to false, so VS Code runs no hook; remove that setting"


def _is_headless(instructions: Payload, transcript: str) -> bool:
    """The model is told when nobody can answer it. An app that a person types in may tell it so too."""
    if "You are running in non-interactive mode" not in text(instructions, "data", "content")[:1_000]:
        return False
    try:
        with open(os.path.join(os.path.dirname(transcript), "workspace.yaml"), "rb") as file:
            clients = [line.split()[1:] for line in file.read(65_536).splitlines() if line.startswith(b"client_name:")]
    except OSError:
        return True
    return clients in ([], [[b"github/cli"]])


def _in_editor(payload: Payload) -> bool:
    return "copilot-chat" in first_text(payload, "transcript_path", "transcriptPath").lower()


def _editor_folders(env: Env) -> list[str]:
    return [f"{paths.app_config(env)}/{editor}/User" for editor in _EDITORS]


HOST = Copilot()
