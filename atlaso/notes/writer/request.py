"""What the model is sent of a chat, made to fit its context."""

import json
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from atlaso.language import bans, prompts
from atlaso.notes.writer.calls import APPLIES, TEXT, TEXTS, ModelCall, answer_tokens, object_of
from atlaso.records import NOTE_TYPES, STATEMENT, Record, episodes, timestamp, writer_of
from atlaso.records.episodes import Episode, cut

INSTRUCTIONS = files(__package__).joinpath("reading.txt").read_text(encoding="utf-8")
OPS = ("add", "update", "confirm", "retire")
SUMMARY_PARTS = ("goal", "done", "dropped", "next")
_OPERATION = object_of(
    op={**TEXT, "enum": list(OPS)},
    **dict.fromkeys(("note", "exchange", "quote", "approval"), TEXT),
    mistake=TEXT,  # not stored: having to name one keeps the model from noting what the code shows
    subject=TEXT,
    text=TEXT,
    type={**TEXT, "enum": list(NOTE_TYPES)},
    applies=APPLIES,
    triggers=TEXTS,
    personal={"type": "boolean"},
    files=TEXTS,
    ends=TEXT,
    **dict.fromkeys(("on_commands", "bans", "protects"), TEXTS),
    again={"type": "boolean"},
)
SCHEMA = object_of(
    operations={"type": "array", "items": _OPERATION}, summary=object_of(**dict.fromkeys(SUMMARY_PARTS, TEXT))
)

_BYTES_A_TOKEN = 3  # prose takes 4, but code and most scripts take fewer
_REPORT, _EARLIER, _NOTE = 1_800, 300, 800  # characters of a reply that nobody took up, an earlier side, and a note
_SHORT_ANSWER = 60


class ReadingRequest(NamedTuple):
    """The model sees short labels in place of ids, since it copies those more surely."""

    call: ModelCall
    earlier: list[Episode]
    episodes: dict[str, Episode]
    notes: dict[str, Record]
    is_for_an_agent: bool = False  # a chat's own agent answers it, which may have read anything


def build(
    new: Sequence[Episode],
    earlier: Sequence[Episode],
    notes: Sequence[Record],
    context: int,
    refusals: Mapping[str, str] = {},
    said_before: Mapping[str, list[str]] = {},
) -> ReadingRequest:
    """Takes as many of `new` and of `notes` as fit in `context` tokens, from the first on, and at least one episode."""
    room = room_beside(INSTRUCTIONS, context)
    listed = fitting([_note(f"N{n}", note, new[-1]) for n, note in enumerate(notes, 1)], room // 3)
    before = _before(earlier, new[0], room // 4)
    data: dict[str, Any] = {"notes": listed, "earlier": before, "date": timestamp(new[0].at)[:10], "exchanges": []}
    room -= _size(data)
    entries = []
    for number, (episode, following) in enumerate(zip(new, [*new[1:], None], strict=True), 1):
        reply = episode.reply if following and _answers(following, episode) else cut(episode.reply, _REPORT)
        entry = _exchange(episode._replace(reply=reply), refusals.get(episode.id))
        entry |= without_empty({"said_before": said_before.get(episode.id)})
        entries.append({"id": f"E{number}", **entry, **_last_work(episode, following)})
    exchanges = fitting(entries, room) or [_squeezed(new[0], room)]
    return ReadingRequest(
        ModelCall(INSTRUCTIONS, as_json(data | {"exchanges": exchanges}), SCHEMA),
        list(earlier),
        {entry["id"]: episode for entry, episode in zip(exchanges, new, strict=False)},
        {entry["id"]: note for entry, note in zip(listed, notes, strict=False)},
    )


def room_beside(instructions: str, context: int) -> int:
    """Gives the bytes that are left for data."""
    return (context - answer_tokens(context)) * _BYTES_A_TOKEN - len(instructions.encode()) * 3 // 4


def fitting(entries: list[dict[str, Any]], room: int) -> list[dict[str, Any]]:
    for count, entry in enumerate(entries):
        room -= _size(entry) + 1
        if room < 0:
            return entries[:count]
    return entries


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def without_empty(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def is_the_users(note: Record) -> bool:
    """Says whether a note rests on the user's words, whoever worded it."""
    return writer_of(note) == "user" or "source:user" in note["tags"] or bool(note.keys() & {"kept_at", "edited_at"})


def _answers(episode: Episode, before: Episode) -> bool:
    """Says whether the user takes up the reply before, which is then a proposal that must be read whole."""
    said = episodes.typed(episode.prompt).strip()
    opening = re.split(r"[,.!:;\n]", said[:_SHORT_ANSWER], maxsplit=1)[0]
    takes_it_up = episodes.asks(before.reply) or prompts.is_go_ahead(opening) or len(said) < _SHORT_ANSWER
    return takes_it_up and "files" not in before.details


def _before(earlier: Sequence[Episode], first: Episode, room: int) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    for episode in reversed(earlier):
        is_proposal = not entries and _answers(first, episode)
        reply = cut(episode.reply, room * 2 // 3 if is_proposal else _EARLIER)
        entries.append(without_empty({"user": cut(episode.prompt, _EARLIER), "agent": reply}))
    if entries and _size(with_work := entries[0] | _last_work(earlier[-1], first)) < room:
        entries[0] = with_work
    return fitting(entries, room)[::-1]


def _last_work(episode: Episode, following: Episode | None) -> dict[str, Any]:
    """A ban may point at what the agent has just done."""
    if not following or not bans.banning(episodes.typed(following.prompt)[:_EARLIER]):
        return {}
    work = {"files": episode.details.get("files", [])[-5:], "commands": episode.details.get("commands", [])[-5:]}
    return without_empty(work)


def _note(label: str, note: Record, last: Episode) -> dict[str, Any]:
    fields = {
        "id": label,
        "text": cut(note["text"], _NOTE),
        "by": "user" if is_the_users(note) else "",
        "typed": STATEMENT in note["tags"] and writer_of(note) == "gate",
        "personal": note["scope"] == "personal",
        "locked": note["kind"] == "rule",
        "later": note["stated_at"] > timestamp(last.at),
        "gone": note.get("missing"),
    }
    return without_empty(fields)


def _exchange(episode: Episode, refusal: str | None = None) -> dict[str, Any]:
    work = {"files": episode.details.get("files", [])[:5], "commands": episode.details.get("commands", [])[:5]}
    return without_empty({"user": episode.prompt, "agent": episode.reply, **work, "refused": refusal})


def _squeezed(episode: Episode, room: int) -> dict[str, Any]:
    """Cuts an exchange that is too long for the model's context. The user's words keep most of the room."""
    characters = room
    while True:
        prompt = cut(episode.prompt, characters * 3 // 4)
        entry = {"id": "E1", **without_empty({"user": prompt, "agent": cut(episode.reply, characters - len(prompt))})}
        if _size(entry) <= room or characters < _SHORT_ANSWER:
            return entry
        characters = characters * 9 // 10


def _size(value: object) -> int:
    return len(as_json(value).encode())
