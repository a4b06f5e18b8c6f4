"""Qwen Code: the tools of Gemini CLI, behind the hooks of Claude Code."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from atlaso.hosts.base import headless, transcripts
from atlaso.hosts.base.events import Event, PastTurn
from atlaso.hosts.base.headless import Headless, ProgramAnswer, ProgramRequest, ProgramRun
from atlaso.hosts.base.host import HOOK_SECONDS, events_without
from atlaso.hosts.base.payload import Env, Payload, at, first_text, folder, items, spoken, text
from atlaso.hosts.base.transcripts import Entry, TreeRow
from atlaso.hosts.gemini import GeminiFamily

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget


class QwenCall(Headless):
    PROGRAM = "qwen"
    BAD_ANSWER_CODES = (55,)  # the model called a tool
    # `--max-tool-calls` is what keeps it safe. Naming these spares their descriptions, some 7,000 tokens a call.
    _TOOLS = (
        "agent,cron_create,cron_delete,cron_list,enter_worktree,exit_worktree,get_goal,glob,grep_search,list_agents,"
        "loop_wakeup,read_file,read_mcp_resource,record_artifact,report_findings,send_message,skill,task_stop,"
        "tool_call,tool_search,update_goal,web_fetch"
    )

    def models(self, env: Env) -> Sequence[str]:
        fast = text(headless.read_settings(f"{HOST.folder(env)}/settings.json"), "fastModel")
        return (fast, "") if fast else ("",)

    def command(self, request: ProgramRequest) -> ProgramRun:
        arguments = ["--safe-mode", "--chat-recording=false", "--max-tool-calls", "0", "--approval-mode", "default"]
        arguments += ["--exclude-tools", self._TOOLS, "--output-format", "json", *request.model_option()]
        return ProgramRun(arguments, {"QWEN_SYSTEM_MD": request.instructions, "QWEN_RUNTIME_DIR": request.folder})

    def answer(self, printed: str, folder: str) -> ProgramAnswer:
        result = headless.last(headless.events(printed), "result")
        tokens = headless.total(result.get("usage"), "input_tokens", "output_tokens")
        return ProgramAnswer(text(result, "result"), tokens, text(result, "error", "message"))


class Qwen(GeminiFamily):
    TITLE = "Qwen Code"
    HOME_NAMES = ("$HOME", "${HOME}")
    PROGRAMS = ("qwen",)
    HEADLESS = QwenCall()
    FOLDER = PROJECT_FOLDER = ".qwen"
    FOLDER_VARIABLE = "QWEN_HOME"
    WORKSPACE_VARIABLES = ("QWEN_PROJECT_DIR",)
    SHELL_VARIABLES = ("QWEN_CODE",)
    TAKES_SHELL = True
    EVENTS = events_without("SubagentStart", "PreCompact")  # what the first returns does not reach the subagent
    TRANSCRIPTS = ("projects/*/chats/*.jsonl", "tmp/*/chats/session-*.json")

    def adjusted(self, event: Event, name: str, payload: Payload) -> Event | None:
        """The prompt's hook fires after each tool call too."""
        return None if name == "UserPromptSubmit" and not text(payload, "prompt") else event

    def transcripts_folder(self, env: Env) -> str:
        return env.get("QWEN_RUNTIME_DIR") or self.folder(env)

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        if path.endswith(".json"):
            yield from self._older_chat(path)
            return
        rewound, is_rewound = self.rewinds(path, start).prompts, False
        for row in transcripts.rows(path, start, b'"parts"'):
            if row.get("isSidechain") or (session and "forkedFrom" in row):
                continue
            parts, moment = items(row, "message", "parts"), transcripts.seconds(row.get("timestamp"))
            if row.get("type") == "assistant":
                yield spoken([part for part in parts if not at(part, "thought")])
                calls = (at(part, "functionCall") for part in parts)
                yield from (transcripts.called(call, "args") for call in calls if call)
            elif row.get("type") == "tool_result":
                yield from (self.returned(part, moment) for part in parts)
            elif row.get("type") == "user":
                if text(row, "subtype") == "mid_turn_user_message":
                    prompt = spoken(at(row, "systemPayload", "displayText"))
                else:
                    prompt = self.unwrapped(parts) if text(row, "provenance") in ("", "real_user") else ""
                chat = first_text(row, "forkedFrom.sessionId", "sessionId") or transcripts.stem(path)
                if _node(row).role == "prompt":  # what is taken back in a fork still stands in its source
                    is_rewound = text(row, "uuid") in rewound and "forkedFrom" not in row
                turn = PastTurn(chat, prompt, "", None, folder(row, "cwd"), moment, text(row, "gitBranch") or None)
                yield turn._replace(rewound=is_rewound)

    def _older_chat(self, path: str) -> Iterator[Entry]:
        """A subagent's task is saved as a prompt too. Where the user's have a reminder, only that tells them apart."""
        session = text(transcripts.head(path), "sessionId") or transcripts.stem(path)
        has_reminders = any(map(_has_reminder, transcripts.messages(path)))
        for row in transcripts.messages(path):
            if at(row, "type") == "qwen":
                yield spoken(at(row, "content"))
                yield from (transcripts.called(call, "args") for call in items(row, "toolCalls"))
            elif at(row, "type") == "user" and _has_reminder(row) == has_reminders:
                moment = transcripts.seconds(at(row, "timestamp"))
                yield PastTurn(session, self.unwrapped(at(row, "content")), "", at=moment)

    def tree(self, path: str, start: int) -> Iterator[TreeRow]:
        return (_node(row) for row in transcripts.rows(path, start) if not row.get("isSidechain"))

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        file = f"{site.root}/settings.json"
        hooks = site.hooks(file, HOOK_SECONDS * 1000)  # older releases take milliseconds, and newer ones either
        return [*hooks, site.approvals(file), site.mcp_server(file), site.skill()]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        return site.switched_off("disableAllHooks", True, "settings.json")


def _has_reminder(row: object) -> bool:
    return text(row, "content").startswith("<system-reminder>You have powerful specialized agents")


def _node(row: Payload) -> TreeRow:
    """Every rewind has a row of its own, so no other branch is taken for one."""
    id_ = text(row, "uuid")
    if row.get("subtype") == "rewind":
        return TreeRow(id_, row.get("parentUuid", ""), "rewind")
    if row.get("type") == "user" and text(row, "provenance") in ("", "real_user"):
        return TreeRow(id_, "", "prompt")
    return TreeRow(id_, row.get("parentUuid"), "answer")


HOST = Qwen()
