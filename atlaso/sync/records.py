"""Records out of the brain's replies. A reply of another shape is passing trouble, never data."""

from typing import Any

from atlaso.auth import replies
from atlaso.records import COLUMNS, Record, checked_details, record_from
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.scrubbing.scrubber import scrub_stored

_NEVER_EMPTY = ("id", "text", "kind", "scope", "stated_at", "created_at")


def objects_in(reply: dict[str, Any], field: str) -> list[dict[str, Any]]:
    found = reply.get(field)
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        raise replies.unexpected()
    return found


def records_in(reply: dict[str, Any], field: str = "results") -> list[Record]:
    return [as_record(fields) for fields in objects_in(reply, field)]


def as_record(fields: dict[str, Any]) -> Record:
    tags = fields.get("tags")
    texts = [fields.get(name) or (None if name in _NEVER_EMPTY else "") for name in COLUMNS if name != "tags"]
    if not isinstance(tags, list) or not all(isinstance(value, str) for value in (*texts, *tags)):
        raise replies.unexpected()
    try:
        details = checked_details(fields, valid_unicode)
    except ValueError:
        raise replies.unexpected() from None
    record = record_from(fields, details)
    record["client_id"] = record["client_id"] or record["id"]
    record["text"] = scrub_stored(valid_unicode(record["text"]))  # it may predate a pattern, or be another client's
    if isinstance(fields.get("score"), int | float):
        record["score"] = fields["score"]
    return record
