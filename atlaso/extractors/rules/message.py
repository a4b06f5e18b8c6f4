"""A prompt or a reply as sentences that have been read, and the passage that says one of them completely."""

import re
from collections.abc import Iterable
from functools import cached_property

from atlaso.extractors.rules.cues import Reading, read
from atlaso.extractors.rules.pasted import without_command
from atlaso.extractors.rules.sentences import Sentence, join, shorten, split

MAX_SENTENCES = 80  # of a longer message, the start and the end are read
NAMES = ("<name>", "<title>", "<literal>", "<code>", "<quote>")

# A path from the top of one machine is cut to its last two parts.
_LONG_PATH = r"(?<![\w/\\:~.])@?(?:[A-Z]:)?(?:[/\\][\w.-]{1,60}+){3,20}?[/\\]([\w.-]++)[/\\]([\w.-]++)(?![/\\])"
_MENTIONS = r"^(?:@\S+ +)+(?=[A-Z])"  # files attached ahead of the sentence
_LINK = r"\[([^\[\]]{1,100})\]\([^()\s]{1,400}\)"


def is_filler(text: str) -> bool:
    """A bare go-ahead, thanks, greeting or slash command."""
    reading = read(without_command(text).strip())
    empty = {"filler", "please", "again", "this", "choice", "<pause>", "<number>", "and", "the", "with", "for"}
    rest = [tag for tag in reading.tags if empty.isdisjoint(tag.split("+"))]
    if len(rest) == 1 and reading.has("filler"):  # "yes, fix it"
        return rest[0] not in (*NAMES, "<unspaced>")
    return not rest


def names_something(reading: Reading) -> bool:
    return any(tag in NAMES for tag in reading.tags)


class Message:
    """A sentence is known by its place."""

    def __init__(self, text: str) -> None:
        sentences = split(re.sub(_LINK, r"\1", text))
        if len(sentences) > MAX_SENTENCES:
            sentences = sentences[: MAX_SENTENCES // 2] + sentences[-MAX_SENTENCES // 2 :]
        self.sentences: list[Sentence] = [
            sentence._replace(text=re.sub(_LONG_PATH, r"…/\1/\2", sentence.text)) for sentence in sentences
        ]
        self.places = range(len(self.sentences))

    @cached_property
    def readings(self) -> list[Reading]:
        return [read(re.sub(_MENTIONS, "", sentence.text)) for sentence in self.sentences]

    def beside(self, place: int, step: int) -> int | None:
        """The sentence before or after this one in its paragraph, unless that is a question or a pleasantry."""
        other = place + step
        if other not in self.places or self.sentences[other].paragraph != self.sentences[place].paragraph:
            return None
        return None if self.is_aside(other) else other

    def is_aside(self, place: int) -> bool:
        sentence = self.sentences[place]
        return sentence.asks or is_filler(sentence.text) or self.readings[place].opens_with("offer")

    def items(self, place: int) -> list[int]:
        """The list that this sentence opens."""
        opener = self.sentences[place].text
        if not opener.endswith((":", "：")):
            return []
        listed = [other for other in self.places[place + 1 :] if self.sentences[other].lead == opener]
        return listed or list(self.places[place + 1 : place + 4])

    def text(self, wanted: Iterable[int | None], limit: int) -> str:
        """As many of the wanted sentences as fit, the most wanted first, in their own order."""
        taken: dict[str, int] = {}
        room = limit
        for place in wanted:
            if place is None:
                continue
            text = self.sentences[place].text
            if text not in taken and (len(text) <= room or not taken):
                taken[text] = place
                room -= len(text) + 2
        return shorten(join(sorted(taken, key=taken.__getitem__)), limit)
