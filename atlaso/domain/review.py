"""Which notes want a look from their user."""

from atlaso.domain.records import Record, writer_of

NEW = "New"


def reason(record: Record) -> str | None:
    """In a few words, or None. Keeping a note makes it the user's own, so it is new only once."""
    if record["kind"] != "note" or record["replaced_by"]:
        return None
    return NEW if writer_of(record) != "user" and "transcript" not in record["tags"] else None
