"""Whether a note says what holds, warns of something, or leaves a matter open."""

from typing import Literal

from atlaso.extractors.rules.cues import read
from atlaso.extractors.rules.sentences import split

Polarity = Literal["positive", "cautionary", "open"]


def polarity(text: str) -> Polarity:
    sentences = split(text)
    kinds = {kind for sentence in sentences for kind in read(sentence.text).kinds}
    if "open" in kinds or any(read(sentence.text).opens_with("todo") for sentence in sentences):
        return "open"
    if sentences and all(sentence.asks for sentence in sentences):
        return "open"
    return "positive" if kinds.isdisjoint(("never", "forbid", "trap", "trouble", "cause")) else "cautionary"
