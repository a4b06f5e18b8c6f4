"""Gemini CLI."""

import json
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import actions, headless, transcripts
from atlaso.hosts.base.events import EventKind, PastTurn, ToolCall
from atlaso.hosts.base.headless import Headless, ProgramAnswer, ProgramRequest, ProgramRun
from atlaso.hosts.base.host import HOOK_SECONDS, Events, Host, Tools
from atlaso.hosts.base.payload import Env, Payload, at, decoded, first_text, folder, items, joined, spoken, text
from atlaso.hosts.base.transcripts import Entry, Returned, Rewinds
from atlaso.system import files, shell

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget


class GeminiFamily(Host):
    """What Qwen Code has kept of Gemini CLI."""

    AFTER_SETUP = "Start a new session. Hooks run once you have trusted the folder."
    TEMPLATE_FOLDERS = ("commands",)
    SHOWS_NOTICES = True
    TOOLS: ClassVar[Tools] = {
        "edit": ["replace", "edit", "write_file", "notebook_edit"],
        "todos": ["write_todos", "todo_write"],
        "command": ["run_shell_command", "monitor"],
        "read": ["read_file"],
        "plan": ["exit_plan_mode"],
    }

    def unwrapped(self, content: object) -> str:
        """Files named with `@` are pasted after the prompt, and a hint typed meanwhile is wrapped in orders."""
        whole = joined(content).partition("\n--- Content from referenced files ---")[0]
        if whole.startswith("User steering update:"):
            whole = whole.partition("<user_input>")[2].partition("</user_input>")[0]
        return spoken(whole)

    def tool_call(self, name: str, payload: Payload) -> ToolCall:
        call = super().tool_call(name, payload)
        printed = text(call.result, "error", "message") or joined(at(call.result, "llmContent")) or call.output
        return call._replace(failed=call.failed or bool(at(call.result, "error")), output=printed)

    def finished(self, call: ToolCall) -> ToolCall:
        """The model is shown a form, with a line for the output and one for each fact about the process."""
        form = re.sub(r"(\nProcess Group PGID: .*)(?s:.*)", r"\1", call.output.partition("\n</untrusted_context>")[0])
        start = re.search("(?m)^Output: ", form)
        if not start:
            return call
        facts = re.compile(r"(?:\n(?:Error|Exit Code|Signal|Background PIDs|Process Group PGID): .*)+\Z")
        end = facts.search(form, max(start.end(), len(form) - 400))
        printed = form[start.end() : end.start() if end else None]
        code = actions.with_exit_code(call._replace(output=end[0] if end else ""), r"\nExit Code: (-?\d{1,9})")
        return call._replace(output="" if printed == "(empty)" else printed, exit_code=code.exit_code)

    def returned(self, part: object, moment: float | None) -> Returned:
        """Reads a `functionResponse` part of a transcript."""
        response = at(part, "functionResponse", "response")
        call = ToolCall("", None, bool(at(response, "error")), first_text(response, "error", "output"))
        if "<hook_context>" in call.output:
            call = call._replace(output=call.output.partition("<hook_context>")[0].rstrip())
        return Returned(text(part, "functionResponse", "id"), call, moment)


class GeminiCall(Headless):
    PROGRAM, VENDOR = "gemini", "Google"
    CHEAP_MODELS = ("flash-lite",)

    def obstacle(self, env: Env) -> str:
        if text(self._sign_in(env), "selectedType") in ("gemini-api-key", "vertex-ai"):
            return ""
        return "Google allows no other program to use Gemini CLI's Google login; choose an API key or Vertex AI there"

    def command(self, request: ProgramRequest) -> ProgramRun:
        """It saves every chat, so it gets a home of its own, which has the API key and never the Google login."""
        own = HOST.folder(request.env)
        least_thought = {"generateContentConfig": {"thinkingConfig": {"thinkingLevel": "LOW"}}}
        settings = {
            "security": {"auth": self._sign_in(request.env)},
            "tools": {"core": []},
            "hooksConfig": {"enabled": False},
            "skills": {"enabled": False},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "maxAttempts": 2},
            "modelConfigs": {"customAliases": {"chat-base-3": {"extends": "chat-base", "modelConfig": least_thought}}},
        }
        variables = headless.file_content(f"{own}/.env") or headless.file_content(f"{os.path.dirname(own)}/.env")
        home: dict[str, str | bytes] = {".gemini/settings.json": json.dumps(settings), ".gemini/.env": variables}
        if key := headless.file_content(f"{own}/gemini-credentials.json"):  # where there is no keychain
            home[".gemini/gemini-credentials.json"] = key
        env = {
            **dict.fromkeys(("TMPDIR", "TEMP"), request.folder),  # the report of a failure holds the chat
            "GEMINI_CLI_HOME": request.folder,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_SYSTEM_MD": request.instructions,
        }
        arguments = ["--extensions", "none", "--allowed-mcp-server-names", "none", "--output-format", "json"]
        return ProgramRun([*arguments, *request.model_option()], env, home)

    def answer(self, printed: str, folder: str) -> ProgramAnswer:
        result = decoded(printed)
        tokens = headless.total_by_model(at(result, "stats", "models"), "tokens", "total")
        return ProgramAnswer(text(result, "response"), tokens, text(result, "error", "message"))

    def _sign_in(self, env: Env) -> object:
        return at(headless.read_settings(f"{HOST.folder(env)}/settings.json"), "security", "auth")


class Gemini(GeminiFamily):
    TITLE = "Gemini CLI"
    HOME_NAMES = ("$HOME", "${HOME}")
    ALIASES = ("gemini-cli",)
    PROGRAMS = ("gemini",)
    HEADLESS = GeminiCall()
    FOLDER = PROJECT_FOLDER = ".gemini"
    HOME_VARIABLE = "GEMINI_CLI_HOME"
    WORKSPACE_VARIABLES = ("GEMINI_PROJECT_DIR",)
    SHELL_VARIABLES = ("GEMINI_CLI",)
    RULES_FILE = "GEMINI.md"
    # PreCompress is left out: it fires before every model request, whether or not anything is compressed.
    EVENTS: ClassVar[Events] = {
        "SessionStart": ("start", "sure"),
        "BeforeAgent": ("prompt", "sure"),
        "BeforeTool": ("before", "none"),
        "AfterTool": ("action", "sure"),
        "AfterAgent": ("reply", "none"),
        "SessionEnd": ("end", "none"),
    }
    SAMPLE = "BeforeAgent", Host.SAMPLE[1]
    MCP_NAMING = "mcp_", "_"
    TRANSCRIPTS = ("tmp/*/chats/session-*.json", "tmp/*/chats/session-*.jsonl")

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        return _is_headless(payload.get("prompt")) if kind == "prompt" else None

    def reply(self, payload: Payload) -> str:
        return spoken(payload.get("prompt_response")).removeprefix("[no response text]")

    def denial(self, name: str, reason: str, line: str) -> Payload:
        return {"decision": "deny", "reason": reason}

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        if path.endswith(".json"):  # older releases wrote one document
            meta, rows = transcripts.head(path), transcripts.messages(path)
        else:
            meta, rows = transcripts.first_row(path), transcripts.rows(path, start)
        if at(meta, "kind") == "subagent":
            return
        session = text(meta, "sessionId") or transcripts.stem(path)
        workspace = _workspace(path)
        rewound = self.rewinds(path, start).prompts
        seen = set()  # a row is written again each time it is updated
        for row in rows:
            content, moment = at(row, "content"), transcripts.seconds(at(row, "timestamp"))
            if at(row, "type") == "gemini":
                yield spoken(content)
                for call in items(row, "toolCalls"):
                    if at(call, "result") and text(call, "id") not in seen:
                        seen.add(text(call, "id"))
                        yield transcripts.called(call, "args")
                        yield self.returned(at(call, "result", 0), moment)._replace(id=text(call, "id"))
            elif at(row, "type") == "user" and not any(at(part, "functionResponse") for part in items(content)):
                if not text(row, "id") or text(row, "id") not in seen:
                    turn = PastTurn(session, self.unwrapped(content), "", None, workspace, moment)
                    yield turn._replace(scripted=_is_headless(content), rewound=text(row, "id") in rewound)
                seen.add(text(row, "id"))

    def folder_names(self, path: str) -> list[str]:
        meta = transcripts.head(path) if path.endswith(".json") else transcripts.first_row(path)
        return [text(meta, "projectHash")] if text(meta, "projectHash") else super().folder_names(path)

    def rewinds(self, path: str, start: int) -> Rewinds:
        """A rewind names the first message that it takes back."""
        standing: dict[str, bool] = {}  # in order, with whether each is the user's
        found = Rewinds(set(), [])
        for row in () if path.endswith(".json") else transcripts.rows(path, start):
            if first := text(row, "$rewindTo"):
                found.marks.append(first)
                while first in standing:
                    id_, is_the_users = standing.popitem()
                    if is_the_users:
                        found.prompts.add(id_)
            elif text(row, "id"):
                standing.setdefault(row["id"], row.get("type") == "user")
        return found

    def traces(self, site: "InstallTarget") -> list[str]:
        """Antigravity keeps its own files in the same folder."""
        own = ("settings.json", "projects.json", "tmp")
        root = self.folder(site.env)
        shared = os.path.isdir(root) and any(name.startswith("antigravity") for name in os.listdir(root))
        return [f"{root}/{name}" for name in own] if shared else [root]

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        file = f"{site.root}/settings.json"
        hooks = site.hooks(file, HOOK_SECONDS * 1000)
        for hook in hooks:  # a missing command blocks the prompt here, as it would once the data folder is gone
            hook.handler["command"] += shell.NEVER_FAIL
        return [*hooks, site.approvals(file, ("tools", "allowed")), site.mcp_server(file), site.skill()]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        yield from site.unreadable("settings.json", "comments", "bytes that are not UTF-8")
        yield from site.switched_off("hooksConfig.enabled", False, "settings.json")


def _workspace(transcript: str) -> str | None:
    """Newer releases mark a project's folder of chats, and list it. Older ones only name it by a hash."""
    own = os.path.dirname(os.path.dirname(transcript))
    if marked := folder(files.read_text(os.path.join(own, ".project_root"), 4096).strip()):
        return marked
    listed = at(transcripts.document(os.path.join(own, "../../projects.json")), "projects")
    pairs = listed.items() if isinstance(listed, dict) else ()
    return next((folder(path) for path, name in pairs if name == os.path.basename(own)), None)


def _is_headless(prompt: object) -> bool:
    """Its only sign is that a headless run puts what a start's hook returned before the prompt."""
    whole = joined(prompt)
    return whole.startswith("<hook_context>") and bool(spoken(whole))


HOST = Gemini()
