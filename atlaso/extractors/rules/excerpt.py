"""Chooses the few sentences that say a thing completely: with its subject, its literals and its reason."""

import re
from math import log

from atlaso.extractors.rules.classifier import Model, message_features, score
from atlaso.extractors.rules.cues import read
from atlaso.extractors.rules.sentences import Sentence, join, shorten, split

MAX_SENTENCES = 80  # of a longer message, the start and the end are judged
RELATED = -2.5  # log-odds above which a neighbour of a statement is taken to be part of it
CLOSING_BONUS = 2.0  # an investigation ends with its result


def is_filler(text: str) -> bool:
    """A bare go-ahead, thanks, greeting or slash command: nothing that could be a session's goal."""
    if re.match(r"\s*/[A-Za-z][\w:-]*(?:\s|$)", text):
        return True
    reading = read(text.strip())
    empty = {"filler", "please", "again", "this", "choice", "<pause>", "<number>", "and", "the", "with", "for"}
    rest = [tag for tag in reading.tags if empty.isdisjoint(tag.split("+"))]
    if len(rest) == 1 and reading.has("filler"):  # "yes, fix it"
        return rest[0] not in ("<name>", "<literal>", "<code>", "<quote>", "<unspaced>")
    return not rest


class Message:
    """The sentences of a prompt or a reply, scored by one model. A sentence is known by its place."""

    def __init__(self, text: str, model: Model, prompt_traits: frozenset[str] = frozenset()) -> None:
        self.sentences = judged_sentences(text)
        self.readings = [read(sentence.text) for sentence in self.sentences]
        # Among many sentences one scores high by chance, so a long message needs more evidence.
        handicap = 0.5 * log(max(len(self.sentences) / 3, 1))
        self.scores = [score(model, found) - handicap for found in message_features(self.sentences, prompt_traits)]

    def above(self, threshold: float) -> list[int]:
        """Best first."""
        places = [place for place, odds in enumerate(self.scores) if odds > threshold]
        return sorted(places, key=lambda place: -self.scores[place])

    def neighbours(self, place: int, reach: int = 1) -> list[int]:
        near = range(max(place - reach, 0), min(place + reach + 1, len(self.sentences)))
        paragraph = self.sentences[place].paragraph
        return [other for other in near if other != place and self.sentences[other].paragraph == paragraph]

    def support(self, place: int) -> list[int]:
        """The sentences that give this one its subject, its reason or its list."""
        own = self.sentences[place]
        opener = own.lead if own.lead.endswith((":", "：")) else own.text
        listed = [other for other, item in enumerate(self.sentences) if opener in (item.lead, item.text)]
        subject = [place - 1] if self.leans_back(place) and not is_filler(self.sentences[place - 1].text) else []
        return subject + listed + [other for other in self.neighbours(place) if self._adds_fact(other)]

    def leans_back(self, place: int) -> bool:
        """Whether it needs the sentence before: it opens with "it" or "so", or names nothing itself."""
        reading = self.readings[place]
        names = any(tag[0] == "<" and tag not in ("<pause>", "<number>") for tag in reading.tags)
        needs_subject = reading.opens_with("this", "because") or not (names or reading.has("system", "style"))
        return needs_subject and place - 1 in self.neighbours(place)

    def is_aside(self, place: int) -> bool:
        sentence = self.sentences[place]
        return sentence.asks or is_filler(sentence.text) or self.readings[place].opens_with("offer")

    def finding(self, threshold: float, limit: int) -> str:
        """The passage that best states a finding, or "" if no sentence scores above the threshold."""
        places = self.above(threshold)
        if not places:
            return ""
        last = max(self.sentences[place].paragraph for place in places)
        best = max(places, key=lambda at: self.scores[at] + CLOSING_BONUS * (self.sentences[at].paragraph == last))
        around = [other for other in self.neighbours(best, reach=3) if other in places or self._adds_fact(other)]
        # What must be done, and by which name, is what a later reader needs most.
        around.sort(key=lambda at: (not self._is_specific(at), abs(at - best)))
        elsewhere = [place for place in places if self.readings[place].has("must", "trap", "decided")]
        causes = [
            place for place, reading in enumerate(self.readings) if reading.has("cause") and self._adds_fact(place)
        ]
        return self.text([best, *around, *causes, *elsewhere, *self.support(best)], limit)

    def text(self, wanted: list[int], limit: int) -> str:
        """As many of the wanted sentences as fit, the most wanted first, in their own order."""
        taken: dict[str, int] = {}
        room = limit
        for place in wanted:
            text = self.sentences[place].text
            if text not in taken and (len(text) <= room or not taken):
                taken[text] = place
                room -= len(text) + 2
        return shorten(join(sorted(taken, key=taken.__getitem__)), limit)

    def _is_specific(self, place: int) -> bool:
        reading = self.readings[place]
        named = bool(re.search(r"[a-z][A-Z]", self.sentences[place].text))
        return named or reading.has("must", "cause") or not {"<literal>", "<code>"}.isdisjoint(reading.tags)

    def _adds_fact(self, place: int) -> bool:
        reading = self.readings[place]
        if self.is_aside(place) or (reading.has("once", "passed", "fine") and not reading.has("must", "cause")):
            return False
        if self._is_specific(place) or reading.has("because", "changed", "versus", "onward", "forbid", "never"):
            return True
        if reading.opens_with("task", "please", "did"):
            return self.scores[place] > RELATED or not {"<name>", "<number>"}.isdisjoint(reading.tags)
        return len(reading.tags) > 3


def judged_sentences(text: str) -> list[Sentence]:
    sentences = split(text)
    if len(sentences) <= MAX_SENTENCES:
        return sentences
    return sentences[: MAX_SENTENCES // 2] + sentences[-MAX_SENTENCES // 2 :]
