"""Finds the sentences of a prompt that last, and the passage that makes each stand alone."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from atlaso.domain.records import NoteType
from atlaso.extractors.rules.cues import Reading, read
from atlaso.extractors.rules.message import Message, is_filler, names_something
from atlaso.extractors.rules.reasons import REASONS, SURE_REASONS
from atlaso.extractors.rules.said import Said

SHORT_MESSAGE = 300  # characters; in a longer one a bare statement is mostly a detail of the task
RAMBLING = 34  # words; a longer sentence holds some cue by chance
LONGEST_SENTENCE = 340  # what runs on for longer was not written to be a rule

# A line, or a numbered point of the agent's, means nothing in another chat.
_POINTER = (
    r"(?i)\blines? \d|\(\d+(?:-\d+)?\)|\.\w{1,4}:\d"
    r"|\b(?:for|option|phase|step|issue|point|item)s? #?\d\d?\b(?! ?[a-z%]*s\b|\.\d)"
)


class Lasting(NamedTuple):
    place: int
    rank: int  # of its reason
    type: NoteType


def lasting(message: Message, alone: bool) -> Iterator[Lasting]:
    """`alone` says that the message comments on no long reply and no paste."""
    brief = sum(len(sentence.text) for sentence in message.sentences) <= SHORT_MESSAGE
    doubts = any(reading.has("hedge", "symptom") for reading in message.readings)
    for place, sentence in enumerate(message.sentences):
        before = [read(sentence.lead), *message.readings[max(place - 1, 0) : place]]
        after_task = any(reading.opens_with("task", "please", "wish") for reading in before)
        after_objection = place > 0 and before[-1].opens_with("wrong") and not before[-1].has("trouble")
        said = Said(message.readings[place], sentence.text, brief and alone, brief, after_task, after_objection, doubts)
        if sentence.asks or _is_passing(said):
            continue
        rambles = len(said.reading.tags) > RAMBLING
        reasons = SURE_REASONS if rambles else REASONS
        rank = next((rank for rank, (holds, _) in enumerate(reasons) if holds(said)), None)
        if rank is not None:
            yield Lasting(place, rank, REASONS[rank][1])


def _is_passing(said: Said) -> bool:
    """A question, a guess, or something meant for now."""
    if len(said.reading.words) < 2 or len(said.text) > LONGEST_SENTENCE or said.has("said", "life"):
        return True
    if (is_filler(said.text) or said.opens_with("ask", "why", "teach")) and not said.has("manner"):
        return True
    if said.opens_with("hedge") and not said.has("should"):
        return True
    if said.has("open", "onward"):
        return False
    is_firm = said.has("decided", "changed", "always", "never", "prefer", "trait", "swap")
    return (said.has("once") and not said.has("will", "changed")) or (
        not is_firm and (said.has("hedge") or ".. " in said.text or bool(re.search(_POINTER, said.text)))
    )


def is_list_of_answers(message: Message, text: str) -> bool:
    """ "1. a type column  2. 60  3. no": terse, numbered, and mostly not work to be done."""
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) < 3 or not all(re.match(r"\s*\d[.)] ", line) and len(line) <= 100 for line in lines):
        return False
    work = sum(
        reading.opens_with("task", "please") or reading.has("trouble", "symptom") for reading in message.readings
    )
    stated = sum(len(reading.words) > 3 for reading in message.readings)
    return 3 * work <= len(message.readings) and stated >= 3 and not any(s.asks for s in message.sentences)


def asks_to_forget(message: Message) -> bool:
    """Such a request repeats what is to go, and so does the reply."""
    return any(reading.has("forget") and reading.opens_with("forget", "task", "please") for reading in message.readings)


def objects(message: Message) -> bool:
    """Whether it opens by turning down what the agent did, and goes on to say how it should be."""
    if not message.sentences or message.sentences[0].asks or not message.readings[0].opens_with("wrong"):
        return False
    return any(reading.has("use", "should", "must", "versus", "forbid") for reading in message.readings[:3])


def passage(message: Message, place: int, personal: bool) -> list[int]:
    """The sentence, then those that give its subject, its list and its reason."""
    reading, lead = message.readings[place], message.sentences[place].lead
    before, after = message.beside(place, -1), message.beside(place, 1)
    has_subject = names_something(reading) or reading.has("system", "style", "manner", "role", "desk")
    leans_back = reading.opens_with("this", "because") or (not personal and reading.has("this")) or not has_subject
    wanted = [place, *([before] if leans_back and before is not None else []), *message.items(place)]
    wanted += [other for other in message.places[:place] if message.sentences[other].text == lead]
    near = [other for other in (after, before) if other is not None]
    if personal:  # what stands near it is mostly about the project
        return wanted + [other for other in near if message.readings[other].opens_with("because")]
    near += [further for other in near if (further := message.beside(other, other - place)) is not None]
    return wanted + [other for other in near if _adds_to(message.readings[other])]


def _adds_to(reading: Reading) -> bool:
    if reading.has("once", "process", "life"):
        return False
    return reading.has("because", "versus", "forbid", "never", "use", "every") or not reading.opens_with(
        "task", "please"
    )
