"""What the tools return. Stored text is always inside the block that marks it as data."""

import json
import os
from itertools import groupby

from atlaso.client.public import Found
from atlaso.domain import render
from atlaso.domain.records import Record
from atlaso.settings.table import data_folder
from atlaso.store.account import why_offline

_SNIPPET = 44


def index(found: Found, next_offset: int | None = None) -> str:
    """A short line for each record, under a heading for each run of the same day and kind."""
    lines = []
    for heading, run in groupby(found.records, lambda record: f"{record['stated_at'][:10]} {record['kind']}:"):
        lines += [heading, *(f"{r['id']} {_replaced(r)}{_snippet(r['text'])}" for r in run)]
    more = f"\nMore: offset={next_offset}" if found.has_more and next_offset else ""
    return _answer(found, lines) + more


def timeline(found: Found, centre: str) -> str:
    def entry(record: Record) -> str:
        mark, when = "* " * (record["id"] == centre.lower()), record["stated_at"][:16].replace("T", " ")
        return f"{mark}{record['id']} {when} {record['kind']} {_snippet(record['text'], 2 * _SNIPPET)}"

    return _answer(found, [entry(record) for record in found.records])


def notes(found: Found) -> str:
    lines = [
        f"{r['id']} {r['stated_at'][:10]} {r['scope']} {r['kind']}: {_replaced(r)}{render.checked_text(r)}"
        for r in found.records
    ]
    return _answer(found, lines)


def full(found: Found, wanted: list[str]) -> str:
    lines = [
        json.dumps({name: value for name, value in record.items() if value and name != "client_id"}, ensure_ascii=False)
        for record in found.records
    ]
    missing = len({id_.lower() for id_ in wanted}) - len(found.records)
    return _answer(found, lines) + f"\n{missing} of the ids are unknown or forgotten." * bool(missing and lines)


def _answer(found: Found, lines: list[str]) -> str:
    offline = f"From the local copy, since {why_offline(data_folder(os.environ))}.\n" if found.offline else ""
    return offline + (render.fenced(lines) if lines else "Nothing found.")


def _replaced(record: Record) -> str:
    return f"(replaced by {record['replaced_by']}) " if record["replaced_by"] else ""


def _snippet(text: str, limit: int = _SNIPPET) -> str:
    text = render.one_line(text)
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
