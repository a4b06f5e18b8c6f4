"""Whether a record may be put before a model unasked. The brain and the local copy both decide it here."""

import time
from typing import NamedTuple

from atlaso.domain.records import Record, replacement, timestamp


class Situation(NamedTuple):
    """The chat that would be given the record. Which projects and banks it can see is settled before this."""

    session: str | None = None


def withheld(record: Record, situation: Situation) -> str | None:
    """The reason, in the words that `atlaso why` prints, or None if it may be given."""
    if record["replaced_by"]:
        return replacement(record)
    if has_ended(record):
        return "no longer holds"
    if record["kind"] in ("episode", "summary") and situation.session and record["session"] == situation.session:
        return "from this very chat"
    return None


def has_ended(record: Record) -> bool:
    """An end date with no time holds through that day."""
    end = record.get("ends_at", "")
    return bool(end) and end < timestamp(time.time())[: len(end)]
