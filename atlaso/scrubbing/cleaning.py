"""The one way in: all text passes through here before it is cut, written, logged or sent."""

from collections.abc import Iterable, Sequence

from atlaso.records import Record
from atlaso.scrubbing.machine_text import strip_machine_text
from atlaso.scrubbing.scrubber import scrub, scrub_to

MAX_TURN_TEXT = 16_000  # characters of a prompt, and of a reply


def valid_unicode(text: str) -> str:
    """JSON can carry half of a surrogate pair, which SQLite and the models' APIs refuse."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "")


def clean(text: str, limit: int, patterns: Sequence[str]) -> str:
    return scrub_to(strip_machine_text(valid_unicode(text)), limit, patterns).strip() if text else ""


def scrubbed(records: Iterable[Record], patterns: Sequence[str]) -> list[Record]:
    """Scrubs stored records' texts and subjects anew. Do it before either is cut, as half a secret matches nothing."""
    return [
        {**record, "text": scrub(record["text"], patterns), "subject": scrub(record.get("subject", ""), patterns)}
        for record in records
    ]
