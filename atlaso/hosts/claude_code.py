"""Claude Code."""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from atlaso.hosts.base import actions, headless, transcripts
from atlaso.hosts.base.events import EventKind, PastTurn, ToolCall
from atlaso.hosts.base.headless import Headless, ProgramAnswer, ProgramRequest, ProgramRun
from atlaso.hosts.base.host import Events, Host, Tools, events_without
from atlaso.hosts.base.payload import Env, Payload, at, first_text, folder, items, joined, lines, of_type, spoken, text
from atlaso.hosts.base.transcripts import Entry, Returned, TreeRow

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget

_NOT_SAID = ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage")
_MARKERS = (b'"message"', b'"queue-operation"', b'"queued_command"')
# `sdk-ts` is not among them, because editors and apps that a person types in are built on it.
_SCRIPTS = ("sdk-cli", "sdk-py", "mcp", "claude-code-github")


class ClaudeCall(Headless):
    PROGRAM, VENDOR = "claude", "Anthropic, or the provider set there"
    CHEAP_MODELS = ("haiku",)

    def command(self, request: ProgramRequest) -> ProgramRun:
        """`--bare` would also turn hooks off, but it never reads a subscription's login."""
        arguments = ["-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence"]
        arguments += ["--effort", "low", "--output-format", "json", *request.model_option()]
        arguments += ["--system-prompt-file", headless.INSTRUCTIONS_FILE, "--json-schema", request.schema]
        return ProgramRun(arguments, {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_MAX_RETRIES": "2"})

    def answer(self, printed: str, folder: str) -> ProgramAnswer:
        result = (headless.events(printed) or [{}])[-1]  # the user's `verbose` makes it a list
        said, tokens = text(result, "result"), headless.total(result.get("usage"), *headless.ANTHROPIC_COUNTS)
        if result.get("is_error"):
            return ProgramAnswer("", tokens, said or text(result, "errors", 0) or text(result, "subtype"))
        structured = result.get("structured_output")
        return ProgramAnswer(said if structured is None else json.dumps(structured, ensure_ascii=False), tokens)


class ClaudeCode(Host):
    TITLE = "Claude Code"
    HOME_NAMES = ("${HOME}",)
    ALIASES = ("claude",)
    PROGRAMS = ("claude",)
    HEADLESS = ClaudeCall()
    AFTER_SETUP = "Start a new session. Hooks run once you have trusted the folder."
    FOLDER = PROJECT_FOLDER = ".claude"
    FOLDER_VARIABLE = "CLAUDE_CONFIG_DIR"
    WORKSPACE_VARIABLES = ("CLAUDE_PROJECT_DIR",)
    SHELL_VARIABLES = ("CLAUDE_CODE_CHILD_SESSION",)  # its editor extensions set CLAUDECODE in the user's terminals too
    RULES_FILE = "CLAUDE.md"
    EVENTS: ClassVar[Events] = {**events_without("PreCompact"), "PreToolUse": ("before", "sure")}
    SHOWS_NOTICES = SHOWS_LINES = True
    TOOLS: ClassVar[Tools] = {
        "command": ["Bash", "PowerShell", "Monitor"],
        "edit": ["Edit", "MultiEdit", "Write", "NotebookEdit"],
        "todo": ["TaskCreate", "TaskUpdate"],
        "read": ["Read"],
        "todos": ["TodoWrite"],
        "plan": ["ExitPlanMode"],
    }
    TAKES_SHELL = True
    TURN_KEY = "prompt_id"
    TURN_IDS_IN_TRANSCRIPT = True
    TRANSCRIPTS = ("projects/*/*.jsonl",)

    def is_scripted(self, kind: EventKind, payload: Payload, env: Env) -> bool | None:
        return env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith(_SCRIPTS)

    def task(self, payload: Payload) -> str:
        """The payload has none. Of subagents that start together, each is given all their tasks."""
        waiting = {}
        for row in transcripts.tail(text(payload, "transcript_path"), b'"tool_'):
            for block in items(row, "message", "content"):
                if text(block, "name") in ("Agent", "Task"):
                    waiting[text(block, "id")] = text(block, "input", "prompt")
                waiting.pop(text(block, "tool_use_id"), None)
        return "\n".join(waiting.values()) or text(payload, "prompt")

    def finished(self, call: ToolCall) -> ToolCall:
        if call.failed:
            return actions.with_exit_code(call, r"\A(?:Error: )?Exit code (\d{1,9})\n?")
        return call._replace(output=lines(text(call.result, "stdout"), text(call.result, "stderr")) or call.output)

    def entries(self, path: str, start: int, session: str | None) -> Iterator[Entry]:
        queue: list[str] = []
        rewound = self.rewinds(path, start).prompts
        turn = PastTurn(transcripts.stem(path), "", "")
        taken_in = ""  # some releases write a message typed meanwhile as a queue entry and as an attachment
        command = None  # a slash command, until the next row shows that it was meant for the model
        for row in transcripts.rows(path, start, *_MARKERS):
            if any(map(row.get, _NOT_SAID)) or row.get("type") == "progress" or (session and "forkedFrom" in row):
                continue
            content, moment = at(row, "message", "content"), transcripts.seconds(row.get("timestamp"))
            turn = turn._replace(
                session=first_text(row, "forkedFrom.sessionId", "sessionId") or turn.session,
                workspace=turn.workspace or folder(row, "cwd"),
                branch=text(row, "gitBranch") if row.get("gitBranch") not in (None, "", "HEAD") else turn.branch,
                at=moment,
                scripted=text(row, "entrypoint").startswith(_SCRIPTS) if "entrypoint" in row else turn.scripted,
            )
            if command and content:
                yield turn if joined(content).startswith("<local-command-std") else command
                command = None
            meanwhile = spoken(_typed_meanwhile(row, queue))
            if meanwhile and meanwhile != taken_in:
                yield turn._replace(prompt=meanwhile)
            if meanwhile or row.get("type") == "assistant":
                taken_in = meanwhile
            results = list(transcripts.blocks(content, moment))
            if row.get("type") == "assistant" and at(row, "message", "model") != "<synthetic>":
                yield spoken(content)
                yield from results
            elif results:
                for result in (entry for entry in results if isinstance(entry, Returned)):
                    yield result._replace(call=result.call._replace(result=row.get("toolUseResult")))
                if remark := spoken(content):  # typed when allowing the call
                    yield turn._replace(prompt=remark)
            elif row.get("type") == "user":
                # A fork gives the rows that it copies the `promptId` of its own first turn.
                turn = turn._replace(turn=first_text(row, "turnPromptId", "promptId") or None)
                if _is_prompt(row):  # what is taken back in a fork still stands in the chat that it was copied from
                    turn = turn._replace(rewound=text(row, "uuid") in rewound and "forkedFrom" not in row)
                if typed := _slash_command(joined(content)):
                    command = turn._replace(prompt=typed)
                else:
                    yield turn._replace(prompt=spoken(content) if _is_prompt(row) else "")
        if command:
            yield command

    def tree(self, path: str, start: int) -> Iterator[TreeRow]:
        """Older releases began a new root in the same file for another session, and for `/clear`.

        Two terminals that resume one chat make a new branch too, which cannot be told from a rewind.
        """
        session = None
        for row in transcripts.rows(path, start, b'"parentUuid"', b'"rewound"'):
            if row.get("isSidechain"):
                continue
            node = _node(row)
            is_first = node.parent is None and node.role == "prompt"
            if is_first and (row.get("sessionId") != session or _slash_command(joined(at(row, "message", "content")))):
                node = node._replace(parent="")
            session = row.get("sessionId")
            yield node

    def config(self, site: "InstallTarget") -> list["ConfigEntry"]:
        file, servers = f"{site.root}/settings.json", f"{site.env.get(self.FOLDER_VARIABLE) or site.home}/.claude.json"
        server = site.mcp_server(f"{site.project}/.mcp.json" if site.project else servers, type="stdio")
        hooks = {hook.event: hook for hook in site.hooks(file)}
        # Cursor translates a plain list of names, and no pattern.
        hooks["PreToolUse"] = hooks["PreToolUse"]._replace(group={"matcher": "|".join(site.guarded_tools)})
        return [*hooks.values(), site.approvals(file), server, site.skill()]

    def obstacles(self, site: "InstallTarget") -> Iterator[str]:
        yield from site.unreadable("settings.json", "a byte order mark", "UTF-16 text", "bytes that are not UTF-8")
        yield from site.switched_off("disableAllHooks", True, "settings.json", "settings.local.json")


def _is_prompt(row: Payload) -> bool:
    by_host = row.get("promptSource") == "system" or text(row, "origin", "kind") not in ("", "human")
    return row.get("type") == "user" and not (by_host or _has_results(row) or any(map(row.get, _NOT_SAID)))


def _has_results(row: Payload) -> bool:
    return bool(of_type("tool_result", at(row, "message", "content")))


def _node(row: Payload) -> TreeRow:
    if row.get("type") == "last-prompt" and row.get("rewound") is True:
        return TreeRow(f"cut at {row.get('cutUuid')}", row.get("leafUuid", ""), "rewind")
    id_, parent = text(row, "uuid"), row.get("parentUuid")
    is_compaction = row.get("isCompactSummary") or row.get("subtype") == "compact_boundary"
    if row.get("type") == "assistant" or is_compaction or _has_results(row):
        return TreeRow(id_, parent, "answer")
    return TreeRow(id_, parent, "prompt" if _is_prompt(row) else "other")


def _typed_meanwhile(row: Payload, queue: list[str]) -> object:
    """Gives a message that the running turn took in. One that waited for the turn's end has an ordinary row."""
    attached = row.get("attachment")
    if text(attached, "type") == "queued_command":
        by_user = text(attached, "commandMode") in ("", "prompt") and text(attached, "origin", "kind") in ("", "human")
        return at(attached, "prompt") if by_user and not at(attached, "isMeta") else ""
    match text(row, "operation"):
        case "enqueue":
            queue.append(joined(row.get("content")))
        case "popAll":  # taken back for editing
            queue.clear()
        case "dequeue" | "remove" as operation if queue:
            waited = queue.pop(0)
            return waited if operation == "remove" and "reason" not in row else ""  # else an attachment says if it was
    return ""


def _slash_command(content: str) -> str:
    """Gives it as it was typed, which is how a hook sees it."""
    name = content.startswith("<command-") and re.search("<command-name>/?([^<]+)", content)
    if not name:
        return ""
    arguments = content.partition("<command-args>")[2].rpartition("</command-args>")[0]
    return f"/{name[1]} {arguments}".strip()


HOST = ClaudeCode()
