"""Cursor's chats: a transcript for each newer one, and the editor's database for the older ones."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from atlaso.errors import BadInput
from atlaso.hosts.base import transcripts
from atlaso.hosts.base.events import PastTurn, ToolCall
from atlaso.hosts.base.payload import Payload, at, decoded, first_text, folder, items, joined, spoken, text
from atlaso.hosts.base.transcripts import Called, Entry, Returned
from atlaso.system import paths

if TYPE_CHECKING:
    import sqlite3

_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_TIMESTAMP = r"<timestamp>\w+, (\w{3})\w* (\d\d?), (\d{4}), (\d\d?):(\d\d)\s([AP])M \(UTC(?:([+-])(\d\d?):?(\d\d)?)?\)"
_CHATS = "SELECT substr(key, 14), value FROM cursorDiskKV WHERE key > 'composerData:' AND key < 'composerData;'"


def transcript(path: str, start: int) -> Iterator[Entry]:
    """It has the agent's calls and not their results, so of its work only the edits and the lists are known."""
    session, workspace, written = transcripts.stem(path), _workspace(path), os.path.getmtime(path)
    rows = _rows_of_text(path) if path.endswith(".txt") else transcripts.rows(path, start)
    for place, row in enumerate(rows):
        blocks = at(row, "message", "content")
        content = joined(blocks)
        if row.get("role") == "assistant":
            # "[REDACTED]" stands where the model's thinking was.
            yield spoken(content.replace("\n\n[REDACTED]", "").removeprefix("[REDACTED]"))
            calls = (block for block in items(blocks) if text(block, "name") not in ("", "Shell"))
            yield from (Returned("", ToolCall(call["name"], call.get("input"))) for call in calls)
            commands = (block for block in items(blocks) if text(block, "name") == "Shell")
            yield from (Called(f"{place}.{n}", "Shell", call.get("input")) for n, call in enumerate(commands))
        elif row.get("role") == "user" and content:
            # Attached files and the editor's state come before the query.
            before, opened, query = content.partition("<user_query>")
            if "<summary_content>" in before or "[Previous conversation summary]" in before:
                continue  # it quotes earlier queries, and the turn goes on
            prompt = spoken(query.rpartition("</user_query>")[0] or query if opened else content)
            yield PastTurn(session, prompt, "", None, workspace, _time_in(content) or written)


def _rows_of_text(path: str) -> Iterator[Payload]:
    """Reads the plain text that earlier releases wrote, as the rows of a newer transcript."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        _, *parts = re.split(r"(?m)^(user|assistant):\n", file.read(transcripts.MAX_ROW))
    for role, body in zip(parts[::2], parts[1::2], strict=True):
        said, *steps = re.split(r"(?m)^\[(?=Tool call\]|Tool result\]|Thinking\])", body)
        blocks: list[Payload] = [{"text": body if role == "user" else re.sub("(?s)<think>.*?</think>", "", said)}]
        for step in steps:
            if name := re.match(r"Tool call\] (\S+)", step):
                given = re.findall(r"(?m)^  (path|command): (.+)", step)
                blocks.append({"name": name[1], "input": dict(reversed(given))})
        yield {"role": role, "message": {"content": blocks}}


def older_chats(path: str, except_for: Collection[str]) -> Iterator[Entry]:
    workspaces = dict(_chats_by_workspace(os.path.join(os.path.dirname(path), "..", "workspaceStorage")))
    with transcripts.database(path, "Cursor") as database:
        for session, value in database.execute(_CHATS):
            chat = _json(value)
            if session in except_for or at(chat, "subagentInfo"):
                continue
            workspace = workspaces.get(session) or folder(chat, "workspaceIdentifier", "uri", "fsPath")
            moment = transcripts.seconds(at(chat, "createdAt"))
            headers = items(chat, "fullConversationHeadersOnly")
            keys = (f"bubbleId:{session}:{text(header, 'bubbleId')}" for header in headers)
            for message in items(chat, "conversation") or (_stored(database, "cursorDiskKV", key) for key in keys):
                said = spoken(first_text(message, "text", "rawText"))
                moment = transcripts.seconds(at(message, "createdAt") or at(message, "timestamp")) or moment
                workspace = workspace or folder(message, "workspaceProjectDir") or folder(message, "workspaceUris", 0)
                roots = tuple(folder(uri) or "" for uri in items(message, "workspaceUris"))
                turn = PastTurn(session, said, "", None, workspace, moment, other_folders=roots)
                yield turn if at(message, "type") == 1 else said


def _chats_by_workspace(storage: str) -> Iterator[tuple[str, str | None]]:
    for path in transcripts.find(storage, "*/state.vscdb"):
        workspace = folder(transcripts.document(os.path.join(os.path.dirname(path), "workspace.json")), "folder")
        with suppress(BadInput), transcripts.database(path, "Cursor") as database:  # its chats are then of no project
            for chat in items(_stored(database, "ItemTable", "composer.composerData"), "allComposers"):
                yield text(chat, "composerId"), workspace


def _stored(database: "sqlite3.Connection", table: str, key: str) -> object:
    row = database.execute(f"SELECT value FROM {table} WHERE key = ?", (key,)).fetchone()
    return _json(row and row[0])


def _json(value: object) -> object:
    return decoded(value.decode(errors="replace") if isinstance(value, bytes) else value)


def _workspace(path: str) -> str | None:
    """The CLI keeps it beside its chat. The editor has only the name of the transcripts' folder."""
    project = path.replace(os.sep, "/").rpartition("/agent-transcripts/")[0]
    for meta in transcripts.find(f"{project}/../../chats", f"*/{transcripts.stem(path)}/meta.json"):
        return folder(transcripts.document(meta), "cwd")
    slug = _slug(os.path.basename(project))
    drive = paths.native(f"/{slug[:1]}")
    if drive != f"/{slug[:1]}":  # on Windows the name begins with one
        return _unslugged(drive, slug[2:])
    return _unslugged("/", slug) if project else None


def _time_in(content: str) -> float | None:
    found = re.search(_TIMESTAMP, content)
    if not found:
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups()
    date = f"{year}-{_MONTHS.find(month) // 3 + 1:02}-{day:0>2}"
    clock = f"{int(hour) % 12 + (12 if half == 'P' else 0):02}:{minute}"
    return transcripts.seconds(f"{date}T{clock}{sign or '+'}{hours or '0':0>2}:{minutes or '00'}")


def _slug(name: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "-", name).strip("-")


def _unslugged(parent: str, slug: str) -> str | None:
    """Finds the one folder under `parent` that Cursor would name so."""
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
