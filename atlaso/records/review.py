"""Which notes want a look from their user."""

from datetime import date

from atlaso.records import Record, outdated
from atlaso.records.authority import is_vouched_for
from atlaso.records.tags import TRANSCRIPT

NEW, UNUSED = "New", "Unused for half a year"
_UNUSED_DAYS = 180


def looked_at(record: Record) -> str:
    """When its user last kept or mended it; empty if never."""
    return max(record.get("kept_at", ""), record.get("edited_at", ""))


def reason(record: Record, today: str, last_used: str = "") -> str | None:
    """In a few words, or None. A note is new until the user keeps or edits it."""
    if record["kind"] not in ("note", "rule") or record["replaced_by"] or TRANSCRIPT in record["tags"]:
        return None
    if why := outdated(record):
        return why[0].upper() + why[1:]
    alive_at = max(record["stated_at"], record.get("confirmed_at", ""), looked_at(record), last_used)
    if (
        record["kind"] == "note"
        and (date.fromisoformat(today[:10]) - date.fromisoformat(alive_at[:10])).days > _UNUSED_DAYS
    ):
        return UNUSED
    return None if is_vouched_for(record) else NEW
