"""Factory's Droid. A subagent is a session of its own, whose transcript names the session that called it."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import actions, output, transcripts
from atlaso.hosts.base.actions import ToolCall
from atlaso.hosts.base.events import Event, PastTurn
from atlaso.hosts.base.host import Env, Events, Host, Tools
from atlaso.hosts.base.payload import Payload, at, folder, spoken, text
from atlaso.hosts.base.transcripts import Entry
from atlaso.system import paths

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget


class Droid(Host):
    TITLE = "Droid"
    ALIASES = ("factory", "factory-droid")
    PROGRAMS = ("droid",)
    PROJECT_FOLDER = ".factory"
    WORKSPACE_VARIABLES = ("FACTORY_PROJECT_DIR",)
    TEMPLATE_FOLDERS = ("commands",)
    RUNS_BOTH_INSTALLS = True
    # No hook fires for a tool call that fails, nor for the prompt of `droid exec`.
    EVENTS: ClassVar[Events] = {
        "SessionStart": ("start", "sure"),
        "UserPromptSubmit": ("prompt", "sure"),
        "PostToolUse": ("action", "sure"),
        "Stop": ("reply", "none"),
        "SessionEnd": ("end", "none"),
    }
    TOOLS: ClassVar[Tools] = {
        **dict.fromkeys(("Edit", "MultiEdit", "Create", "ApplyPatch"), "edit"),
        "Execute": "command",
        "Read": "read",
        "TodoWrite": "todos",
        "ExitSpecMode": "plan",
    }
    MCP_NAMING = "", "___"
    TURN_IDS_IN_TRANSCRIPT = True
    TRANSCRIPTS = ("sessions/**/*.jsonl",)

    def situation(self, payload: Payload, env: Env) -> Event:
        event = super().situation(payload, env)
        if caller := text(transcripts.first_row(text(payload, "transcript_path")), "callingSessionId"):
            return event._replace(session=caller, agent=event.session)
        return event._replace(turn=text(payload, "message_id") or None if "prompt" in payload else None)

    def task(self, payload: Payload) -> str:
        prompt = self.prompt(payload)
        return prompt.partition("---BEGIN TASK FROM PARENT AGENT---")[2].partition("---END TASK")[0].strip() or prompt

    def finished(self, call: ToolCall) -> ToolCall:
        return actions.with_exit_code(call, r"\[Process exited with code (\d{1,9})\]\s*\Z")

    def shaped(self, event_name: str, context: str, notice: str, line: str) -> dict[str, object]:
        return output.nested(event_name, output.with_notice(context, notice), "")  # it shows no `systemMessage`

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        meta = transcripts.first_row(path)
        if meta.get("callingSessionId"):
            return
        for row in transcripts.rows(path, start, lambda line: b'"hookEventName":' not in line[:400]):
            content, moment = at(row, "message", "content"), transcripts.seconds(row.get("timestamp"))
            yield from (calls := list(transcripts.blocks(content, moment)))
            if at(row, "message", "role") == "assistant":
                yield spoken(content)
            elif at(row, "message", "role") == "user" and content and not calls:
                prompt = "" if at(row, "message", "visibility") in ("llm_only", "user_only") else spoken(content)
                if prompt or text(row, "id").startswith("task-completion"):
                    chat = text(meta, "id") or transcripts.stem(path)
                    yield PastTurn(chat, prompt, "", text(row, "id") or None, folder(meta, "cwd"), moment)

    def folder(self, env: Env) -> str:
        return f"{env.get('FACTORY_HOME_OVERRIDE') or paths.home(env)}/.factory"

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        """A `hooks.json` hides the hooks in `settings.json`, so ours go where the user's are. It has no `hooks` key."""
        root = self.root(site)
        if os.path.exists(f"{root}/hooks.json"):
            hooks = [hook._replace(section=()) for hook in self.hooks(site, f"{root}/hooks.json")]
        else:
            hooks = self.hooks(site, f"{root}/settings.json")
        return [
            *hooks,
            site.mcp_server(f"{root}/mcp.json", "mcpServers", type="stdio"),
            site.skill(f"{root}/skills"),
        ]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        for key in ("hooksDisabled", "hooks.hooksDisabled"):
            yield from self.switched_off(site, ("settings.json", "settings.local.json", "hooks.json"), key, True)


HOST = Droid()
