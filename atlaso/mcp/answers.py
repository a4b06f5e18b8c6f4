"""What the tools return. Stored text is always inside the block that marks it as data."""

import json
import os
from itertools import groupby
from typing import TYPE_CHECKING

from atlaso.client.public import Found
from atlaso.recall import provenance, render
from atlaso.records import Record, one_line, plain_id, replacement, shares
from atlaso.records.shares import Share
from atlaso.settings.table import data_folder
from atlaso.store.account import why_offline

if TYPE_CHECKING:
    from atlaso.notes.writer.in_chat import Assignment, Taken

_SNIPPET, _OF_AN_ACTION = 110, 56  # characters
_HEAD = 24
_USER = "the user"
NOTHING = "Nothing found."
_EFFECTS_OF_REPLACING = {
    "retired": "That retired the copy in team {team}, whose agents no longer get it.",
    "unshared": "That withdrew the old note's offer to team {team}.",
    "kept": "The user has left team {team}, which keeps its copy of the old note in force.",
}


def index(found: Found, next_offset: int | None = None, *, with_projects: bool = False) -> str:
    """A short line for each record, under a heading for each run of the same day and kind."""

    def heading_of(record: Record) -> str:
        place = f" in {record['project']}" if with_projects and record["project"] else ""
        return f"{record['stated_at'][:10]} {record['kind']}{place}:"

    lines, snippets = [], _snippets(found.records)
    for heading, run in groupby(found.records, heading_of):
        lines += [heading, *(f"{r['id']} {_state(r)}{snippets[r['id']]}" for r in run)]
    more = f"\nMore: offset={next_offset}" if found.has_more and next_offset else ""
    return _answer(found, lines) + more


def timeline(found: Found, centre: str) -> str:
    snippets = _snippets(found.records)

    def entry(record: Record) -> str:
        mark = "* " if record["id"].startswith(plain_id(centre)) else ""
        when = record["stated_at"][:16].replace("T", " ")
        return f"{mark}{record['id']} {when} {record['kind']} {_state(record)}{snippets[record['id']]}"

    return _answer(found, [entry(record) for record in found.records])


def notes(found: Found) -> str:
    lines = [
        f"{r['id']} {r['stated_at'][:10]} {r['scope']} {r['kind']}: {_state(r)}{render.checked_text(r)}"
        for r in found.records
    ]
    return _answer(found, lines)


def full(found: Found, wanted: list[str]) -> str:
    lines = []
    for record in found.records:
        fields = {**record, "client_id": None, "origin": provenance.in_full(record, _USER)}
        lines.append(json.dumps({name: value for name, value in fields.items() if value}, ensure_ascii=False))
    missing = sum(not any(r["id"].startswith(id_) for r in found.records) for id_ in set(map(plain_id, wanted)))
    remark = f"\n{missing} of the ids are unknown or forgotten." if missing and lines else ""
    return _answer(found, lines) + remark


def effects_on_teams(before: list[Share], after: list[Share], new_id: str) -> str:
    """Tells what replacing notes did to their copies. `before` are those notes' shares as they were until then."""
    said = ""
    having_it = {share["team"] for share in after if share["id"] == new_id}  # by automatic sharing
    for effect, team in dict.fromkeys(shares.effects(before, after, {share["id"] for share in before})):
        if effect in _EFFECTS_OF_REPLACING:
            said += " " + _EFFECTS_OF_REPLACING[effect].format(team=team)
            if effect != "kept" and team not in having_it:
                said += f" The new note is not shared; tell the user, who can `atlaso share {new_id} --team {team}`."
    return said


def offer(job: "Assignment | None") -> str:
    if not job:
        return "Nothing waits to be read or tidied in this project."
    return (
        f"Ticket {job['ticket']}. Unread exchanges in this project: {job['waiting']:,}.\n"
        "Do what these instructions say with the data below, from that data alone. Pass the JSON to `submit_notes` as "
        f"`answer`, with the ticket, even if it has no operations.\n\n{job['instructions']}\n{job['data']}"
    )


def taken(result: "Taken") -> str:
    stored, snippets = result["stored"], _snippets(result["stored"])
    lines = [f"Notes stored: {len(stored)}."]
    if stored:
        lines.append(render.fenced(f"{note['id']} {snippets[note['id']]}" for note in stored))
    if result["removed"]:
        lines.append(f"Replaced, merged or retired: {', '.join(result['removed'])}.")
    lines += [f"Refused: {reason}." for reason in result["refusals"]]
    lines.append(f"Unread exchanges in this project: {result['waiting']:,}.")
    lines.append("Call `unread_chats` for what is next." if result["more"] else "That was all.")
    return "\n".join(lines)


def _answer(found: Found, lines: list[str]) -> str:
    offline = f"From the local copy, since {why_offline(data_folder(os.environ))}.\n" if found.offline else ""
    return offline + (render.fenced(lines) if lines else NOTHING)


def _state(record: Record) -> str:
    marks = "; ".join(
        filter(None, [provenance.in_brief(record, _USER), replacement(record), render.branch_mark(record)])
    )
    return f"({marks}) " if marks else ""


def _snippets(records: list[Record]) -> dict[str, str]:
    """By id. Of texts that begin alike, each shows the place where it parts from the one that is most like it."""
    texts = {record["id"]: one_line(record["text"]) for record in records}
    snippets = {}
    for record in records:
        text, room = texts[record["id"]], _OF_AN_ACTION if record["kind"] == "observation" else _SNIPPET
        alike = max((_shared_start(text, other) for other in texts.values() if other != text), default=0)
        if len(text) > room and alike > room - _HEAD // 2:
            start = max(text.rfind(" ", 0, alike) + 1, alike - _HEAD // 2, _HEAD)
            text = f"{text[:_HEAD]}…{text[start:]}"
        snippets[record["id"]] = text if len(text) <= room else f"{text[: room - 1]}…"
    return snippets


def _shared_start(one: str, other: str) -> int:
    for place, (mine, theirs) in enumerate(zip(one, other, strict=False)):
        if mine != theirs:
            return place
    return min(len(one), len(other))
