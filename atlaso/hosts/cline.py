"""Cline: the VS Code extension through hook files, and the CLI through a plugin, because its files get no prompt.

The extension's part follows its source at 4.1.13.
"""

import json
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import actions, headless, transcripts
from atlaso.hosts.base.actions import ToolWork
from atlaso.hosts.base.events import Event, EventKind, PastTurn, ToolCall
from atlaso.hosts.base.headless import Headless, ProgramAnswer, ProgramRequest, ProgramRun
from atlaso.hosts.base.host import Events, Host, Tools
from atlaso.hosts.base.payload import Env, Payload, at, decoded, first_text, folder, items, joined, spoken, text
from atlaso.hosts.base.transcripts import Called, Entry, Returned, Rewinds
from atlaso.system import paths

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget

_EXTENSION = "saoudrizwan.claude-dev"


class ClineCall(Headless):
    PROGRAM = "cline"
    READS_INSTRUCTIONS = False
    _AGENTS = ("claude-code", "openai-codex-cli", "opencode")  # providers that are programs, with tools of their own
    # Without a terminal it refuses every call that needs approval. Naming these spares their descriptions.
    _TOOLS = (
        *("read_files", "search_codebase", "run_commands", "fetch_web_content", "editor", "apply_patch", "skills"),
        *("ask_question", "spawn_agent", "ux_verifier", "web_search", "team_spawn_teammate", "team_shutdown_teammate"),
        *("team_status", "team_task", "team_run_task", "team_cancel_run", "team_list_runs", "team_await_runs"),
        *("team_send_message", "team_broadcast", "team_read_mailbox", "team_mission_log", "team_cleanup"),
        *("team_create_outcome", "team_attach_outcome_fragment", "team_review_outcome_fragment"),
        *("team_finalize_outcome", "team_list_outcomes"),
    )

    def obstacle(self, env: Env) -> str:
        provider = text(headless.read_settings(self._providers(env)), "lastUsedProvider")
        if provider in self._AGENTS:
            return f"Cline's provider, {provider}, is an agent whose tools cannot be turned off from here"
        return "" if provider else "the Cline CLI has no provider; run `cline auth`"

    def command(self, request: ProgramRequest) -> ProgramRun:
        """It gets a home of its own, since nothing else keeps it from the hooks in Documents."""
        env = {
            **dict.fromkeys(("HOME", "USERPROFILE"), request.folder),
            "CLINE_PROVIDER_SETTINGS_PATH": self._providers(request.env),
            "CLINE_SESSION_BACKEND_MODE": "local",  # or it leaves a hub running
            "CLINE_NO_AUTO_UPDATE": "1",
        }
        settings = json.dumps({"disabledTools": self._TOOLS, "telemetryOptOut": True})
        arguments = ["--json", "--config", os.path.join(request.folder, "cline"), "--auto-approve", "false"]
        arguments += ["--thinking", "none", "--system", "Answer in text, and use no tool.", *request.model_option()]
        return ProgramRun([*arguments, "Do as follows."], env, {"cline/data/settings/global-settings.json": settings})

    def answer(self, printed: str, folder: str) -> ProgramAnswer:
        result = headless.last(headless.events(printed), "run_result")
        said, tokens = text(result, "text"), headless.total(result.get("usage"), "inputTokens", "outputTokens")
        return ProgramAnswer("", tokens, said) if result.get("finishReason") == "error" else ProgramAnswer(said, tokens)

    def _providers(self, env: Env) -> str:
        return f"{HOST.data_folder(env)}/settings/providers.json"


class Cline(Host):
    TITLE = "Cline"
    PROGRAMS = ("cline",)
    HEADLESS = ClineCall()
    AFTER_SETUP = "Start a new task. In VS Code, hooks must be on: Cline's Settings > Features > Hooks."
    FOLDER = PROJECT_FOLDER = ".cline"
    FOLDER_VARIABLE = "CLINE_DIR"
    SHELL_VARIABLES = ("CLINE_CONNECTOR_CLI_LAUNCH", "CLINE_ACTIVE")  # the CLI's, and the extension's
    RULES_FILE = ".clinerules"
    TEMPLATE_FOLDERS = ("workflows", "../.clinerules/workflows", "../Documents/Cline/Workflows")
    EVENTS: ClassVar[Events] = {
        # The extension drops the context of a start and a prompt in some releases, but never that of a tool.
        "TaskStart": ("start", "unsure"),
        "UserPromptSubmit": ("prompt", "unsure"),
        "PreToolUse": ("before", "none"),
        "PostToolUse": ("action", "sure"),
        "TaskComplete": ("reply", "none"),
        "TaskCancel": ("reply", "none"),
        # The plugin's.
        "setup": ("start", "sure"),
        "beforeRun": ("prompt", "sure"),
        "beforeTool": ("before", "none"),
        "afterTool": ("action", "none"),
        "afterRun": ("reply", "none"),
    }
    STARTS_AFRESH = False  # the extension starts a task on every turn
    SAMPLE = "UserPromptSubmit", {"taskId": "sample", "userPromptSubmit": {"prompt": "Is memory working?"}}
    SESSION_KEYS = ("sessionContext.rootSessionId", "taskId")
    TURN_KEY = "turnId"
    ROOTS_KEY = "workspaceRoots"
    AGENT_KEY = CWD_KEY = ""
    CALL_KEY = "tool_result.id"
    TOOLS: ClassVar[Tools] = {
        "command": ["run_commands", "execute_command"],
        "edit": ["editor", "write_to_file", "replace_in_file", "apply_patch"],
        "read": ["read_files", "read_file"],
    }
    MCP_NAMING = "", "__"
    EXIT_CODE_LINE = r"\[Command exited with code (\d{1,9})\]"
    TRANSCRIPTS = ("*/*.messages.json",)
    EDITOR_TRANSCRIPTS = (f"*/User/globalStorage/{_EXTENSION}/tasks/*/ui_messages.json",)
    TURN_IDS_IN_TRANSCRIPT = True

    def common_fields(self, payload: Payload, env: Env) -> Event:
        event = super().common_fields(payload, env)
        return event._replace(agent=text(payload, "taskId"), turn=None) if payload.get("parent_agent_id") else event

    def adjusted(self, event: Event, name: str, payload: Payload) -> Event | None:
        """The CLI runs the hook files too, and adds `sessionContext`.

        It ignores their output at a turn's start, and their denial would end the task, so the plugin does both.
        """
        is_from_cli = text(payload, "sessionContext", "rootSessionId")
        return None if is_from_cli and name in ("TaskStart", "UserPromptSubmit", "PreToolUse") else event

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        path = self.transcript(payload)
        return _is_headless(_manifest(path)) if path else None

    def prompt(self, payload: Payload) -> str:
        return self.unwrapped(at(payload, "userPromptSubmit", "prompt") or payload.get("prompt"))

    def reply(self, payload: Payload) -> str:
        return spoken(first_text(payload, "reply", "turn.outputText", "taskComplete.taskMetadata.result"))

    def transcript(self, payload: Payload) -> str | None:
        sessions, session = text(payload, "sessions"), text(payload, "sessionContext", "rootSessionId")
        return f"{sessions}/{session}/{session}.messages.json" if sessions else None

    def tool_call(self, name: str, payload: Payload) -> ToolCall:
        """The CLI gives the call as it is. The extension gives only a form in which every value is cast to a string."""
        call = payload.get("tool_result") or payload.get("tool_call")
        cast = payload.get("postToolUse") or payload.get("preToolUse")
        given = at(call, "input") or at(cast, "parameters")
        if isinstance(given, dict):
            given = given | {key: decoded(given[key]) for key in given.keys() & {"commands", "files", "file_paths"}}
        result = at(call, "output") or decoded(at(cast, "result"))
        failed = False in (at(cast, "success"), at(result, "success")) or at(result, "isError") is True
        tool = text(call, "name") or text(cast, "toolName")
        printed = text(result) or joined(at(result, "content")) or text(result, "error")
        return ToolCall(tool, given, failed, printed, None, result)

    def work(self, call: ToolCall) -> ToolWork:
        if call.name == "use_mcp_tool":
            return actions.mcp(text(call.given, "server_name"), text(call.given, "tool_name"), call)
        if call.name not in self.TOOLS["command"] or actions.was_stopped(call):
            return super().work(call)
        outcomes = {text(outcome, "query"): outcome for outcome in items(call.result)}
        commands = at(call.given, "commands") or call.given  # it takes one or a list, each a line or an object
        works = []
        for command in items(commands) or [commands]:
            line = text(command) or actions.script_in(command)
            outcome = outcomes.get(line)
            printed = first_text(outcome, "result", "error") or call.output
            ran = call._replace(failed=call.failed or at(outcome, "success") is False, output=printed)
            works.append(actions.command(line, self.finished(ran)))
        return actions.combined(works)

    def output(self, name: str, context: str, message: str) -> Payload:
        return {"cancel": False, "contextModification": context}

    def denial(self, name: str, reason: str, line: str) -> Payload:
        """The plugin skips the one call. A hook file can only cancel the task."""
        if name == "beforeTool":
            return {"skip": True, "reason": reason}
        return {"cancel": True, "errorMessage": reason, "contextModification": reason}

    def transcripts_folder(self, env: Env) -> str:
        return env.get("CLINE_SESSION_DATA_DIR") or f"{self.data_folder(env)}/sessions"

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        if path.endswith("ui_messages.json"):
            yield from _older_task(path)
            return
        if not session and (source := _restored_from(path)):
            kept = {text(message, "id") for message in transcripts.messages(path)}
            restored_at = transcripts.seconds(at(_manifest(path), "started_at")) or 0
            for entry in self._entries_of(source):
                if isinstance(entry, PastTurn) and entry.turn and entry.turn not in kept:
                    yield entry._replace(rewound=(entry.at or 0) < restored_at)  # the old chat can still be resumed
                else:
                    yield entry
        yield from self._entries_of(path)

    def rewinds(self, path: str, start: int) -> Rewinds:
        """A restore starts a new session, with a copy of the messages that are kept."""
        return Rewinds(set(), ["restore"] if _restored_from(path) else [])

    def _entries_of(self, path: str) -> Iterator[Entry]:
        meta, manifest = transcripts.head(path), _manifest(path)
        if at(meta, "agent") not in (None, "lead"):
            return
        session = text(meta, "sessionId") or transcripts.stem(path)
        workspace = folder(manifest, "workspace_root") or folder(manifest, "cwd")
        scripted = _is_headless(manifest)
        for message in transcripts.messages(path):
            content, moment = at(message, "content"), transcripts.seconds(at(message, "ts"))
            yield from transcripts.blocks(content, moment)
            said = spoken(content)
            is_summary = at(message, "metadata", "kind") == "compaction_summary"
            if not said or is_summary or at(message, "metadata", "displayRole") == "system":
                continue
            if at(message, "role") == "assistant":
                yield said
            elif at(message, "role") == "user":
                yield PastTurn(session, said, "", text(message, "id") or None, workspace, moment, scripted=scripted)

    def data_folder(self, env: Env) -> str:
        return env.get("CLINE_DATA_DIR") or f"{self.folder(env)}/data"

    def traces(self, site: "InstallTarget") -> list[str]:
        editors = (".vscode", ".vscode-server", ".vscode-insiders", ".vscode-oss")
        extensions = (f"{site.home}/{name}/extensions/{_EXTENSION}-*" for name in editors)
        return [self.folder(site.env), f"{site.home}/Documents/Cline", *extensions]

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        if site.project:
            hook_folders, servers = [f"{site.project}/.clinerules/hooks"], []  # it has no MCP settings for a project
        else:
            # The extension asks xdg-user-dir, which on WSL answers with the home folder itself. The CLI does not ask.
            documents = dict.fromkeys(map(os.path.realpath, (f"{site.home}/Documents", paths.documents(site.env))))
            hook_folders = [f"{place}/Cline/Hooks" for place in documents]
            usual = f"{self.data_folder(site.env)}/settings/cline_mcp_settings.json"
            servers = [site.env.get("CLINE_MCP_SETTINGS_PATH") or usual]
        approvals = {"autoApprove": [*site.HARMLESS_TOOLS]}
        hook_files = [event for event in self.EVENTS if event[0].isupper()]
        return [
            *(site.hook_script(f"{place}/{event}", event) for place in hook_folders for event in hook_files),
            site.asset(f"{site.root}/plugins/atlaso.js", "assets/cline-plugin.js"),
            *(site.mcp_server(file, approvals=approvals) for file in servers),
            site.skill(),
        ]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        if at(site.read(f"{self.data_folder(site.env)}/globalState.json"), "hooksEnabled") is False:
            yield "hooks are switched off in the Cline extension; switch them on under Settings > Features > Hooks"


def _manifest(transcript: str) -> object:
    return transcripts.document(transcript.removesuffix(".messages.json") + ".json")


def _restored_from(transcript: str) -> str | None:
    source = os.path.basename(text(_manifest(transcript), "metadata", "restoredFromSessionId"))
    path = os.path.join(os.path.dirname(os.path.dirname(transcript)), source, f"{source}.messages.json")
    return path if source and os.path.isfile(path) else None


def _is_headless(manifest: object) -> bool:
    return text(manifest, "source") == "cli" and at(manifest, "interactive") is False


def _older_task(path: str) -> Iterator[Entry]:
    """Reads what the extension showed. All that the user typed later, at a refusal too, is `user_feedback`."""
    task = os.path.dirname(path)
    session, history = os.path.basename(task), transcripts.document(f"{task}/../../state/taskHistory.json")
    known = next((entry for entry in items(history) if at(entry, "id") == session), None)
    workspace = folder(known, "cwdOnTaskInitialization") or _told_folder(path)
    for place, row in enumerate(transcripts.messages(path)):
        if not place or at(row, "say") == "user_feedback":
            yield PastTurn(session, spoken(at(row, "text")), "", None, workspace, transcripts.seconds(at(row, "ts")))
        elif at(row, "say") in ("text", "completion_result"):
            yield spoken(at(row, "text"))
        elif at(row, "ask") == "followup":
            yield text(decoded(at(row, "text")), "question")
        elif at(row, "ask") == "plan_mode_respond":
            yield text(decoded(at(row, "text")), "response")
        elif "command" in (at(row, "say"), at(row, "ask")):  # no row says how it ended
            yield Called(str(place), "execute_command", {"commands": text(row, "text").removesuffix("REQ_APP")})
        elif "tool" in (at(row, "say"), at(row, "ask")):
            shown = decoded(at(row, "text"))
            is_edit = text(shown, "tool") in ("editedExistingFile", "newFileCreated", "fileDeleted")
            yield Returned("", ToolCall("editor" if is_edit else "read_file", {"path": text(shown, "path")}))


def _told_folder(task: str) -> str | None:
    """Gives the folder that the first request names. The list of tasks may have lost it, or lie in a database."""
    request = next((row for row in transcripts.messages(task) if at(row, "say") == "api_req_started"), None)
    told = re.findall(r"(?m)^# Current Working Directory \((.+)\) Files", text(decoded(at(request, "text")), "request"))
    return folder(told[-1]) if told else None


HOST = Cline()
