"""Which notes come with a command that the agent runs, a file that it opens, or an error that it meets.

A file or an error always yields the same few, so that leaving out what was given leaves nothing.
"""

import math
from collections.abc import Collection, Sequence

from atlaso.binding.matching import is_command
from atlaso.binding.programs import programs
from atlaso.binding.shell import TooComplex
from atlaso.language import failures
from atlaso.language.prompts import key_words
from atlaso.recall import anchors, score
from atlaso.records import COMMIT, WRITERS, Record, writer_of
from atlaso.records.authority import is_vouched_for
from atlaso.records.visibility import said_once

MOST_NOTES = 2  # for one command, one file or one error
MOST_UNASKED = 2  # in one context, of the notes that come only because they are all that is known of a file
_FEW_FILES = 3  # a note on more than these is about none of them
_SHARED_WORDS, _BEARS = 3, 0.2  # by which a note bears on the user's request: in number, and as a cosine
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
    others = [note for note in near if note not in the_users and _is_about_it(note, closeness[note["id"]])]
    best = max(others, key=lambda note: _bearing(note, request, path), default=None)
    bearing = [best] if best and _bearing(best, request, path) >= _BEARS else []
    due = [*the_users, *bearing][:MOST_NOTES]
    return due, others if len(others) == 1 and not due and _stands_for_one_file(others[0]) else []


def for_command(found: Sequence[Record], script: str) -> list[Record]:
    try:
        started = programs(script)
    except TooComplex:
        return []

    def is_due(note: Record) -> bool:
        return any(is_command(program, command) for command in note.get("on_commands", ()) for program in started)

    return _best_first(list(filter(is_due, found)))[:MOST_NOTES]


def word_to_look_up(signature: str) -> str | None:
    """Gives the word by which to find notes that quote an error, if enough of the error is its own."""
    words = failures.telling_words(signature)
    longest = max(words, key=len, default="")
    return longest if len(words) >= _QUOTED_WORDS or len(longest) >= _A_NAME else None


def for_error(found: Sequence[Record], signatures: Collection[str], first: str) -> list[Record]:
    """Gives the notes that explain one of a failure's errors, or that quote the `first`."""
    words = failures.telling_words(first) if word_to_look_up(first) else None

    def is_about_it(note: Record) -> bool:
        met = set(signatures).intersection(note.get("errors", ()))
        quotes_it = words is not None and words <= failures.telling_words(note["text"])
        return quotes_it or any(failures.is_explained_by(note["text"], signature) for signature in met)

    return _best_first(list(filter(is_about_it, found)))[:MOST_NOTES]


def _is_the_users(note: Record) -> bool:
    return is_vouched_for(note) or (writer_of(note) == "gate" and "source:user" in note["tags"])


def _is_about_it(note: Record, closeness: int) -> bool:
    """A model's note often names a file only as the place where something was built."""
    has_few_files = closeness == anchors.LISTED and len(note["files"]) <= _FEW_FILES
    if COMMIT in note["tags"] or writer_of(note) != "session":
        return closeness == anchors.SPOKEN_OF or has_few_files
    return closeness == anchors.SPOKEN_OF and note.get("type") in ("constraint", "convention", "gotcha")


def _stands_for_one_file(note: Record) -> bool:
    """What the writer says of several files is about a kind of change, which this chat may not be making."""
    return writer_of(note) != "session" or len(note.get("files", ())) <= 1


def _bearing(note: Record, request: str, path: str) -> float:
    """The file's own name and the words of any talk about code do not count."""
    common = key_words(path) | key_words(score.common_words())
    said, asked = key_words(note["text"]) - common, key_words(request) - common
    shared = len(said & asked)
    return shared / math.sqrt(len(said) * len(asked)) if shared >= _SHARED_WORDS else 0


def _best_first(records: Sequence[Record]) -> list[Record]:
    newest = sorted({r["id"]: r for r in records}.values(), key=lambda record: record["stated_at"], reverse=True)
    return said_once(sorted(newest, key=lambda record: WRITERS.index(writer_of(record))))
