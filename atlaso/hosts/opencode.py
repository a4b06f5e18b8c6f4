"""OpenCode. Its hooks are the callbacks of a plugin, so the payloads here are those of `opencode-plugin.js`."""

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from atlaso.errors import BadInput
from atlaso.hosts import Payload
from atlaso.hosts.base import actions, output, transcripts
from atlaso.hosts.base.events import Event, PastTurn
from atlaso.hosts.base.payload import at, decoded, folder, items, joined, spoken, text

if TYPE_CHECKING:
    from atlaso.hosts.base.config import ConfigEntry, InstallTarget

TITLE = "OpenCode"
PROGRAMS = ("opencode",)
AFTER_SETUP = "Restart OpenCode."
SAMPLE = "chat.message", {"input": {"sessionID": "sample"}, "output": {"parts": [{"type": "text", "text": "Hello"}]}}
TURN_IDS_IN_TRANSCRIPT = True

_MESSAGES = """
    SELECT message.id, message.session_id, message.time_created, json_extract(message.data, '$.role'), session.directory
    FROM message JOIN session ON session.id = message.session_id
    WHERE session.parent_id IS NULL AND json_extract(message.data, '$.summary') IS NOT 1
    ORDER BY message.session_id, message.time_created, message.id
"""
_TEXT_PARTS = "SELECT data FROM part WHERE message_id = ? AND json_extract(data, '$.type') = 'text' ORDER BY id"


def parse(event_name: str, payload: Payload) -> Event | None:
    if not (session := text(payload, "input", "sessionID") or text(payload, "properties", "sessionID")):
        return None
    event = Event("start", "opencode", session, folder(payload, "directory"))
    match event_name:
        case "session.created":
            return event._replace(delivery="sure")
        case "chat.message":
            turn, prompt = text(payload, "output", "message", "id") or None, _typed(items(payload, "output", "parts"))
            return event._replace(kind="prompt", turn=turn, prompt=prompt, delivery="sure")
        case "tool.execute.after":
            call = text(payload, "input", "callID") or None
            return event._replace(kind="action", actions=_actions(payload), action_id=call)
        case "session.idle":
            return event._replace(kind="reply", reply=spoken(payload.get("reply")))
        case "session.compacted":
            return event._replace(kind="compact")
    return None


def _typed(parts: list[object]) -> str:
    """`opencode run` puts quotes round the prompt. Parts marked synthetic are attached files or our own notes."""
    prompt = joined([part for part in parts if at(part, "type") == "text" and not at(part, "synthetic")])
    inside = prompt[1:-1]
    if prompt == f'"{inside}"' and '"' not in inside.replace('\\"', ""):
        prompt = inside.replace('\\"', '"')
    return spoken(prompt)


def _actions(payload: Payload) -> actions.Actions:
    name, given, result = text(payload, "input", "tool"), at(payload, "input", "args"), payload.get("output")
    if name == "bash":
        return actions.command(text(given, "command"), bool(at(result, "metadata", "exit")), text(result, "output"))
    if name in ("edit", "multiedit", "write"):
        return actions.edit(text(given, "filePath"))
    if name == "apply_patch":
        return actions.patch(text(given, "patchText"))
    if isinstance(at(result, "content"), list):  # only an MCP server answers in blocks
        server, _, tool = name.partition("_")
        return actions.mcp(server, tool, at(result, "isError") is True, joined(at(result, "content")))
    return ()


def respond(event_name: str, context: str, notice: str) -> str:
    if not context + notice or not shows_notice(event_name):
        return ""
    return output.dumps({"context": output.with_notice(context, notice)})


def shows_notice(event_name: str) -> bool:
    return event_name in ("session.created", "chat.message")


def read_transcript(path: str, start: int = 0) -> Iterator[PastTurn]:
    return transcripts.turns(_said(path))


def _said(path: str) -> Iterator[PastTurn | str]:
    import sqlite3
    from contextlib import closing
    from urllib.parse import quote

    try:
        with closing(sqlite3.connect(f"file:{quote(path)}?mode=ro", uri=True)) as database:
            for message, session, created, role, directory in database.execute(_MESSAGES):
                parts = [decoded(data) for (data,) in database.execute(_TEXT_PARTS, (message,))]
                if role == "user":
                    yield PastTurn(session, _typed(parts), "", message, folder(directory), transcripts.seconds(created))
                else:
                    yield spoken(parts)
    except sqlite3.Error as error:
        raise BadInput(f"{path} cannot be read as OpenCode's history ({error}); upgrade atlaso or OpenCode") from None


def find_transcripts(env: Mapping[str, str]) -> Iterator[str]:
    return transcripts.find(env.get("XDG_DATA_HOME") or f"{transcripts.home(env)}/.local/share", "opencode/opencode.db")


def _folder(site: "InstallTarget") -> str:
    return f"{site.env.get('XDG_CONFIG_HOME') or f'{site.home}/.config'}/opencode"


def traces(site: "InstallTarget") -> list[str]:
    return [_folder(site), f"{site.home}/.opencode"]


def config(site: "InstallTarget") -> list["ConfigEntry"]:
    root = f"{site.project}/.opencode" if site.project else _folder(site)
    plain = f"{site.project or root}/opencode.json"
    file = f"{plain}c" if os.path.exists(f"{plain}c") and not os.path.exists(plain) else plain
    return [
        site.asset(f"{root}/plugins/atlaso.js", "opencode-plugin.js"),
        site.mcp_server(file, "mcp", {"type": "local", "command": site.mcp_argv}),
        site.skill(f"{root}/skills"),
    ]


def obstacles(site: "InstallTarget") -> Iterator[str]:
    if site.env.get("OPENCODE_PURE", "").lower() in ("1", "true"):
        yield "OPENCODE_PURE is set, so OpenCode loads no plugin; unset it"
