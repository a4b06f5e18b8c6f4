"""A text, prepared for looking things up by."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from atlaso.brain.retrieval.encoder import Encoder
from atlaso.brain.retrieval.index import Vectors
from atlaso.brain.retrieval.search.query import Effort
from atlaso.language.prompts import without_folders
from atlaso.language.sentences import split_verbatim
from atlaso.language.stems import stems
from atlaso.recall import score

LONG_PROMPT = 280  # characters; past that, one vector blurs what is asked with what is pasted
PART = 200
FRAMES = 2  # kept from each end of a stack trace

_IDENTIFIER = re.compile(r"\b\w*(?:[A-Za-z][_.]+[A-Za-z]|[a-z][A-Z]|[A-Za-z]\d\d)[\w.]*", re.ASCII)
_FRAME = re.compile(
    r"""^[ \t]*File\ ".*",\ line\ \d+.*(?:\n\ {4}.*){0,2}\n?  # Python, with the line of source
    |^[ \t]+(?:at|from)\ \S.*(?::\d+|\)|line\ \d+).*\n?  # JavaScript, the JVM, .NET, Ruby
    |^Traceback\ \(most\ recent\ call\ last\):\s*""",
    re.MULTILINE | re.VERBOSE,
)
_LIBRARY = re.compile(
    r"^Traceback|(?:site|dist)-packages|node_modules|node:|venv/|/usr/|/lib/python|/gems/|/vendor/"
    r"|\bat (?:javax?|jdk|sun|kotlinx?|android|org\.(?:springframework|apache|junit|hibernate)|System|Microsoft)\."
)


class ParsedQuery(NamedTuple):
    text: str  # without library frames and long paths
    weights: dict[str, float]  # of its terms
    identifiers: frozenset[str]  # the terms that are a whole file name, symbol or error code
    readable: float  # the share of it that the vectors stand for
    vectors: Sequence[Vectors] = ()  # of the whole, then of any parts


def prepare(text: str, encoder: Encoder | None, effort: Effort) -> ParsedQuery:
    """All but its vectors, which `embed` gives."""
    text = _without_noise(text)
    terms = stems(text)
    names = (name for token in set(text.split()) for name in _IDENTIFIER.findall(token[:200]))
    identifiers = {_whole(name) for name in names} & set(terms)
    # A long text keeps its identifiers and telling words, and then those nearest to either end.
    distance = {term: min(place, len(terms) - place) for place, term in enumerate(terms)}
    best = sorted(distance, key=lambda term: (term not in identifiers, -_weight(term), distance[term]))
    weights = {term: _weight(term) for term in best[: effort.terms]}
    readable = (
        encoder.readable_share(text) * encoder.known_share(text) if encoder and any(map(str.isalpha, text)) else 0
    )
    return ParsedQuery(text, weights, frozenset(identifiers & weights.keys()), readable)


def embed(text: str, encoder: Encoder, effort: Effort) -> list[Vectors]:
    """Of a `ParsedQuery.text`."""
    embedded = (encoder.query(part, effort.tokens) for part in [text, *_ends(text, effort.parts)])
    return [vector for vector in embedded if vector is not None]


def _weight(term: str) -> float:
    return score.weight(term, term in _common_stems())


@cache
def _common_stems() -> frozenset[str]:
    return frozenset(stems(score.common_words()))


def _without_noise(text: str) -> str:
    """Most of a pasted stack trace is frames in other people's code, which would drown the error and our own."""
    frames = list(_FRAME.finditer(text))
    own = [frame for frame in frames if not _LIBRARY.search(frame[0])]
    kept = {frame.start() for frame in own[:FRAMES] + own[-FRAMES:]}
    if frames:
        text = _FRAME.sub(lambda frame: frame[0] if frame.start() in kept else "", text).strip() or text
    return without_folders(text)


def _whole(name: str) -> str:
    found = stems(name)
    return "" if not found else found[0] if name.isalnum() else found[-1]


def _ends(text: str, count: int) -> list[str]:
    """The last sentence, the first, the last but one, and so on."""
    if len(text) <= LONG_PROMPT:
        return []
    sentences = [sentence[:PART] for sentence in split_verbatim(text) if len(sentence.split()) > 3]
    from_the_ends = (sentence for pair in zip(reversed(sentences), sentences, strict=True) for sentence in pair)
    return list(dict.fromkeys(from_the_ends))[:count]
