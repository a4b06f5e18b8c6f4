"""Checking the model's answer. Nothing in it is believed unless its quote is found in the chat."""

import json
import re
import unicodedata
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from atlaso.domain.records import NOTE_TYPES, Details, Record, details_of, timestamp, writer_of
from atlaso.domain.times import seconds_of
from atlaso.extractors import Episode
from atlaso.notes.writer.calls import BadAnswer
from atlaso.notes.writer.session.prompt import SUMMARY_PARTS, WriterPrompt

MOST_OPERATIONS = 60
MOST_CHARACTERS = 600
_MOST_FILES = 5
_LEAST_QUOTED = 10  # bytes; fewer turn up anywhere, unless they are all that the user said


class Operation(NamedTuple):
    op: str
    episode: Episode
    source: Literal["user", "agent"]  # whose words the quote is
    note: Record | None
    text: str
    personal: bool
    details: Details


class CheckedAnswer(NamedTuple):
    operations: list[Operation]
    doubted: set[str]  # the episodes of operations that failed a check
    summary: dict[str, str]


def check(reply: str, prompt: WriterPrompt) -> CheckedAnswer:
    fields = _json_in(reply)
    proposed, summary = (
        [entry if isinstance(entry, dict) else {} for entry in fields["operations"]],
        fields.get("summary"),
    )
    if len(proposed) > MOST_OPERATIONS:
        raise BadAnswer(f"it gave {len(proposed)} operations, and {MOST_OPERATIONS} is the most")
    checked = [_checked(entry, prompt) for entry in proposed]
    sound = list(filter(None, checked))
    if 2 * len(sound) < len(proposed):
        raise BadAnswer(f"only {len(sound)} of its {len(proposed)} operations were well formed and quoted the chat")
    parts = {name: _text(summary, name)[:300] for name in SUMMARY_PARTS} if isinstance(summary, dict) else {}
    failed = [_text(entry, "exchange").upper() for entry, found in zip(proposed, checked, strict=True) if not found]
    doubted = {prompt.episodes[label].id for label in failed if label in prompt.episodes}
    return CheckedAnswer(list(filter(_is_allowed, sound)), doubted, parts)


def _json_in(reply: str) -> dict[str, Any]:
    """Models put code fences, remarks and their reasoning around it."""
    reply = reply.rpartition("</think>")[2]
    with suppress(ValueError, RecursionError):
        fields, _ = json.JSONDecoder(strict=False).raw_decode(reply, reply.index("{"))
        if isinstance(fields.get("operations"), list):
            return dict(fields)
    raise BadAnswer("its answer was not the JSON that was asked for")


def _checked(entry: dict[str, Any], prompt: WriterPrompt) -> Operation | None:
    op, text = _text(entry, "op").lower(), _text(entry, "text")
    note = None if op == "add" else prompt.notes.get(_text(entry, "note").upper())
    if op not in ("add", "update", "confirm", "retire") or (op != "add" and not note):
        return None
    if op in ("add", "update") and not (len(_letters(text)) >= _LEAST_QUOTED and len(text) <= MOST_CHARACTERS):
        return None
    cited = prompt.episodes.get(_text(entry, "exchange").upper())
    for episode in filter(None, (cited, *reversed(prompt.episodes.values()))):  # the label may be off by one
        if source := _who_said(_text(entry, "quote"), episode):
            personal = entry.get("personal") is True and source == "user"
            return Operation(op, episode, source, note, text, personal, _details(entry, episode, note))
    return None


def _who_said(quote: str, episode: Episode) -> Literal["user", "agent"] | None:
    parts = [_letters(part) for part in re.split(r"\.{3}|…", quote)]
    user = _letters(re.sub(r"(?m)^> .*", "", episode.prompt))  # an episode marks what was pasted
    others = _letters(episode.prompt + episode.reply + " ".join(episode.details.get("commands", [])))
    if max(map(len, parts)) < _LEAST_QUOTED:
        return "user" if user and b"".join(parts) == user else None
    if all(part in user for part in parts):
        return "user"
    return "agent" if all(part in others for part in parts) else None


def _letters(text: str) -> bytes:
    """A quote still counts if its case, spacing, punctuation or Markdown was changed."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold())).encode()


def _is_allowed(operation: Operation) -> bool:
    if not (note := operation.note) or operation.op == "confirm":
        return True
    if note["kind"] == "rule" or note["stated_at"] > timestamp(operation.episode.at):  # imported history is older
        return False
    return operation.source == "user" or not (writer_of(note) == "user" or "source:user" in note["tags"])


def _details(entry: dict[str, Any], episode: Episode, former: Record | None) -> Details:
    kept = details_of(former or {})
    known, said = [*episode.details.get("files", []), *kept.get("files", [])], f"{episode.prompt} {episode.reply}"
    named = [path for path in entry["files"] if isinstance(path, str)] if isinstance(entry.get("files"), list) else []
    files = [
        path for path in named if path in known or (re.fullmatch(r"\w[\w.@-]*(/[\w.@-]+)+", path) and path in said)
    ]
    kind, ends_at = _text(entry, "type").lower(), None
    with suppress(ValueError):
        ends_at = timestamp(seconds_of(_text(entry, "ends"), end_of_day=True))
    return details_of(
        {
            "type": kind if kind in NOTE_TYPES else kept.get("type"),
            "sources": list(dict.fromkeys([episode.id, *kept.get("sources", [])]))[:10],
            "files": list(dict.fromkeys(files))[:_MOST_FILES],
            "ends_at": ends_at,
        }
    )


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    return " ".join(value.encode(errors="ignore").decode().split()) if isinstance(value, str) else ""
