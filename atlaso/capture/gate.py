"""Which statements of a turn are worth remembering, cut down to what matters."""

import re
from math import log
from typing import Literal, NamedTuple

from atlaso.capture.classifier import Model, message_features, score
from atlaso.capture.cues import read
from atlaso.capture.polarity import Polarity, polarity
from atlaso.capture.scope import is_personal, own_words
from atlaso.capture.sentences import Sentence, error_line, join, shorten, split
from atlaso.models import Scope

MAX_STATEMENT = 400
MAX_LEAD = 110
MAX_SENTENCES = 80  # of a longer message, the start and the end are judged

# Log-odds. They lean towards keeping: a lost decision costs more than a note that is never recalled.
LASTING = -0.5
FINDING = -0.5
SECOND_FINDING = 1.0  # beside a statement of the user's, a reply is mostly an echo


class Statement(NamedTuple):
    text: str
    scope: Scope
    polarity: Polarity
    source: Literal["user", "agent"]


def distill(prompt: str, reply: str) -> list[Statement]:
    """What to remember of a turn; nothing for chatter. The user's statements come first and ignore the reply."""
    statements = _user_statements(prompt)
    said = " ".join(statement.text for statement in statements)
    lead = _lead(prompt)
    if lead and lead.rstrip("…") in said:
        lead = ""
    sentences = judged_sentences(reply)
    scores = _scores("finding", sentences, prompt_traits(prompt))
    finding = _finding(sentences, scores, SECOND_FINDING if said else FINDING, MAX_STATEMENT - len(lead))
    if finding and not _echoes(finding, said):
        statements.append(Statement(f"{lead} → {finding}" if lead else finding, "project", polarity(finding), "agent"))
    return statements


def is_filler(text: str) -> bool:
    """A bare go-ahead, thanks, greeting or slash command: nothing that could be a session's goal."""
    if re.match(r"\s*/[A-Za-z][\w:-]*(?:\s|$)", text):
        return True
    reading = read(text.strip())
    content = [tag for tag in reading.tags if tag not in ("<pause>", "<number>")]
    empty = {"filler", "please", "again", "this", "choice"}
    plain = [tag for tag in content if empty.isdisjoint(tag.split("+")) and tag not in ("and", "the", "with", "for")]
    return not plain or (reading.has("filler") and len(plain) == 1 and len(content) > 2 and "<" not in plain[0])


def conclusion(reply: str, limit: int) -> str:
    """The sentences of a reply that say the outcome, in at most `limit` characters."""
    sentences = judged_sentences(reply)
    if finding := _finding(sentences, _scores("finding", sentences), FINDING, limit):
        return finding
    told = [place for place, sentence in enumerate(sentences) if not _is_aside(sentence)]
    outcomes = [place for place in told if read(sentences[place].text).has("did", "passed", "trouble")]
    return _assemble(sentences, outcomes or told or list(range(len(sentences))), limit)


def judged_sentences(message: str) -> list[Sentence]:
    sentences = [sentence for sentence in split(message) if not sentence.quoted]
    if len(sentences) <= MAX_SENTENCES:
        return sentences
    return sentences[: MAX_SENTENCES // 2] + sentences[-MAX_SENTENCES // 2 :]


def prompt_traits(prompt: str) -> frozenset[str]:
    """What kind of prompt a reply answers. An answer to "why does it fail" is worth more than one to "what is"."""
    sentences = judged_sentences(prompt)[:3]
    readings = [read(sentence.text) for sentence in sentences]
    traits = {
        "filler": is_filler(prompt),
        "trouble": bool(error_line(prompt)) or any(reading.has("trouble", "why") for reading in readings),
        "question": any(reading.opens_with("ask") for reading in readings),
        "lesson": any(reading.has("teach") for reading in readings),
        "task": any(reading.opens_with("task") for reading in readings),
    }
    return frozenset(trait for trait, holds in traits.items() if holds)


def _scores(model: Model, sentences: list[Sentence], traits: frozenset[str] = frozenset()) -> list[float]:
    # Among many sentences one scores high by chance, so a long message needs more evidence.
    handicap = 0.5 * log(max(len(sentences) / 3, 1))
    return [score(model, found) - handicap for found in message_features(sentences, traits)]


def _user_statements(prompt: str) -> list[Statement]:
    sentences = judged_sentences(prompt)
    scores = _scores("lasting", sentences)
    lasting = [place for place in _best_first(scores) if scores[place] > LASTING]
    own = own_words(sentences)
    personal = [place for place in lasting if own[place] and is_personal(sentences[place])]
    for place in list(personal):
        personal += [
            other
            for other in _neighbours(sentences, place)
            if other not in personal and own[other] and _shares_scope(sentences, place, other, other in lasting)
        ]
    project = [place for place in lasting if place not in personal]
    project += [other for place in project for other in _support(sentences, place) if other not in personal]
    groups: list[tuple[list[int], Scope]] = [(project, "project"), (personal, "personal")]
    texts = [(_assemble(sentences, places, MAX_STATEMENT), scope) for places, scope in groups if places]
    return [Statement(text, scope, polarity(text), "user") for text, scope in texts]


def _shares_scope(sentences: list[Sentence], place: int, other: int, lasting: bool) -> bool:
    """Whether a neighbour is part of the same preference, as in "Use guard clauses. That goes for all my code"."""
    if read(sentences[other].text).has("here", "we") or _is_aside(sentences[other]):
        return False
    if other < place and _leans_back(sentences[place]):
        return True
    return (lasting or other > place) and is_personal(sentences[other], alongside=True)


def _finding(sentences: list[Sentence], scores: list[float], threshold: float, limit: int) -> str:
    places = [place for place in _best_first(scores) if scores[place] > threshold]
    if not places:
        return ""
    # The best sentence with its context comes before any runner-up, since a finding must stand alone.
    best, *others = places
    around = [other for other in _neighbours(sentences, best, reach=2) if not _is_aside(sentences[other])]
    around.sort(key=lambda other: -scores[other])
    wanted = [best, *_support(sentences, best), *others, *(other for other in around if _adds_fact(sentences[other]))]
    return _assemble(sentences, wanted, limit)


def _support(sentences: list[Sentence], place: int) -> list[int]:
    """The neighbours that give a statement its subject, its reason or its list."""
    sentence = sentences[place]
    support = [other for other, item in enumerate(sentences) if other > place and item.lead == sentence.text]
    for other in _neighbours(sentences, place):
        needed = other < place and _leans_back(sentence) and not is_filler(sentences[other].text)
        if needed or _adds_fact(sentences[other]):
            support.append(other)
    return support


def _neighbours(sentences: list[Sentence], place: int, reach: int = 1) -> list[int]:
    near = range(max(place - reach, 0), min(place + reach + 1, len(sentences)))
    return [other for other in near if other != place and sentences[other].paragraph == sentences[place].paragraph]


def _leans_back(sentence: Sentence) -> bool:
    """Whether it needs the sentence before: it opens with "it" or "that", or is too short to have a subject."""
    reading = read(sentence.text)
    return reading.opens_with("this", "because") or sum(tag.startswith("<") for tag in reading.tags) < 2


def _adds_fact(sentence: Sentence) -> bool:
    reading = read(sentence.text)
    if _is_aside(sentence) or reading.has("once"):
        return False
    if reading.has("because", "cause", "changed", "versus") or {"<literal>", "<code>"}.intersection(reading.tags):
        return True
    return len(reading.tags) > 3 and not (reading.opens_with("task", "please") or reading.has("passed"))


def _is_aside(sentence: Sentence) -> bool:
    return sentence.asks or is_filler(sentence.text) or read(sentence.text).opens_with("offer")


def _best_first(scores: list[float]) -> list[int]:
    return sorted(range(len(scores)), key=lambda place: -scores[place])


def _assemble(sentences: list[Sentence], wanted: list[int], limit: int) -> str:
    """As many of the wanted sentences as fit, the most wanted first, in their own order."""
    taken: dict[str, int] = {}
    room = limit
    for place in wanted:
        text = sentences[place].text
        if text not in taken and (len(text) <= room or not taken):
            taken[text] = place
            room -= len(text) + 2
    return shorten(join(sorted(taken, key=taken.__getitem__)), limit)


def _lead(prompt: str) -> str:
    """The symptom, question or error by which a finding will be looked for again."""
    worded = [sentence.text for sentence in judged_sentences(prompt) if not is_filler(sentence.text)]
    symptoms = [text for text in worded if read(text).has("trouble", "why")]
    return shorten(" ".join((error_line(prompt) or next(iter(symptoms or worded), "")).split()), MAX_LEAD)


def _echoes(finding: str, said: str) -> bool:
    def stems(text: str) -> set[str]:
        return {word[:5] for word in re.findall(r"[\u3000-\ud7ff]|\w{4,}", text.lower())}

    found = stems(finding)
    return bool(said) and len(found - stems(said)) <= max(len(found) * 0.6, 4)
