"""Cursor: the editor and its CLI."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from atlaso.hosts import Payload
from atlaso.hosts.base import actions, output, transcripts
from atlaso.hosts.base.events import Event, PastTurn
from atlaso.hosts.base.payload import at, decoded, folder, joined, spoken, text

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget

TITLE = "Cursor"
PROGRAMS = ("cursor", "cursor-agent")
AFTER_SETUP = "Restart Cursor."
SAMPLE = "beforeSubmitPrompt", {"conversation_id": "sample", "cursor_version": "0", "prompt": "Is memory working?"}
TURN_IDS_IN_TRANSCRIPT = False

_HOOKED = (
    *("sessionStart", "beforeSubmitPrompt", "postToolUse", "postToolUseFailure", "afterMCPExecution"),
    *("afterAgentResponse", "stop", "preCompact", "sessionEnd"),
)
_KNOWN = (
    *_HOOKED,
    *("preToolUse", "beforeShellExecution", "afterShellExecution", "beforeMCPExecution", "beforeReadFile"),
    *("afterFileEdit", "afterAgentThought", "subagentStart", "subagentStop", "workspaceOpen"),
    *("beforeTabFileRead", "afterTabFileEdit"),
)
_EDITORS = ("Write", "Edit", "StrReplace", "Delete")
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_TIMESTAMP = r"<timestamp>\w+, (\w{3})\w* (\d\d?), (\d{4}), (\d\d?):(\d\d)\s([AP])M \(UTC(?:([+-])(\d\d?):?(\d\d)?)?\)"


def _own_name(event_name: str) -> str:
    """Cursor also runs Claude Code's hooks, which know the event by that tool's name."""
    return "beforeSubmitPrompt" if event_name == "UserPromptSubmit" else event_name[:1].lower() + event_name[1:]


def parse(event_name: str, payload: Payload) -> Event | None:
    if not (session := text(payload, "conversation_id") or text(payload, "session_id")):
        return None
    workspace = folder(payload, "workspace_roots", 0)
    event = Event("start", "cursor", session, workspace, text(payload, "generation_id") or None)
    transcript = text(payload, "transcript_path") or None
    match _own_name(event_name):
        case "sessionStart":
            return event._replace(turn=None, delivery="unsure", fresh_context=True)
        case "beforeSubmitPrompt":
            return event._replace(kind="prompt", prompt=spoken(payload.get("prompt")), delivery="unsure")
        case "postToolUse" | "postToolUseFailure" as name:
            done = _actions(payload, failed=name == "postToolUseFailure")
            call = text(payload, "tool_use_id") or None
            return event._replace(kind="action", actions=done, action_id=call, delivery="sure")
        case "afterMCPExecution":  # postToolUse reports the same call, but without the server's name
            result = decoded(payload.get("result_json"))
            server, tool = text(payload, "mcp_server_name"), text(payload, "tool_name")
            done = actions.mcp(server, tool, at(result, "isError") is True, joined(at(result, "content")))
            return event._replace(kind="action", actions=done)
        case "afterAgentResponse":
            return event._replace(kind="reply", reply=spoken(payload.get("text")))
        case "stop":
            return event._replace(kind="reply", transcript=transcript)
        case "preCompact":
            return event._replace(kind="compact")
        case "sessionEnd":
            return event._replace(kind="end", transcript=transcript)
    return None


def _actions(payload: Payload, failed: bool) -> actions.Actions:
    name, given = text(payload, "tool_name"), payload.get("tool_input")
    if name == "Shell":
        result = decoded(payload.get("tool_output"))
        printed = text(payload, "error_message") or text(result, "output")
        return actions.command(text(given, "command"), failed or bool(at(result, "exitCode")), printed)
    if name in _EDITORS:
        return actions.edit(text(given, "file_path") or text(given, "path"), failed)
    return ()


def respond(event_name: str, context: str, notice: str) -> str:
    name = _own_name(event_name)
    if name not in ("sessionStart", "beforeSubmitPrompt", "postToolUse", "postToolUseFailure") or not context + notice:
        return ""
    shaped: dict[str, object] = {"additional_context": output.with_notice(context, notice)}
    if name == "beforeSubmitPrompt":
        shaped |= {"continue": True, "user_message": notice} if notice else {"continue": True}
    return output.dumps(shaped)


def shows_notice(event_name: str) -> bool:
    return _own_name(event_name) in ("sessionStart", "beforeSubmitPrompt")


def read_transcript(path: str, start: int = 0) -> Iterator[PastTurn]:
    return transcripts.turns(_said(path, start))


def _said(path: str, start: int) -> Iterator[PastTurn | str]:
    slug = os.path.basename(path.rpartition("/agent-transcripts/")[0])
    workspace, written = _unslugged("/", _slug(slug)) if slug else None, os.path.getmtime(path)
    for row in transcripts.rows(path, start):
        content = joined(at(row, "message", "content"))
        if row.get("role") == "assistant":
            # "[REDACTED]" stands where the model's thinking was.
            yield spoken(content.replace("\n\n[REDACTED]", "").removeprefix("[REDACTED]"))
        elif row.get("role") == "user" and content:
            # Attached files and the editor's state come before the query.
            _, opened, query = content.partition("<user_query>")
            prompt = spoken(query.rpartition("</user_query>")[0] or query if opened else content)
            yield PastTurn(transcripts.stem(path), prompt, "", None, workspace, _time_in(content) or written)


def _time_in(content: str) -> float | None:
    if not (found := re.search(_TIMESTAMP, content)):
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups()
    date = f"{year}-{_MONTHS.find(month) // 3 + 1:02}-{day:0>2}"
    clock = f"{int(hour) % 12 + 12 * (half == 'P'):02}:{minute}"
    return transcripts.seconds(f"{date}T{clock}{sign or '+'}{hours or '0':0>2}:{minutes or '00'}")


def _slug(name: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "-", name).strip("-")


def _unslugged(parent: str, slug: str) -> str | None:
    """The one folder under `parent` that Cursor would name so. A transcript has no other word of its workspace."""
    try:
        names = {name: _slug(name) for name in os.listdir(parent)}
    except OSError:
        return None
    if not slug:
        return parent
    found = {
        _unslugged(os.path.join(parent, name), slug[len(part) + 1 :])
        for name, part in names.items()
        if part and f"{slug}-".startswith(f"{part}-")
    } - {None}
    return found.pop() if len(found) == 1 else None


def find_transcripts(env: Mapping[str, str]) -> Iterator[str]:
    projects = f"{transcripts.home(env)}/.cursor/projects"
    return transcripts.find(projects, "*/agent-transcripts/*/*.jsonl", "*/agent-transcripts/*.jsonl")


def traces(site: "InstallTarget") -> list[str]:
    return [f"{site.home}/.cursor"]


def config(site: "InstallTarget") -> list["ConfigEntry"]:
    root = f"{site.project or site.home}/.cursor"
    hooks, bundle = f"{root}/hooks.json", []
    if site.plugin:
        root = f"{root}/plugins/local/atlaso"
        hooks = f"{root}/hooks/hooks.json"
        bundle = [site.asset(f"{root}/.cursor-plugin/plugin.json", "cursor-plugin.json")]
    return [
        *bundle,
        site.default(hooks, "version", 1),
        *(site.hook(hooks, event, 10) for event in _HOOKED),
        site.mcp_server(f"{root}/mcp.json", "mcpServers", site.mcp_command),
        site.asset(f"{root}/rules/atlaso-recall.mdc", "cursor-rule.mdc"),
        site.skill(f"{root}/skills"),
    ]


def obstacles(site: "InstallTarget") -> Iterator[str]:
    file = f"{site.project or site.home}/.cursor/hooks.json"
    events = at(site.read(file), "hooks")
    for event in events if isinstance(events, dict) and not site.plugin else ():
        if event not in _KNOWN:
            yield (
                f"{file} names the event {event!r}, and Cursor ignores the whole file if it does not know an event; "
                "check the spelling"
            )
