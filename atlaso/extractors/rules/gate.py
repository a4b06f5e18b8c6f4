"""Which statements of a turn are worth remembering, cut down to what matters."""

import re
from typing import Literal, NamedTuple

from atlaso.domain.records import Scope
from atlaso.extractors.rules.cues import Reading, read
from atlaso.extractors.rules.excerpt import Message, is_filler, judged_sentences
from atlaso.extractors.rules.pasted import own_words as own_text
from atlaso.extractors.rules.polarity import Polarity, polarity
from atlaso.extractors.rules.scope import is_personal, names_project, own_words
from atlaso.extractors.rules.sentences import Sentence, error_line, join, shorten

__all__ = ["Statement", "conclusion", "distill", "is_filler", "prompt_traits"]

MAX_STATEMENT = 400
MAX_LEAD = 120
MAX_FINDING = 340  # with the longest lead, a little more than a statement

# Log-odds. They lean towards keeping: a lost decision costs more than a note that is never recalled.
LASTING = -0.6
LASTING_PERSONAL = -0.2
FINDING = -0.5
UNLIKELY_FINDING = 1.5  # a reply to a statement is mostly an echo, and one to "what is" a textbook's answer
SURE = 3.0
PASTED = -2.0  # added for a sentence that may not be the user's own


class Statement(NamedTuple):
    text: str
    scope: Scope
    polarity: Polarity
    source: Literal["user", "agent"]


def distill(prompt: str, reply: str) -> list[Statement]:
    """What to remember of a turn; nothing for chatter.

    The user's statements come first. A reply changes them in one case only: what looked like a fact was the symptom
    that the reply explains, and becomes the lead of that finding.
    """
    asked = Message(prompt, "lasting")
    statements = _user_statements(asked)
    said = " ".join(statement.text for statement in statements)
    if not reply:
        return statements
    traits = prompt_traits(prompt)
    threshold = UNLIKELY_FINDING if said or "lesson" in traits else FINDING
    finding = Message(reply, "finding", traits).finding(threshold, MAX_FINDING)
    if not finding or (said and _echoes(finding, said)):
        return statements
    if len(statements) == 1 and _may_be_symptom(statements[0], asked):
        statements, lead = [], said
    else:
        lead = _lead(prompt, said)
    text = f"{lead} → {finding}" if lead else finding
    tone = polarity(finding)
    if tone == "positive" and "trouble" in traits:  # the cure for a fault is a warning about that fault
        tone = "cautionary"
    return [*statements, Statement(text, "project", tone, "agent")]


def conclusion(reply: str, limit: int) -> str:
    """The sentences of a reply that say the outcome, in at most `limit` characters."""
    answer = Message(reply, "finding")
    places = list(range(len(answer.sentences)))
    told = [place for place in places if not answer.is_aside(place)]
    outcomes = [place for place in told if answer.readings[place].has("did", "passed", "trouble")]
    return answer.finding(FINDING, limit) or answer.text(outcomes or told or places, limit)


def prompt_traits(prompt: str) -> frozenset[str]:
    """What kind of prompt a reply answers. An answer to "why does it fail" is worth more than one to "what is"."""
    readings = [read(sentence.text) for sentence in judged_sentences(prompt)[:3]]
    traits = {
        "filler": is_filler(prompt),
        "trouble": bool(error_line(prompt)) or any(map(_reports_trouble, readings)),
        "question": any(reading.opens_with("ask") for reading in readings),
        "lesson": any(reading.has("teach") and not reading.has("trouble", "why", "we") for reading in readings),
        "task": any(reading.opens_with("task") for reading in readings),
    }
    return frozenset(trait for trait, holds in traits.items() if holds)


def _user_statements(asked: Message) -> list[Statement]:
    own = own_words(asked.sentences)
    for place, sentence in enumerate(asked.sentences):
        asked.scores[place] = _overrule(asked.scores[place], sentence, own[place])
    lasting = asked.above(LASTING)
    personal = [place for place in asked.above(LASTING_PERSONAL) if own[place] and is_personal(asked.sentences[place])]
    personal += [
        other
        for place in personal
        for other in asked.neighbours(place) + asked.support(place)
        if own[other] and _shares_scope(asked, place, other)
    ]
    project = [place for place in lasting if place not in personal]
    project += [other for place in project for other in asked.support(place) if other not in personal]
    groups: list[tuple[list[int], Scope]] = [(project, "project"), (personal, "personal")]
    texts = [(asked.text(places, MAX_STATEMENT), scope) for places, scope in groups if places]
    return [Statement(text, scope, polarity(text), "user") for text, scope in texts]


def _overrule(odds: float, sentence: Sentence, own: bool) -> float:
    """The model's verdict, except where the wording leaves no doubt."""
    reading = read(sentence.text)
    if sentence.asks and reading.opens_with("ask", "why", "teach"):
        return -SURE
    if not own and reading.has("prefer", "self", "everywhere", "manner"):  # someone else's taste
        return -SURE
    if (not sentence.asks or reading.opens_with("please")) and _is_standing(reading):
        odds = max(odds, SURE)
    return odds if own else odds + PASTED


def _is_standing(reading: Reading) -> bool:
    if len(reading.words) < 3 or reading.has("hedge", "choice", "why", "teach"):
        return False
    if reading.has("once"):
        return reading.has("open") and reading.has("we")  # "we haven't decided yet"
    return (
        reading.has("onward", "intent")
        or (reading.has("everywhere") and not reading.opens_with("task", "please"))
        or (reading.has("decided", "changed", "open") and reading.has("we") and not reading.has("ask", "spot"))
        or (reading.has("here") and reading.has("always", "never", "rule") and not reading.has("ask", "show"))
    )


def _shares_scope(asked: Message, place: int, other: int) -> bool:
    """Whether a neighbour is part of the same preference, as in "Use guard clauses. That goes for all my code"."""
    if read(asked.sentences[other].lead).has("prefer", "everywhere"):  # an item of "My preferences:"
        return not names_project(asked.readings[other])
    if other == place - 1 and asked.leans_back(place) and not is_filler(asked.sentences[other].text):
        return not asked.readings[other].has("here")
    if names_project(asked.readings[other]) or asked.is_aside(other):
        return False
    belongs = asked.scores[other] > LASTING or other in asked.support(place)
    return belongs and is_personal(asked.sentences[other], alongside=True)


def _reports_trouble(reading: Reading) -> bool:
    return reading.has("trouble", "error", "why", "symptom")


def _may_be_symptom(statement: Statement, asked: Message) -> bool:
    if statement.scope == "personal" or len(statement.text) > MAX_LEAD or max(asked.scores) >= SURE:
        return False
    reading = read(statement.text)
    return reading.has("why") or not reading.has("must", "decided", "changed", "rule", "forbid", "remember", "use")


def _lead(prompt: str, said: str) -> str:
    """The symptom, question or error by which a finding will be looked for again."""
    rest = [sentence.text for sentence in judged_sentences(prompt) if sentence.text not in said]
    worded = [text for text in rest if not is_filler(text)]
    if error := " ".join(error_line(prompt).split()):
        return "" if error[:MAX_LEAD] in said else shorten(error, MAX_LEAD)
    first = next((place for place, text in enumerate(worded) if _reports_trouble(read(text))), 0)
    if first and len(read(worded[first]).words) < 6:  # a bare "find out why" follows its subject
        first -= 1
    both = join(worded[first : first + 2])
    return both if len(both) <= MAX_LEAD else shorten(worded[first], MAX_LEAD)


def _echoes(finding: str, said: str) -> bool:
    def stems(text: str) -> set[str]:
        return {word[:5] for word in re.findall(r"[^\0-\u2fff]|\w{4,}", text.lower())}

    found = stems(finding)
    return len(found - stems(said)) <= max(len(found) * 0.6, 4)


def looks_like_decision(prompt: str) -> bool:
    """Whether the user's own words correct the agent, or settle how things are to be."""
    return bool(distill(own_text(prompt), ""))
