"""Gemini CLI."""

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

TITLE = "Gemini CLI"
PROGRAMS = ("gemini",)
AFTER_SETUP = "Start a new session. Hooks run once you have trusted the folder."
SAMPLE = "BeforeAgent", {"session_id": "sample", "prompt": "Is memory working?"}
TURN_IDS_IN_TRANSCRIPT = False

_EDITORS = ("replace", "write_file")
# PreCompress is left out: it fires before every model request, whether or not anything is compressed.
_MATCHERS = {
    "SessionStart": "",
    "BeforeAgent": "",
    "AfterTool": f"^(run_shell_command|{'|'.join(_EDITORS)}|mcp_.*)$",
    "AfterAgent": "",
    "SessionEnd": "",
}


def parse(event_name: str, payload: Payload) -> Event | None:
    if not (session := text(payload, "session_id")):
        return None
    event = Event("start", "gemini", session, folder(payload, "cwd"))
    match event_name:
        case "SessionStart":
            return event._replace(delivery="sure", fresh_context=payload.get("source") != "resume")
        case "BeforeAgent":
            return event._replace(kind="prompt", prompt=_typed(payload.get("prompt")), delivery="sure")
        case "AfterTool":
            return event._replace(kind="action", actions=_actions(payload))
        case "AfterAgent":
            reply = spoken(payload.get("prompt_response")).removeprefix("[no response text]")
            return event._replace(kind="reply", prompt=_typed(payload.get("prompt")), reply=reply)
        case "SessionEnd":
            return event._replace(kind="end")
    return None


def _typed(content: object) -> str:
    """Files named with `@` are pasted after the prompt."""
    return spoken(joined(content).partition("\n--- Content from referenced files ---")[0])


def _actions(payload: Payload) -> actions.Actions:
    name, given, result = text(payload, "tool_name"), payload.get("tool_input"), payload.get("tool_response")
    failed, error = bool(at(result, "error")), text(result, "error", "message")
    if name == "run_shell_command":
        exited = re.search(r"\nExit Code: -?[1-9]\d*\n(?:.*\n){0,3}.*\Z", text(result, "llmContent")[-400:])
        return actions.command(text(given, "command"), failed or bool(exited), error or text(result, "returnDisplay"))
    if name in _EDITORS:
        return actions.edit(text(given, "file_path"), failed)
    called = payload.get("mcp_context")
    return actions.mcp(text(called, "server_name"), text(called, "tool_name"), failed, error)


def respond(event_name: str, context: str, notice: str) -> str:
    return output.nested(event_name, context, notice) if shows_notice(event_name) else ""


def shows_notice(event_name: str) -> bool:
    return event_name in ("SessionStart", "BeforeAgent")


def read_transcript(path: str, start: int = 0) -> Iterator[PastTurn]:
    return transcripts.turns(_said(path, start))


def _said(path: str, start: int) -> Iterator[PastTurn | str]:
    if path.endswith(".json"):  # older releases wrote one document
        meta, rows = transcripts.head(path), transcripts.messages(path)
    else:
        meta, rows = next(transcripts.rows(path), {}), transcripts.rows(path, start)
    if meta.get("kind") == "subagent":
        return
    session, workspace, last = text(meta, "sessionId") or transcripts.stem(path), _workspace(path), ""
    for row in rows:
        content = at(row, "content")
        if at(row, "type") == "gemini":
            yield spoken(content)
        elif at(row, "type") == "user" and not any(at(part, "functionResponse") for part in items(content)):
            if not last or text(row, "id") != last:  # a row is written again each time it is updated
                yield PastTurn(session, _typed(content), "", None, workspace, transcripts.seconds(row.get("timestamp")))
            last = text(row, "id")


def _workspace(transcript: str) -> str | None:
    try:
        with open(os.path.join(os.path.dirname(transcript), "../.project_root"), encoding="utf-8") as file:
            return folder(file.read(4096).strip())
    except (OSError, ValueError):
        return None


def find_transcripts(env: Mapping[str, str]) -> Iterator[str]:
    return transcripts.find(_folder(env), "tmp/*/chats/session-*.json", "tmp/*/chats/session-*.jsonl")


def _folder(env: Mapping[str, str]) -> str:
    return f"{env.get('GEMINI_CLI_HOME') or transcripts.home(env)}/.gemini"


def _root(site: "InstallTarget") -> str:
    return f"{site.project}/.gemini" if site.project else _folder(site.env)


def traces(site: "InstallTarget") -> list[str]:
    return [_folder(site.env)]


def config(site: "InstallTarget") -> list["ConfigEntry"]:
    file = f"{_root(site)}/settings.json"
    # Timeouts are in milliseconds. A missing command blocks the prompt here, as it would once the data folder is gone.
    return [
        *(site.grouped_hook(file, event, 10_000, matcher, suffix=" || true") for event, matcher in _MATCHERS.items()),
        site.mcp_server(file, "mcpServers", site.mcp_command),
        site.skill(f"{_root(site)}/skills"),
    ]


def obstacles(site: "InstallTarget") -> Iterator[str]:
    yield from site.unreadable(f"{_root(site)}/settings.json", TITLE, ("comments", "bytes that are not UTF-8"))
    for root in dict.fromkeys((_folder(site.env), _root(site))):
        if at(site.read(f"{root}/settings.json"), "hooksConfig", "enabled") is False:
            yield f"{root}/settings.json sets hooksConfig.enabled to false, so no hook runs; remove that setting"
