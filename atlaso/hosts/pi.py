"""Pi. Its hooks are the callbacks of an extension, which sends payloads in Claude Code's shape."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import headless, transcripts
from atlaso.hosts.base.events import EventKind, PastTurn, ToolCall
from atlaso.hosts.base.headless import Headless, ProgramAnswer, ProgramRequest, ProgramRun
from atlaso.hosts.base.host import PluginHost, Tools
from atlaso.hosts.base.payload import Env, Payload, at, folder, joined, of_type, spoken, text
from atlaso.hosts.base.transcripts import Entry, Returned, TreeRow

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget


class PiCall(Headless):
    PROGRAM = "pi"

    def command(self, request: ProgramRequest) -> ProgramRun:
        arguments = ["--print", "--mode", "json", "--no-session", "--no-tools", "--no-extensions", "--no-mcp"]
        arguments += ["--no-skills", "--no-context-files", "--no-prompt-templates", "--thinking", "off", "--offline"]
        return ProgramRun([*arguments, "--system-prompt", headless.INSTRUCTIONS_FILE, *request.model_option()])

    def answer(self, printed: str, folder: str) -> ProgramAnswer:
        messages = [row.get("message") for row in of_type("message_end", headless.events(printed))]
        replies = [message for message in messages if at(message, "role") == "assistant"] or [{}]
        tokens = sum(headless.total(at(reply, "usage"), "totalTokens") for reply in replies)
        return ProgramAnswer(joined(at(replies[-1], "content")), tokens, text(replies[-1], "errorMessage"))


class Pi(PluginHost):
    TITLE = "Pi"
    HOME_NAMES = ("~",)
    ASKS_BEFORE_MCP_CALLS = False
    PROGRAMS = ("pi",)
    HEADLESS = PiCall()
    AFTER_SETUP = "Restart Pi, or enter /reload."
    FOLDER, PROJECT_FOLDER = ".pi/agent", ".pi"
    FOLDER_VARIABLE = "PI_CODING_AGENT_DIR"
    SHELL_VARIABLES = ("PI_SESSION_ID",)
    TEMPLATE_FOLDERS = ("prompts",)
    TOOLS: ClassVar[Tools] = {"command": ["bash", "powershell"], "read": ["read"], "edit": ["edit", "write"]}
    EXIT_CODE_LINE = r"Command exited with code (\d{1,9})\s*\Z"
    TRANSCRIPTS = ("**/*.jsonl",)

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        """The extension says whether Pi has an interface, as it has in a terminal and under an editor.

        No transcript says so, and an import therefore takes a run that the hooks did not see for a person's.
        """
        return payload.get("shows") is False

    def unwrapped(self, content: object) -> str:
        """A skill, and each file named with `@`, is pasted before the prompt."""
        whole = joined(content)
        while pasted := re.match(r'<(skill|file) name="', whole):
            whole = whole.partition(f"</{pasted[1]}>")[2].lstrip()
        return spoken(whole)

    def tool_call(self, name: str, payload: Payload) -> ToolCall:
        """Pi drops an `@` before a path, and expands `~`."""
        call = super().tool_call(name, payload)
        path = text(call.given, "path")
        if not path.startswith(("@", "~/")):
            return call
        return call._replace(given={**payload["tool_input"], "path": os.path.expanduser(path.removeprefix("@"))})

    def transcripts_folder(self, env: Env) -> str:
        return env.get("PI_CODING_AGENT_SESSION_DIR") or f"{self.folder(env)}/sessions"

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        meta = transcripts.first_row(path)
        forked_at = text(meta, "timestamp") if meta.get("parentSession") else ""
        rewound = self.rewinds(path, start).prompts
        for row in transcripts.rows(path, start):
            message, moment = row.get("message"), transcripts.seconds(row.get("timestamp"))
            content = at(message, "content")
            match at(message, "role") if text(row, "timestamp") >= forked_at else None:
                case "user":
                    turn = PastTurn(text(meta, "id"), self.unwrapped(content), "", None, folder(meta, "cwd"), moment)
                    yield turn._replace(rewound=text(row, "id") in rewound)
                case "assistant":
                    yield spoken(content)
                    yield from (transcripts.called(call, "arguments") for call in of_type("toolCall", content))
                case "toolResult":
                    call = ToolCall("", None, at(message, "isError") is True, text(content, 0, "text"))
                    yield Returned(text(message, "toolCallId"), call, moment)

    def tree(self, path: str, start: int) -> Iterator[TreeRow]:
        return map(_node, transcripts.rows(path, start, b'"parentId"'))

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        return [
            site.asset(f"{site.root}/extensions/atlaso.js", "assets/pi-extension.js"),
            site.mcp_server(f"{site.root}/mcp.json", exposure="direct"),
            site.skill(),
        ]


def _node(row: Payload) -> TreeRow:
    id_, parent = text(row, "id"), row.get("parentId")
    if row.get("type") == "branch_summary":
        return TreeRow(id_, parent, "rewind")
    if at(row, "message", "role") == "user":
        return TreeRow(id_, parent, "prompt")
    # After a move to before the first prompt, a change of model or the system's message may be the new root.
    return TreeRow(id_, parent, "rewind" if parent is None else "other")


HOST = Pi()
