"""Codex."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from atlaso.hosts import Payload
from atlaso.hosts.base import actions, output, transcripts
from atlaso.hosts.base.events import Event, PastTurn
from atlaso.hosts.base.payload import at, folder, items, joined, spoken, text

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget

TITLE = "Codex"
PROGRAMS = ("codex",)
AFTER_SETUP = "Start `codex` and trust the atlaso hooks when it asks, or under /hooks. Until then it skips them."
SAMPLE = "UserPromptSubmit", {"session_id": "sample", "prompt": "Is memory working?"}
TURN_IDS_IN_TRANSCRIPT = True

# Codex trusts a hook by a hash of its entry, so any change here makes every user review it again.
_TIMEOUTS = {"SessionStart": 10, "UserPromptSubmit": 10, "PostToolUse": 10, "Stop": 10, "SessionEnd": 3}
_TAIL = 256 * 1024


def parse(event_name: str, payload: Payload) -> Event | None:
    if not (session := text(payload, "session_id")):
        return None
    subagent = bool(payload.get("agent_id"))
    turn = None if subagent else text(payload, "turn_id") or None
    event = Event("start", "codex", session, folder(payload, "cwd"), turn)
    transcript = text(payload, "transcript_path") or None
    match event_name:
        case "PostToolUse":
            call = text(payload, "tool_use_id") or None
            return event._replace(kind="action", actions=_actions(payload), action_id=call)
        case _ if subagent:
            return None
        case "SessionStart":
            return event._replace(delivery="sure", fresh_context=payload.get("source") != "resume")
        case "UserPromptSubmit":
            return event._replace(kind="prompt", prompt=_typed(payload.get("prompt")), delivery="sure")
        case "Stop":
            return event._replace(
                kind="reply", reply=spoken(payload.get("last_assistant_message")), transcript=transcript
            )
        case "SessionEnd":
            return event._replace(kind="end", transcript=transcript)
    return None


def _typed(content: object) -> str:
    """The editor extension puts the open files and the selection before what the user wrote."""
    prompt = spoken(content)
    if prompt.startswith("# Context from my IDE setup:"):
        return prompt.rpartition("## My request for Codex:")[2].strip()
    return prompt


def _actions(payload: Payload) -> actions.Actions:
    name, result = text(payload, "tool_name"), payload.get("tool_response")
    given = text(payload, "tool_input", "command")
    if name == "Bash":
        return actions.command(given, _command_failed(payload), text(result))
    if name == "apply_patch":
        return actions.patch(given, re.match("Exit code: [1-9]", text(result)) is not None)
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        return actions.mcp(server, tool, at(result, "isError") is True, joined(at(result, "content")))
    return ()


def _command_failed(payload: Payload) -> bool:
    """The payload has no exit code. The transcript's last rows have."""
    path, call = text(payload, "transcript_path"), text(payload, "tool_use_id")
    if not os.path.isfile(path):
        return False
    try:
        last = transcripts.rows(path, os.path.getsize(path) - _TAIL, lambda line: b'"CommandExecution"' in line)
        return any(at(row, "payload", "item", "exit_code") for row in last if at(row, "payload", "item", "id") == call)
    except OSError:
        return False


def respond(event_name: str, context: str, notice: str) -> str:
    return output.nested(event_name, context, notice) if shows_notice(event_name) else ""


def shows_notice(event_name: str) -> bool:
    return event_name in ("SessionStart", "UserPromptSubmit")


def read_transcript(path: str, start: int = 0) -> Iterator[PastTurn]:
    return transcripts.turns(_said(path, start))


def _said(path: str, start: int) -> Iterator[PastTurn | str]:
    """From the `event_msg` rows. The `response_item` rows mix the user's words with the harness's."""
    meta = at(next(transcripts.rows(path), None), "payload")
    if at(meta, "source", "subagent") or at(meta, "thread_source") == "subagent":
        return
    session = text(meta, "id") or transcripts.stem(path)[-36:]
    workspace, turn = folder(meta, "cwd"), None
    for row in transcripts.rows(path, start, lambda line: b'"event_msg"' in line or b'"turn_context"' in line):
        body = row.get("payload")
        turn = text(body, "turn_id") or turn
        if row.get("type") == "turn_context":
            workspace = folder(body, "cwd") or workspace
        # Older releases wrote `user_message` and `agent_message`.
        kind = text(body, "item", "type") if at(body, "type") == "item_completed" else text(body, "type")
        content = items(body, "item", "content") or text(body, "message")
        if kind in ("UserMessage", "user_message"):
            yield PastTurn(session, _typed(content), "", turn, workspace, transcripts.seconds(row.get("timestamp")))
        elif kind in ("AgentMessage", "agent_message"):
            yield spoken(content)


def find_transcripts(env: Mapping[str, str]) -> Iterator[str]:
    return transcripts.find(_folder(env), "archived_sessions/**/rollout-*.jsonl", "sessions/**/rollout-*.jsonl")


def _folder(env: Mapping[str, str]) -> str:
    return env.get("CODEX_HOME") or f"{transcripts.home(env)}/.codex"


def _root(site: "InstallTarget") -> str:
    return f"{site.project}/.codex" if site.project else _folder(site.env)


def traces(site: "InstallTarget") -> list[str]:
    return [_folder(site.env)]


def config(site: "InstallTarget") -> list["ConfigEntry"]:
    root = _root(site)
    return [
        *(site.grouped_hook(f"{root}/hooks.json", event, timeout) for event, timeout in _TIMEOUTS.items()),
        site.mcp_server(f"{root}/config.toml", "mcp_servers", site.mcp_command),
        site.skill(f"{root}/skills"),
    ]


def obstacles(site: "InstallTarget") -> Iterator[str]:
    file, settings = f"{_root(site)}/hooks.json", f"{_folder(site.env)}/config.toml"
    document, states = site.read(file), at(site.read(settings), "hooks", "state")
    yield from site.unreadable(file, TITLE)
    for key in sorted(document.keys() - {"hooks", "description"}):
        yield f"{file} has the key {key!r}, so Codex ignores the whole file; remove that key"
    untrusted = []
    for event in _TIMEOUTS:
        snake = re.sub("(?<=[a-z])(?=[A-Z])", "_", event).lower()
        for group, entry in enumerate(items(document, "hooks", event)):
            for index, handler in enumerate(items(entry, "hooks")):
                names = (f"{path}:{snake}:{group}:{index}" for path in (file, os.path.realpath(file)))
                state = next(filter(None, (at(states, name) for name in names)), None)
                trusted = at(state, "trusted_hash") and at(state, "enabled") is not False
                if at(handler, "command") == site.command(event) and not trusted:
                    untrusted.append(event)
    if untrusted:
        which = "" if len(untrusted) == len(_TIMEOUTS) else f" for {', '.join(untrusted)}"
        yield f"Codex skips the atlaso hooks{which} until you trust them; start `codex` and trust them under /hooks"
