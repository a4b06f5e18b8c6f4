"""Notes that come from somewhere other than a chat: a commit, a document, or another program's memory."""

from typing import NamedTuple, cast

from atlaso.notes.polarity import polarity_tag
from atlaso.records import IMPORTED, MAX_TEXT, Details, Item, details_of, digest, scope_tags, timestamp
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.scrubbing.scrubber import scrub_to
from atlaso.settings import Settings


class Fact(NamedTuple):
    text: str
    at: float
    details: Details
    project: str | None = None  # None for a personal one
    tags: tuple[str, ...] = ()
    known_as: str = ""  # the wording from which its id follows, if that is not its text


def item_of(fact: Fact, settings: Settings) -> Item | None:
    """None if scrubbing leaves nothing. The id follows from the text, so that each import of it is the same note."""
    if not (text := scrub_to(valid_unicode(fact.text), MAX_TEXT, settings.scrub_patterns).strip()):
        return None
    known_as = scrub_to(valid_unicode(fact.known_as), MAX_TEXT, settings.scrub_patterns).strip() or text
    bank = settings.bank_for(None, fact.project, None)
    scope = scope_tags("project" if fact.project else "personal", fact.project)
    item: Item = {
        "client_id": digest("imported", fact.project, bank, known_as),
        "text": text,
        "kind": "note",
        "tags": [*scope, IMPORTED, *fact.tags, polarity_tag(text)],
        "bank": bank,
        "captured_at": timestamp(fact.at),
    }
    return cast(Item, {**item, **details_of(fact.details)})
