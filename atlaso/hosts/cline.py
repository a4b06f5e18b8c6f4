"""Cline: the VS Code extension through hook files, and the CLI through a plugin, because its files get no prompt."""

import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import actions, headless, output, transcripts
from atlaso.hosts.base.actions import ToolWork
from atlaso.hosts.base.events import Event, EventKind, PastTurn, ToolCall
from atlaso.hosts.base.headless import Headless, ProgramAnswer, ProgramRequest, ProgramRun
from atlaso.hosts.base.host import Env, Events, Host, Tools
from atlaso.hosts.base.payload import Payload, at, decoded, folder, items, joined, spoken, text
from atlaso.hosts.base.transcripts import Entry, Rewinds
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
        arguments += [
            "--thinking",
            "none",
            "--system",
            "Answer in text, and use no tool.",
            *request.model_option(),
        ]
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
    RULES_FILE = ".clinerules"
    TEMPLATE_FOLDERS = ("workflows", "../.clinerules/workflows", "../Documents/Cline/Workflows")
    EVENTS: ClassVar[Events] = {
        # The extension drops the context of a start and a prompt in some releases, but never that of a tool.
        "TaskStart": ("start", "unsure"),
        "UserPromptSubmit": ("prompt", "unsure"),
        "PostToolUse": ("action", "sure"),
        "TaskComplete": ("reply", "none"),
        "TaskCancel": ("reply", "none"),
        # The plugin's.
        "setup": ("start", "sure"),
        "beforeRun": ("prompt", "sure"),
        "afterTool": ("action", "none"),
        "afterRun": ("reply", "none"),
    }
    SAMPLE = "UserPromptSubmit", {"taskId": "sample", "userPromptSubmit": {"prompt": "Is memory working?"}}
    TOOLS: ClassVar[Tools] = {
        **dict.fromkeys(("editor", "write_to_file", "replace_in_file", "apply_patch"), "edit"),
        **dict.fromkeys(("read_files", "read_file"), "read"),
    }
    MCP_NAMING = "", "__"
    TURN_KEY = "turnId"
    TURN_IDS_IN_TRANSCRIPT = True

    def parse(self, event_name: str, payload: Payload, env: Env | None = None) -> Event | None:
        """The CLI runs the hook files too, adds `sessionContext`, and ignores their output before a tool is used."""
        if event_name in ("TaskStart", "UserPromptSubmit") and text(payload, "sessionContext", "rootSessionId"):
            return None
        event = super().parse(event_name, payload, env)
        # The extension starts a task on every turn, so the context is not fresh.
        return event and event._replace(action_id=text(payload, "tool_result", "id") or None, fresh_context=False)

    def situation(self, payload: Payload, env: Env) -> Event:
        session = text(payload, "sessionContext", "rootSessionId") or text(payload, "taskId")
        roots = tuple(filter(None, map(folder, items(payload, "workspaceRoots"))))
        agent = text(payload, "taskId") if payload.get("parent_agent_id") else None
        turn = None if agent else text(payload, self.TURN_KEY) or None
        return Event("start", self.name, session, at(list(roots), 0), turn, roots=roots * (len(roots) > 1), agent=agent)

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        path = self.transcript(payload)
        return _is_headless(_manifest(path)) if path else None

    def prompt(self, payload: Payload) -> str:
        return self.unwrapped(at(payload, "userPromptSubmit", "prompt") or payload.get("prompt"))

    def reply(self, payload: Payload) -> str:
        extensions = text(payload, "taskComplete", "taskMetadata", "result")
        return spoken(payload.get("reply") or text(payload, "turn", "outputText") or extensions)

    def transcript(self, payload: Payload) -> str | None:
        session = text(payload, "sessionContext", "rootSessionId")
        return f"{sessions}/{session}/{session}.messages.json" if (sessions := text(payload, "sessions")) else None

    def tool_call(self, event_name: str, payload: Payload) -> ToolCall:
        """The CLI gives `tool_result`. The extension gives only `postToolUse`, with every value cast to a string."""
        call, cast = payload.get("tool_result"), payload.get("postToolUse")
        given = at(call, "input") or at(cast, "parameters")
        if isinstance(given, dict):
            given = given | {key: decoded(given[key]) for key in given.keys() & {"commands", "files", "file_paths"}}
        result = at(call, "output") or decoded(at(cast, "result"))
        failed = False in (at(cast, "success"), at(result, "success")) or at(result, "isError") is True
        name = text(call, "name") or text(cast, "toolName")
        return ToolCall(name, given, failed, text(result) or joined(at(result, "content")), None, result)

    def work(self, call: ToolCall) -> ToolWork:
        if call.name == "use_mcp_tool":
            return actions.mcp(text(call.given, "server_name"), text(call.given, "tool_name"), call)
        if call.name not in ("run_commands", "execute_command"):
            return super().work(call)
        outcomes, each = {text(outcome, "query"): outcome for outcome in items(call.result)}, []
        for line in map(
            text, items(call.given, "commands") or [at(call.given, "commands") or at(call.given, "command")]
        ):
            outcome = outcomes.get(line)
            printed = text(outcome, "result") or text(outcome, "error") or call.output
            ran = call._replace(failed=call.failed or at(outcome, "success") is False, output=printed)
            each.append(actions.command(line, actions.with_exit_code(ran, r"\[Command exited with code (\d{1,9})\]")))
        return ToolWork(sum((work.actions for work in each), ()), sum((work.reads for work in each), ()))

    def shaped(self, event_name: str, context: str, notice: str, line: str) -> dict[str, object]:
        return {"cancel": False, "contextModification": output.with_notice(context, notice)}

    def find_transcripts(self, env: Env) -> Iterator[str]:
        sessions = env.get("CLINE_SESSION_DATA_DIR") or f"{self.data_folder(env)}/sessions"
        yield from transcripts.find(sessions, "*/*.messages.json")
        yield from transcripts.find(
            paths.app_config(env), f"*/User/globalStorage/{_EXTENSION}/tasks/*/ui_messages.json"
        )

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
        if meta.get("agent", "lead") != "lead":
            return
        session = text(meta, "sessionId") or transcripts.stem(path)
        workspace = folder(manifest, "workspace_root") or folder(manifest, "cwd")
        scripted = _is_headless(manifest)
        for message in transcripts.messages(path):
            content, moment = at(message, "content"), transcripts.seconds(at(message, "ts"))
            yield from transcripts.blocks(content, moment)
            if at(message, "metadata", "displayRole") == "system" or not (said := spoken(content)):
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
            documents = dict.fromkeys(map(os.path.realpath, (f"{site.home}/Documents", site.documents())))
            hook_folders = [f"{place}/Cline/Hooks" for place in documents]
            usual = f"{self.data_folder(site.env)}/settings/cline_mcp_settings.json"
            servers = [site.env.get("CLINE_MCP_SETTINGS_PATH") or usual]
        hook_files = [event for event in self.EVENTS if event[0].isupper()]
        return [
            *(site.hook_script(f"{place}/{event}", event) for place in hook_folders for event in hook_files),
            site.asset(f"{self.root(site)}/plugins/atlaso.js", "assets/cline-plugin.js"),
            *(
                site.mcp_server(file, "mcpServers", approvals={"autoApprove": [*site.HARMLESS_TOOLS]})
                for file in servers
            ),
            site.skill(f"{self.root(site)}/skills"),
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
    """From what the extension showed. All that the user typed after the task, at a refusal too, is `user_feedback`."""
    task = os.path.dirname(path)
    session, history = os.path.basename(task), transcripts.document(f"{task}/../../state/taskHistory.json")
    known = next((entry for entry in items(history) if at(entry, "id") == session), None)
    for place, row in enumerate(transcripts.messages(path)):
        if not place or at(row, "say") == "user_feedback":
            workspace, moment = folder(known, "cwdOnTaskInitialization"), transcripts.seconds(at(row, "ts"))
            yield PastTurn(session, spoken(at(row, "text")), "", None, workspace, moment)
        elif at(row, "say") in ("text", "completion_result"):
            yield spoken(at(row, "text"))
        elif at(row, "ask") == "followup":
            yield text(decoded(at(row, "text")), "question")


HOST = Cline()
