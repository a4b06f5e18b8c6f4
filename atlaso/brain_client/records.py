"""Records out of the brain's replies. A reply of another shape is passing trouble, never data."""

from typing import Any

from atlaso.auth import replies
from atlaso.domain.records import Record
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.scrubbing.scrubber import scrub


def objects_in(reply: dict[str, Any], field: str) -> list[dict[str, Any]]:
    found = reply.get(field)
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        raise replies.unexpected()
    return found


def records_in(reply: dict[str, Any], field: str = "results") -> list[Record]:
    return [as_record(fields) for fields in objects_in(reply, field)]


def as_record(fields: dict[str, Any]) -> Record:
    required = [fields.get(name) for name in ("id", "text", "kind", "scope", "stated_at", "created_at")]
    optional = [fields.get(name) or "" for name in ("client_id", "project", "bank", "tool", "session", "replaced_by")]
    tags = fields.get("tags")
    if not isinstance(tags, list) or not all(isinstance(value, str) for value in (*required, *optional, *tags)):
        raise replies.unexpected()
    record = Record(
        id=fields["id"],
        client_id=fields.get("client_id") or fields["id"],
        text=scrub(valid_unicode(fields["text"])),  # it may be older than a pattern, or from another client
        kind=fields["kind"],
        scope=fields["scope"],
        project=fields.get("project") or None,
        bank=fields.get("bank") or None,
        tool=fields.get("tool") or None,
        session=fields.get("session") or None,
        tags=tags,
        stated_at=fields["stated_at"],
        created_at=fields["created_at"],
        replaced_by=fields.get("replaced_by") or None,
    )
    if isinstance(fields.get("score"), int | float):
        record["score"] = fields["score"]
    return record
