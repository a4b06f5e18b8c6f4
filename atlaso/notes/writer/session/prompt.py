"""What the model is sent, cut to fit its context."""

import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from atlaso.domain.records import NOTE_TYPES, Record, timestamp
from atlaso.extractors import Episode

INSTRUCTIONS = files(__package__).joinpath("instructions.txt").read_text(encoding="utf-8")
SUMMARY_PARTS = ("goal", "done", "dropped", "next")
_BYTES_A_TOKEN = 3  # prose takes 4, but code and most scripts take fewer
_MOST_ANSWER_TOKENS = 8_000
_USER_BYTES, _AGENT_BYTES, _EARLIER_BYTES, _NOTE_BYTES = 4_500, 2_600, 400, 600


def _object(**properties: object) -> dict[str, Any]:
    """OpenAI's strict mode wants every property required."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


_TEXT = {"type": "string"}
_OPERATION = _object(
    op={**_TEXT, "enum": ["add", "update", "confirm", "retire"]},
    **dict.fromkeys(("note", "exchange", "quote", "text"), _TEXT),
    type={**_TEXT, "enum": list(NOTE_TYPES)},
    personal={"type": "boolean"},
    files={"type": "array", "items": _TEXT},
    ends=_TEXT,
)
SCHEMA = _object(
    operations={"type": "array", "items": _OPERATION}, summary=_object(**dict.fromkeys(SUMMARY_PARTS, _TEXT))
)


class WriterPrompt(NamedTuple):
    """The model sees short labels in place of ids, since it copies those more surely."""

    data: str
    episodes: dict[str, Episode]
    notes: dict[str, Record]


def answer_tokens(context: int) -> int:
    return min(context // 4, _MOST_ANSWER_TOKENS)


def build(new: Sequence[Episode], earlier: Sequence[Episode], notes: Sequence[Record], context: int) -> WriterPrompt:
    """Takes as many of `new` and of `notes` as fit in `context` tokens, from the first on, and at least one episode."""
    room = (context - answer_tokens(context)) * _BYTES_A_TOKEN - _size(INSTRUCTIONS)
    listed = _fitting([_note(f"N{n}", note, new[-1]) for n, note in enumerate(notes, 1)], room // 3)
    before = [_exchange(episode, _EARLIER_BYTES, _EARLIER_BYTES) for episode in reversed(earlier)]
    data: dict[str, Any] = {"notes": listed, "earlier": _fitting(before, room // 6)[::-1]}
    data |= {"date": timestamp(new[0].at)[:10], "exchanges": []}
    room -= _size(data)
    entries = [{"id": f"E{n}", **_exchange(episode, _USER_BYTES, _AGENT_BYTES)} for n, episode in enumerate(new, 1)]
    share = room
    while not (exchanges := _fitting(entries, room)) and (share := share * 3 // 4):
        entries = [{"id": "E1", **_exchange(new[0]._replace(details={}), share * 2 // 3, share // 3)}]
    return WriterPrompt(
        _json(data | {"exchanges": exchanges}),
        {entry["id"]: episode for entry, episode in zip(exchanges, new, strict=False)},
        {entry["id"]: note for entry, note in zip(listed, notes, strict=False)},
    )


def _note(label: str, note: Record, last: Episode) -> dict[str, Any]:
    marks = {"personal": note["scope"] == "personal", "locked": note["kind"] == "rule"}
    marks["later"] = note["stated_at"] > timestamp(last.at)
    fields = {"id": label, "text": _cut(note["text"], _NOTE_BYTES), **marks, "gone": note.get("missing")}
    return {name: value for name, value in fields.items() if value}


def _exchange(episode: Episode, user_bytes: int, agent_bytes: int) -> dict[str, Any]:
    fields: dict[str, Any] = {"user": _cut(episode.prompt, user_bytes), "agent": _cut(episode.reply, agent_bytes)}
    fields |= {"files": episode.details.get("files", [])[:5], "commands": episode.details.get("commands", [])[:5]}
    return {name: value for name, value in fields.items() if value}


def _cut(text: str, most_bytes: int) -> str:
    """Keeps both ends, since the point of a long message is more often there than in the middle."""
    raw, half = text.encode(), most_bytes // 2
    return (
        text if len(raw) <= most_bytes else (raw[:half] + b" [...] " + raw[len(raw) - half :]).decode(errors="ignore")
    )


def _fitting(entries: list[dict[str, Any]], room: int) -> list[dict[str, Any]]:
    for count, entry in enumerate(entries):
        if (room := room - _size(entry) - 2) < 0:
            return entries[:count]
    return entries


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _size(value: object) -> int:
    return len(_json(value).encode())
