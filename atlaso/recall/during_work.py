"""Which notes come with a file that the agent opens, or with an error that it meets.

A file or an error always yields the same few, so that leaving out what was given leaves nothing.
"""

from collections.abc import Collection, Sequence

from atlaso.domain import failures
from atlaso.domain.authority import is_vouched_for
from atlaso.domain.prompts import key_words
from atlaso.domain.records import WRITERS, Record, writer_of
from atlaso.domain.teams import said_once
from atlaso.recall import anchors, score

MOST_NOTES = 2  # for one file, or one error
MOST_UNASKED = 2  # in one context, of the notes that come only because they are all that is known of a file
_FEW_FILES = 3  # a note on more than these is about none of them
_SHARED_WORDS = 3  # by which a note bears on the user's request
_QUOTED_WORDS = 3  # of an error, that a note must hold to be about it
_A_NAME = 12  # letters; a word this long tells one error from the rest by itself


def for_file(found: Sequence[Record], path: str, request: str) -> tuple[list[Record], list[Record]]:
    """Gives the notes that are due with this file, and else the one that may come unasked.

    What the user wrote of a file is always due. A busy file has many other notes, each on one of its features, and of
    those only one that bears on the user's `request` is due.
    """
    closeness = {note["id"]: anchors.closeness(note, path) for note in found}
    near = sorted(_best_first([n for n in found if closeness[n["id"]]]), key=lambda note: -closeness[note["id"]])
    the_users = list(filter(_is_the_users, near))
    others = [n for n in near if n not in the_users and _is_about_one_file(n, closeness[n["id"]])]
    best = max(others, key=lambda note: _shared_words(note, request, path), default=None)
    bearing = [best] if best and _shared_words(best, request, path) >= _SHARED_WORDS else []
    due = [*the_users, *bearing][:MOST_NOTES]
    return due, others if len(others) == 1 and not due else []


def word_to_look_up(signature: str) -> str | None:
    """Gives the word by which to find notes that quote an error, if enough of the error is its own."""
    words = failures.telling_words(signature)
    longest = max(words, key=len, default="")
    return longest if len(words) >= _QUOTED_WORDS or len(longest) >= _A_NAME else None


def for_error(found: Sequence[Record], signatures: Collection[str], first: str) -> list[Record]:
    """Gives the notes that explain one of a failure's errors, or that quote the `first`."""
    words = failures.telling_words(first) if word_to_look_up(first) else None
    about = [
        note
        for note in found
        if set(signatures) & set(note.get("errors", ())) or (words and words <= failures.telling_words(note["text"]))
    ]
    return _best_first(about)[:MOST_NOTES]


def _is_the_users(note: Record) -> bool:
    return is_vouched_for(note) or (writer_of(note) == "gate" and "source:user" in note["tags"])


def _is_about_one_file(note: Record, closeness: int) -> bool:
    return closeness == anchors.SPOKEN_OF or (closeness == anchors.LISTED and len(note["files"]) <= _FEW_FILES)


def _shared_words(note: Record, request: str, path: str) -> int:
    """The file's own name and the words of any talk about code do not count."""
    return len(key_words(note["text"]) & key_words(request) - key_words(path) - key_words(score.common_words()))


def _best_first(records: Sequence[Record]) -> list[Record]:
    newest = sorted({r["id"]: r for r in records}.values(), key=lambda record: record["stated_at"], reverse=True)
    return said_once(sorted(newest, key=lambda record: WRITERS.index(writer_of(record))))
