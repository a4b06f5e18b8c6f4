"""Whether a statement is about the user, and so follows them into every project."""

from atlaso.capture.classifier import features, score
from atlaso.capture.cues import read
from atlaso.capture.sentences import Sentence

PERSONAL = 0.3  # log-odds; a personal note is shown in every project, so doubt means no
ALONGSIDE = -1.0  # the same, for a sentence next to one that is personal
LONG_MESSAGE = 4  # paragraphs


def is_personal(sentence: Sentence, alongside: bool = False) -> bool:
    reading, lead = read(sentence.text), read(sentence.lead)
    kinds = reading.kinds | lead.kinds
    if "everywhere" not in kinds and not kinds.isdisjoint(("here", "we")):
        return False
    if lead.has("everywhere", "prefer"):
        return True
    if not alongside and kinds.isdisjoint(("everywhere", "prefer", "self", "wish", "i", "you", "manner")):
        return False
    return score("personal", features(reading, sentence.asks)) > (ALONGSIDE if alongside else PERSONAL)


def own_words(sentences: list[Sentence]) -> list[bool]:
    """Which sentences are surely the user's own: not quoted, not reported, and not deep inside a paste."""
    paragraphs = sorted({sentence.paragraph for sentence in sentences})
    inner = set(paragraphs[1:-1]) if len(paragraphs) > LONG_MESSAGE else set()
    own, pasted = [], False
    for sentence in sentences:
        reported = _reports(sentence.text)
        pasted = pasted or (reported and ":" in sentence.text.replace("：", ":"))
        own.append(not (pasted or reported or sentence.quoted or sentence.paragraph in inner))
        pasted = pasted or _announces_paste(sentence.text)
    return own


def _reports(text: str) -> bool:
    return read(text).has("said")


def _announces_paste(text: str) -> bool:
    """As in "summarise this:" or "here is the README", but not "my preferences:"."""
    reading = read(text)
    if reading.has("prefer", "everywhere", "remember", "onward"):
        return False
    return reading.opens_with("offer") or (text.endswith((":", "：")) and not reading.has("i"))
