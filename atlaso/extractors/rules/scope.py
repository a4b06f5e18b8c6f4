"""Whether a statement is about the user, and so follows them into every project."""

from atlaso.extractors.rules.classifier import features, score
from atlaso.extractors.rules.cues import Reading, read
from atlaso.extractors.rules.sentences import Sentence

PERSONAL = 0.3  # log-odds; a personal note is shown in every project, so doubt means no
ALONGSIDE = -1.0  # the same, for a sentence next to one that is personal
EVERYWHERE = -3.0  # and for one that says "in all my projects"
LONG_MESSAGE = 4  # paragraphs


def is_personal(sentence: Sentence, alongside: bool = False) -> bool:
    reading, lead = read(sentence.text), read(sentence.lead)
    odds = score("personal", features(reading, sentence.asks))
    if reading.has("everywhere"):
        # "Every repo in our org" is not about the user, so the model has a say.
        return odds > (PERSONAL if names_project(reading) else EVERYWHERE)
    if names_project(reading) or names_project(lead):
        return False
    if lead.has("everywhere", "prefer"):
        return True
    return odds > ALONGSIDE if alongside else odds > PERSONAL and _speaks_of_user(reading)


def names_project(reading: Reading) -> bool:
    return reading.has("here", "we")


def own_words(sentences: list[Sentence]) -> list[bool]:
    """Which sentences are surely the user's own: not reported, not announced as a paste, not deep inside a long one."""
    paragraphs = sorted({sentence.paragraph for sentence in sentences})
    inner = set(paragraphs[1:-1]) if len(paragraphs) > LONG_MESSAGE else set()
    own, pasted = [], False
    for sentence in sentences:
        introduction, colon, _ = sentence.text.replace("：", ": ").partition(": ")
        if colon or sentence.text.endswith(":"):
            pasted = pasted or _announces_paste(read(introduction), inline=bool(colon))
        own.append(not (pasted or read(sentence.text).has("said") or sentence.paragraph in inner))
        pasted = pasted or read(sentence.text).has("paste")
    return own


def _announces_paste(introduction: Reading, inline: bool) -> bool:
    """As in "Dana wrote:" or "summarise this:", but not "my preferences:"."""
    if introduction.has("said", "paste"):
        return True
    if names_project(introduction) or introduction.has("rule", "decided"):
        return False
    if introduction.has("prefer", "everywhere", "remember", "onward", "self", "always", "never", "when"):
        return False
    return introduction.opens_with("task", "please", "offer") if inline else not introduction.has("i", "mine")


def _speaks_of_user(reading: Reading) -> bool:
    """A "me" or a "you" alone is in most requests; it takes a habit, a taste or a trait."""
    if reading.has("choice", "once"):
        return False
    habit = reading.has("always", "never", "onward", "anywhere", "forbid", "when")
    return (
        reading.has("prefer", "self", "manner")
        or (reading.has("iam", "mine") and reading.has("role", "desk"))
        or (reading.has("i", "mine", "iam", "wish", "show", "you") and habit)
    )
