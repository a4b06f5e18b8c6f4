"""A sentence of the user's, with what the reasons for keeping it ask of it."""

import re
from typing import NamedTuple

from atlaso.extractors.rules.cues import Reading, read
from atlaso.extractors.rules.message import is_filler, names_something

_CLAUSE = r"[,;:](?= )|[，；：、—]| (?=so |but |because |or (?:it|they|else) )"
_UNSPACED = "<unspaced>"


class Said(NamedTuple):
    reading: Reading
    text: str
    alone: bool  # in a short message that is no answer to a long reply, so that it must make sense by itself
    brief: bool  # in a short message
    after_task: bool  # the sentence before it, or the one that opens its list, asks for work
    after_objection: bool
    amid_doubt: bool  # its message guesses, or complains

    def has(self, *kinds: str) -> bool:
        return self.reading.has(*kinds)

    def opens_with(self, *kinds: str) -> bool:
        return self.reading.opens_with(*kinds)

    @property
    def is_request(self) -> bool:
        if self.has(_UNSPACED):  # the verb may come last
            return self.has("task", "please", "wish")
        if self.opens_with_subject:
            return self.has("wish")
        return self.opens_with("task", "please", "ensure", "teach", "why") or self.has("wish")

    @property
    def opens_with_subject(self) -> bool:
        """What looks like a verb or a fault is a noun: "Search runs on", "deleted files go to", "errors are"."""
        verb = self.reading.places("is", "state", "must")[:1]
        return verb in ([1], [2]) and not {"the", "a", "an"} & {*self.reading.words[:2]} and not self.has("this", "i")

    @property
    def is_report(self) -> bool:
        """It tells what has happened, or what goes wrong."""
        if self.has("trouble", "symptom", "was"):
            return True
        return (self.has("error") or self.opens_with("did")) and not (self.opens_with_subject or self.has("state"))

    @property
    def names(self) -> bool:
        return names_something(self.reading)

    @property
    def points(self) -> bool:
        """At something that only this chat shows."""
        return self.has("choice", "below", "above") or self.reading.words[-1] in (
            "this",
            "that",
            "it",
            "those",
            "these",
        )

    @property
    def clauses(self) -> list["Said"]:
        parts = [self._replace(reading=read(clause), text=clause) for clause in re.split(_CLAUSE, self.text)]
        return [part for part in parts if len(part.reading.words) > 1 and not is_filler(part.text)]
