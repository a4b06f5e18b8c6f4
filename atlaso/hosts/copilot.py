"""GitHub Copilot: its CLI, and the agent in VS Code. Both read one folder of hooks, and Claude Code's hooks too."""

import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import actions, headless, transcripts
from atlaso.hosts.base.actions import ToolWork
from atlaso.hosts.base.events import Event, PastTurn, ToolCall
from atlaso.hosts.base.headless import Headless, ProgramAnswer, ProgramRequest, ProgramRun
from atlaso.hosts.base.host import CLAUDE_EVENTS, Host, Tools
from atlaso.hosts.base.payload import Env, Payload, at, first_text, folder, spoken, text
from atlaso.hosts.base.transcripts import Called, Entry, Returned
from atlaso.system import files, paths, shell

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget

_EDITORS = ("Code", "Code - Insiders")


class CopilotCall(Headless):
    PROGRAM, VENDOR = "copilot", "GitHub, or the provider set there"
    CHEAP_MODELS = ("gpt-6-luna", "gpt-5-mini")
    READS_INSTRUCTIONS = False
    _LOGIN = ("lastLoggedInUser", "loggedInUsers", "authTokens", "copilotTokens")

    def command(self, request: ProgramRequest) -> ProgramRun:
        """It saves every chat, so it gets a home of its own, with only the login and the providers of the user's."""
        own = HOST.folder(request.env)
        state = headless.read_settings(f"{own}/config.json")
        home: dict[str, str | bytes] = {
            "home/config.json": json.dumps({key: state[key] for key in self._LOGIN if key in state}),
            "home/settings.json": json.dumps({"disableAllHooks": True, "memory": False}),
        }
        if providers := headless.file_content(f"{own}/providers.json"):
            home["home/providers.json"] = providers
        arguments = ["--available-tools", "none", "--disable-builtin-mcps", "--no-custom-instructions"]
        arguments += ["--no-ask-user", "--no-remote-export", "--no-auto-update", *request.model_option()]
        arguments += ["--output-format", "json", "--usage-output-file", "usage.json"]
        if request.model in self.CHEAP_MODELS:  # it refuses an effort that a model does not have
            arguments += ["--reasoning-effort", "low"]
        return ProgramRun(arguments, {"COPILOT_HOME": os.path.join(request.folder, "home")}, home)

    def answer(self, printed: str, folder: str) -> ProgramAnswer:
        rows, models = headless.events(printed), headless.read_settings(f"{folder}/usage.json").get("modelMetrics")
        tokens = headless.total_by_model(models, "usage", "inputTokens", "outputTokens")
        said = text(headless.last(rows, "assistant.message"), "data", "content")
        return ProgramAnswer(said, tokens, text(headless.last(rows, "session.error"), "data", "message"))


class Copilot(Host):
    TITLE = "GitHub Copilot"
    HOME_NAMES = ("$HOME", "${HOME}")
    ALIASES = ("copilot-cli", "vscode", "vs-code")
    PROGRAMS = ("copilot",)
    HEADLESS = CopilotCall()
    AFTER_SETUP = "Start a new session. In VS Code, the setting chat.useHooks must be on."
    FOLDER, PROJECT_FOLDER = ".copilot", ".github"
    FOLDER_VARIABLE = "COPILOT_HOME"
    WORKSPACE_VARIABLES = ("COPILOT_PROJECT_DIR",)
    SHELL_VARIABLES = ("COPILOT_AGENT_SESSION_ID", "COPILOT_AGENT")  # the CLI's, and the editor's
    TEMPLATE_FOLDERS = ("prompts",)
    RUNS_BOTH_INSTALLS = True
    EVENTS = CLAUDE_EVENTS
    SESSION_KEYS = ("parent_agent_id", "session_id", "sessionId")
    # The CLI's hooks use Claude Code's names, and its transcripts its own. The longer names are the editor's.
    TOOLS: ClassVar[Tools] = {
        "command": ["Bash", "bash", "powershell", "run_in_terminal", "send_to_terminal"],
        "edit": [
            *("Edit", "Write", "edit", "create", "apply_patch", "create_file", "insert_edit_into_file"),
            *("replace_string_in_file", "multi_replace_string_in_file", "edit_notebook_file", "str_replace_editor"),
        ],
        "read": ["Read", "view", "read_file"],
        "todos": ["TodoWrite", "update_todo", "manage_todo_list"],
    }
    MCP_NAMING = "mcp_", "_"
    EXIT_CODE_LINE = r"(?:<[^<>\n]*with exit code|Command exited with code) (\d{1,9})>?\s*\Z"
    TRANSCRIPTS = ("session-state/*/events.jsonl",)
    EDITOR_TRANSCRIPTS = tuple(
        f"{editor}/User/workspaceStorage/*/GitHub.copilot-chat/transcripts/*.jsonl" for editor in _EDITORS
    )

    def recognises(self, payload: Payload) -> bool:
        if transcript := first_text(payload, "transcript_path", "transcriptPath"):
            return "timestamp" in payload and (transcript.endswith("events.jsonl") or _in_editor(payload))
        return "timestamp" in payload and "session_id" in payload and "conversation_id" not in payload

    def adjusted(self, event: Event, name: str, payload: Payload) -> Event | None:
        if not _in_editor(payload):
            return None if name == "SubagentStart" else event  # the CLI then sends the task as a prompt
        # The editor documents no context for a prompt.
        return event._replace(delivery="unsure") if event.kind == "prompt" else event

    def tool_call(self, name: str, payload: Payload) -> ToolCall:
        call = super().tool_call(name, payload)
        return call._replace(output=call.output or text(payload, "tool_result", "text_result_for_llm"))

    def work(self, call: ToolCall) -> ToolWork:
        server, _, tool = call.name.rpartition("-")  # the CLI's naming
        return actions.mcp(server, tool, call) if server and not call.name.startswith("mcp_") else super().work(call)

    def output(self, name: str, context: str, message: str) -> Payload:
        """The CLI reads the first member, and the editor the other."""
        return {"additionalContext": context} | super().output(name, context, message)

    def denial(self, name: str, reason: str, line: str) -> Payload:
        nested = {"hookEventName": name, "permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"permissionDecision": "deny", "permissionDecisionReason": reason, "hookSpecificOutput": nested}

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        meta = transcripts.first_row(path).get("data")
        session, branch = text(meta, "sessionId") or transcripts.stem(path), text(meta, "context", "branch") or None
        editors = transcripts.document(os.path.join(os.path.dirname(path), "../../workspace.json"))
        workspace = folder(meta, "context", "cwd") or folder(editors, "folder")
        scripted, asked = None, None  # a prompt waits for the next row, as the model's instructions come after it
        for row in transcripts.rows(path, start, b'.message"', b'"tool.execution_'):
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
                    printed = first_text(body, "error.message", "result.content")
                    call = ToolCall("", None, at(body, "success") is False, printed.partition('\n\nTool "')[0])
                    yield Returned(text(body, "toolCallId"), call, moment)
        if asked:
            yield asked._replace(scripted=scripted)

    def traces(self, site: "InstallTarget") -> list[str]:
        editors = (f"{settings}/globalStorage/github.copilot-chat" for settings in _editor_folders(site.env))
        return [self.folder(site.env), *editors]

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        hooks = f"{site.root}/hooks/atlaso.json"
        editors = [settings for settings in _editor_folders(site.env) if os.path.isdir(settings)]
        if site.project and editors:
            editors = [f"{site.project}/.vscode"]
        in_editors = (site.mcp_server(f"{settings}/mcp.json", "servers", type="stdio") for settings in editors)
        handlers = site.hooks(hooks)
        before = next(hook.handler for hook in handlers if hook.event == "PreToolUse")
        before["command"] += shell.NEVER_FAIL  # the CLI denies the call if this hook fails
        before["matcher"] = "|".join(site.guarded_tools)
        return [
            site.default(hooks, "version", 1),
            *(hook._replace(group=None) for hook in handlers),
            site.mcp_server(f"{site.root}/mcp{'' if site.project else '-config'}.json", tools=["*"]),
            *(server._replace(home_names=("${userHome}", "${env:HOME}")) for server in in_editors),
            site.skill(),
        ]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        names = ("settings.json", "config.json", "copilot/settings.json", "copilot/settings.local.json")
        yield from site.switched_off("disableAllHooks", True, *names)
        for file in (f"{settings}/settings.json" for settings in _editor_folders(site.env)):
            if site.read(file).get("chat.useHooks") is False:
                yield f"{file} sets chat.useHooks to false, so VS Code runs no hook; remove that setting"


def _is_headless(instructions: Payload, transcript: str) -> bool:
    """The model is told when nobody can answer it. An app that a person types in may tell it so too."""
    if "You are running in non-interactive mode" not in text(instructions, "data", "content")[:1_000]:
        return False
    facts = files.read_text(os.path.join(os.path.dirname(transcript), "workspace.yaml")).splitlines()
    clients = [line.split()[1:] for line in facts if line.startswith("client_name:")]
    return clients in ([], [["github/cli"]])


def _in_editor(payload: Payload) -> bool:
    return "copilot-chat" in first_text(payload, "transcript_path", "transcriptPath").lower()


def _editor_folders(env: Env) -> list[str]:
    return [f"{paths.app_config(env)}/{editor}/User" for editor in _EDITORS]


HOST = Copilot()
