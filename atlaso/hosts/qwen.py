"""Qwen Code: the tools of Gemini CLI, behind the hooks of Claude Code."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import transcripts
from atlaso.hosts.base.events import Event, PastTurn
from atlaso.hosts.base.host import HOOK_SECONDS, Env, Events
from atlaso.hosts.base.payload import Payload, at, folder, items, spoken, text
from atlaso.hosts.base.transcripts import Called, Entry
from atlaso.hosts.gemini import GeminiFamily

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget


class Qwen(GeminiFamily):
    TITLE = "Qwen Code"
    PROGRAMS = ("qwen",)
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
                yield PastTurn(chat, prompt, "", None, folder(row, "cwd"), moment, text(row, "gitBranch") or None)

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


HOST = Qwen()
