"""Qwen Code: the tools of Gemini CLI, behind the hooks of Claude Code."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import headless, transcripts
from atlaso.hosts.base.events import Event, PastTurn
from atlaso.hosts.base.headless import Headless, ProgramAnswer, ProgramRequest, ProgramRun
from atlaso.hosts.base.host import HOOK_SECONDS, Env, Events
from atlaso.hosts.base.payload import Payload, at, folder, items, spoken, text
from atlaso.hosts.base.transcripts import Called, Entry, Rewinds, TreeRow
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
        env = {
            "QWEN_SYSTEM_MD": os.path.join(request.folder, headless.INSTRUCTIONS_FILE),
            "QWEN_RUNTIME_DIR": request.folder,
        }
        return ProgramRun(arguments, env)

    def answer(self, printed: str, folder: str) -> ProgramAnswer:
        result = headless.last(headless.events(printed), "result")
        tokens = headless.total(result.get("usage"), "input_tokens", "output_tokens")
        return ProgramAnswer(text(result, "result"), tokens, text(result, "error", "message"))


class Qwen(GeminiFamily):
    TITLE = "Qwen Code"
    PROGRAMS = ("qwen",)
    HEADLESS = QwenCall()
    FOLDER = PROJECT_FOLDER = ".qwen"
    FOLDER_VARIABLE = "QWEN_HOME"
    WORKSPACE_VARIABLES = ("QWEN_PROJECT_DIR",)
    # SubagentStart is left out: what it returns does not reach the subagent.
    TAKES_SHELL = True
    EVENTS: ClassVar[Events] = {
        "SessionStart": ("start", "sure"),
        "UserPromptSubmit": ("prompt", "sure"),
        "PostToolUse": ("action", "sure"),
        "PostToolUseFailure": ("action", "sure"),
        "Stop": ("reply", "none"),
        "SessionEnd": ("end", "none"),
    }

    def parse(self, event_name: str, payload: Payload, env: Env | None = None) -> Event | None:
        if event_name == "UserPromptSubmit" and not text(payload, "prompt"):  # it fires after each tool call too
            return None
        return super().parse(event_name, payload, env)

    def find_transcripts(self, env: Env) -> Iterator[str]:
        return transcripts.find(env.get("QWEN_RUNTIME_DIR") or self.folder(env), "projects/*/chats/*.jsonl")

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        rewound, is_rewound = self.rewinds(path, start).prompts, False
        for row in transcripts.rows(path, start, lambda line: b'"parts"' in line):
            if row.get("isSidechain") or (session and "forkedFrom" in row):
                continue
            parts, moment = items(row, "message", "parts"), transcripts.seconds(row.get("timestamp"))
            if row.get("type") == "assistant":
                yield spoken([part for part in parts if not at(part, "thought")])
                calls = filter(None, (at(part, "functionCall") for part in parts))
                yield from (Called(text(call, "id"), text(call, "name"), at(call, "args")) for call in calls)
            elif row.get("type") == "tool_result":
                yield from (self.returned(part, moment) for part in parts)
            elif row.get("type") == "user":
                if text(row, "subtype") == "mid_turn_user_message":
                    prompt = spoken(at(row, "systemPayload", "displayText"))
                else:
                    prompt = self.unwrapped(parts) if text(row, "provenance") in ("", "real_user") else ""
                chat = text(row, "forkedFrom", "sessionId") or text(row, "sessionId") or transcripts.stem(path)
                if _node(row).role == "prompt":  # what is taken back in a fork still stands in its source
                    is_rewound = text(row, "uuid") in rewound and "forkedFrom" not in row
                turn = PastTurn(chat, prompt, "", None, folder(row, "cwd"), moment, text(row, "gitBranch") or None)
                yield turn._replace(rewound=is_rewound)

    def rewinds(self, path: str, start: int) -> Rewinds:
        rows = (row for row in transcripts.rows(path, start) if not row.get("isSidechain"))
        return transcripts.rewinds_in_tree(map(_node, rows), is_whole=start <= 0)

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        file = f"{self.root(site)}/settings.json"
        return [
            *self.hooks(site, file, HOOK_SECONDS * 1000),  # older releases take milliseconds, and newer ones either
            site.approvals(file, ("permissions", "allow"), "mcp__atlaso__"),
            site.mcp_server(file, "mcpServers"),
            site.skill(f"{self.root(site)}/skills"),
        ]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        return self.switched_off(site, ("settings.json",), "disableAllHooks", True)


def _node(row: Payload) -> TreeRow:
    """Every rewind has a row of its own, so no other branch is taken for one."""
    id_ = text(row, "uuid")
    if row.get("subtype") == "rewind":
        return TreeRow(id_, row.get("parentUuid", ""), "rewind")
    if row.get("type") == "user" and text(row, "provenance") in ("", "real_user"):
        return TreeRow(id_, "", "prompt")
    return TreeRow(id_, row.get("parentUuid"), "answer")


HOST = Qwen()
