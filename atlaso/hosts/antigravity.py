"""Google Antigravity. Its hooks have no prompt, result or reply, so those are read from its log.

This follows what other projects report of its CLI, releases 1.0 to 1.3.
"""

import json
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import transcripts
from atlaso.hosts.base.events import Event, PastTurn, ToolCall
from atlaso.hosts.base.host import Events, Host, Tools
from atlaso.hosts.base.payload import Env, Payload, at, decoded, folder, items, spoken, text
from atlaso.hosts.base.transcripts import Entry, Returned
from atlaso.system import shell

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget


class Antigravity(Host):
    TITLE = "Antigravity"
    ALIASES = ("agy", "antigravity-cli")
    PROGRAMS = ("agy", "antigravity")
    FOLDER, PROJECT_FOLDER = ".gemini/config", ".agents"
    SHELL_VARIABLES = ("ANTIGRAVITY_AGENT",)
    # PreInvocation is installed twice: as a start, and for the prompt or the step that came before the call.
    EVENTS: ClassVar[Events] = {
        "SessionStart": ("start", "sure"),
        "PreInvocation": ("prompt", "sure"),
        "PreToolUse": ("before", "none"),  # any output but a decision, even `{}`, denies the call
        "Stop": ("reply", "none"),
    }
    SAMPLE = "PreInvocation", {"conversationId": "sample", "prompt": "Is memory working?"}
    SESSION_KEYS = ("conversationId",)
    ROOTS_KEY = "workspacePaths"
    AGENT_KEY = CWD_KEY = ""
    TOOLS: ClassVar[Tools] = {
        "edit": ["write_to_file", "replace_file_content", "multi_replace_file_content"],
        "command": ["run_command"],
        "read": ["view_file"],
    }
    TRANSCRIPTS = ("antigravity*/brain/*/.system_generated/logs/transcript.jsonl",)

    def parse(self, event_name: str, payload: Payload, env: Env | None = None) -> Event | None:
        if event_name == "PreToolUse":
            return super().parse(event_name, payload, env)
        steps = transcripts.tail(text(payload, "transcriptPath"), b'"source"')
        steps = [step for step in steps if step.get("source") in ("USER_EXPLICIT", "MODEL")]
        is_new_turn = not steps or steps[-1]["source"] != "MODEL"
        if event_name == "SessionStart" and any(step["source"] == "MODEL" for step in steps):
            return None
        if event_name == "PreInvocation" and steps and is_new_turn:
            payload = payload | {"prompt": steps[-1].get("content")}
        event = super().parse(event_name, payload, env)
        if not event or event.kind != "prompt" or is_new_turn:
            return event
        planned = max((n for n, step in enumerate(steps) if step.get("tool_calls")), default=len(steps))
        return self.with_calls(event._replace(kind="action"), list(_calls(steps[planned:])))

    def unwrapped(self, content: object) -> str:
        request = text(content).partition("<ADDITIONAL_METADATA>")[0].partition("</USER_REQUEST>")[0]
        return spoken(re.sub("(?m)^Comments on artifact URI:.*", "", request.replace("<USER_REQUEST>", "", 1)))

    def transcript(self, payload: Payload) -> str | None:
        return text(payload, "transcriptPath") or None

    def tool_call(self, name: str, payload: Payload) -> ToolCall:
        return ToolCall(text(payload, "toolCall", "name"), at(payload, "toolCall", "args"))

    def denial(self, name: str, reason: str, line: str) -> Payload:
        return {"decision": "deny", "reason": reason}

    def output(self, name: str, context: str, message: str) -> Payload:
        return {"injectSteps": [{"ephemeralMessage": context}]}

    def transcripts_folder(self, env: Env) -> str:
        return os.path.dirname(self.folder(env))

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        chat = os.path.abspath(os.path.join(path, "../../.."))
        session, workspace = session or os.path.basename(chat), _workspace(path)
        step_by_step: list[Payload] = []
        for step in transcripts.rows(path, start):
            if step.get("source") == "USER_EXPLICIT" or text(step, "type") in ("", "PLANNER_RESPONSE"):
                yield from (Returned("", call) for call in _calls(step_by_step))
                step_by_step = []
                if step.get("source") == "USER_EXPLICIT":
                    moment = transcripts.seconds(step.get("created_at"))
                    yield PastTurn(session, self.unwrapped(step.get("content")), "", None, workspace, moment)
                elif step.get("source") == "MODEL":
                    yield spoken(step.get("content"))
            step_by_step.append(step)

    def traces(self, site: "InstallTarget") -> list[str]:
        return [f"{site.home}/.gemini/antigravity*"]

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        """It gets a plugin, in which every file is ours."""
        from atlaso.hosts.base.config import MARK, OwnFile

        root = f"{site.root}/plugins/atlaso"
        start, prompt, before, stop = ([site.handler(event)] for event in self.EVENTS)
        # It denies the call if this hook fails. On Windows it runs hooks in cmd, which takes no PowerShell quotes.
        before[0]["command"] += " || exit 0"
        guard = [{"matcher": "|".join(site.guarded_tools), "hooks": before}]
        guards = {} if shell.needs_powershell(before[0]["command"]) else {"PreToolUse": guard}
        # Each set of hooks has a name of our choosing. An unknown key would void the file.
        hooks = {
            "atlaso-briefing": {"PreInvocation": start},
            MARK: {"PreInvocation": prompt, **guards, "Stop": stop},
        }
        return [
            OwnFile(f"{root}/plugin.json", json.dumps({"name": "atlaso", "description": MARK}, indent=2) + "\n"),
            OwnFile(f"{root}/hooks.json", json.dumps(hooks, indent=2) + "\n"),
            site.mcp_server(f"{root}/mcp_config.json"),
            site.skill(root),
        ]


def _calls(steps: list[Payload]) -> Iterator[ToolCall]:
    """Gives the calls of the first step. Results have no id, so one is matched only to a call that was made alone."""
    calls = items(steps, 0, "tool_calls")
    printed = text(steps, 1, "content") if len(calls) == 1 else ""
    exited = re.search(r"exited with code (\d{1,9})|failed with exit code: (\d{1,9})", printed[:1000])
    for call in calls:
        given = at(call, "args")
        arguments = {name: decoded(value) for name, value in given.items()} if isinstance(given, dict) else None
        yield ToolCall(text(call, "name"), arguments, False, printed, int(exited[1] or exited[2]) if exited else None)


def _workspace(log: str) -> str | None:
    """The log names no workspace, so this is the folder of the first prompt or command that has one."""
    for step in transcripts.rows(log, 0, b'cwd\\"', b'"Cwd"'):
        metadata = text(step, "content").partition("<ADDITIONAL_METADATA>")[2].partition("</")[0]
        for found in (folder(decoded(metadata), "cwd"), *(folder(call.given, "Cwd") for call in _calls([step]))):
            if found:
                return found
    return None


HOST = Antigravity()
