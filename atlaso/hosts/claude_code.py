"""Claude Code."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from atlaso.hosts import Payload
from atlaso.hosts.base import actions, output, transcripts
from atlaso.hosts.base.events import Event, PastTurn
from atlaso.hosts.base.payload import at, folder, spoken, text

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget

TITLE = "Claude Code"
PROGRAMS = ("claude",)
AFTER_SETUP = "Start a new session. Hooks run once you have trusted the folder."
SAMPLE = "UserPromptSubmit", {"session_id": "sample", "prompt": "Is memory working?"}
TURN_IDS_IN_TRANSCRIPT = True

_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_RECORDED = f"^(Bash|{'|'.join(_EDITORS)}|mcp__.*)$"
_MATCHERS = {
    "SessionStart": "",
    "UserPromptSubmit": "",
    "PostToolUse": _RECORDED,
    "PostToolUseFailure": _RECORDED,
    "Stop": "",
    "SessionEnd": "",
}


def parse(event_name: str, payload: Payload) -> Event | None:
    if not (session := text(payload, "session_id")):
        return None
    event = Event("start", "claude-code", session, folder(payload, "cwd"), text(payload, "prompt_id") or None)
    transcript = text(payload, "transcript_path") or None
    match event_name:
        case "SessionStart":
            return event._replace(turn=None, delivery="sure", fresh_context=payload.get("source") != "resume")
        case "UserPromptSubmit" if not payload.get("agent_id"):
            return event._replace(kind="prompt", prompt=spoken(payload.get("prompt")), delivery="sure")
        case "PostToolUse" | "PostToolUseFailure":
            done = _actions(payload, failed=event_name == "PostToolUseFailure")
            return event._replace(kind="action", actions=done, action_id=text(payload, "tool_use_id") or None)
        case "Stop":
            return event._replace(
                kind="reply", reply=spoken(payload.get("last_assistant_message")), transcript=transcript
            )
        case "SessionEnd":
            return event._replace(kind="end", transcript=transcript)
    return None


def _actions(payload: Payload, failed: bool) -> actions.Actions:
    name, given, error = text(payload, "tool_name"), payload.get("tool_input"), text(payload, "error")
    if name == "Bash":
        return actions.command(text(given, "command"), failed, error)
    if name in _EDITORS:
        return actions.edit(text(given, "file_path") or text(given, "notebook_path"), failed)
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        return actions.mcp(server, tool, failed, error)
    return ()


def respond(event_name: str, context: str, notice: str) -> str:
    # Context returned from Stop would start the model again.
    return output.nested(event_name, context, notice) if shows_notice(event_name) else ""


def shows_notice(event_name: str) -> bool:
    return event_name in ("SessionStart", "UserPromptSubmit")


def read_transcript(path: str, start: int = 0) -> Iterator[PastTurn]:
    return transcripts.turns(_said(path, start))


def _said(path: str, start: int) -> Iterator[PastTurn | str]:
    for row in transcripts.rows(path, start, lambda line: b'"message"' in line and b'"tool_result"' not in line):
        if any(map(row.get, ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage"))):
            continue
        said = spoken(at(row, "message", "content"))
        if row.get("type") == "assistant" and at(row, "message", "model") != "<synthetic>":
            yield said
        elif row.get("type") == "user":
            yield PastTurn(
                session=text(row, "sessionId") or transcripts.stem(path),
                prompt="" if row.get("promptSource") == "system" else said,
                reply="",
                turn=text(row, "promptId") or None,
                workspace=folder(row, "cwd"),
                at=transcripts.seconds(row.get("timestamp")),
            )


def find_transcripts(env: Mapping[str, str]) -> Iterator[str]:
    return transcripts.find(_folder(env), "projects/*/*.jsonl")


def _folder(env: Mapping[str, str]) -> str:
    return env.get("CLAUDE_CONFIG_DIR") or f"{transcripts.home(env)}/.claude"


def traces(site: "InstallTarget") -> list[str]:
    return [_folder(site.env)]


def config(site: "InstallTarget") -> list["ConfigEntry"]:
    if site.project:
        root, servers = f"{site.project}/.claude", f"{site.project}/.mcp.json"
    else:
        root, servers = _folder(site.env), f"{site.env.get('CLAUDE_CONFIG_DIR') or site.home}/.claude.json"
    return [
        *(site.grouped_hook(f"{root}/settings.json", event, 10, matcher) for event, matcher in _MATCHERS.items()),
        site.mcp_server(servers, "mcpServers", {"type": "stdio", **site.mcp_command}),
        site.skill(f"{root}/skills"),
    ]


def obstacles(site: "InstallTarget") -> Iterator[str]:
    files = [f"{_folder(site.env)}/settings.json"]
    if site.project:
        files += [f"{site.project}/.claude/settings.json", f"{site.project}/.claude/settings.local.json"]
    hooks_file = f"{site.project}/.claude/settings.json" if site.project else files[0]
    yield from site.unreadable(hooks_file, TITLE, ("a byte order mark", "UTF-16 text", "bytes that are not UTF-8"))
    for file in files:
        if at(site.read(file), "disableAllHooks") is True:
            yield f"{file} sets disableAllHooks, so no hook runs; remove that setting"
