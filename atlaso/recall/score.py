"""How well a record matches a text, on a scale that means the same for every text, with a model or without.

Hooks load this module, so its patterns are plain strings that `re` compiles on first use.
"""

import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from atlaso.language import prompts, terms
from atlaso.records import COMMIT, MAX_QUERY, Record

# Each is added to the cosine, at most once.
WORDS = 0.35
IDENTIFIER = 0.15

WORDS_NEARBY = 0.6  # of a term's weight, when it is only in a neighbouring turn
MOST_WORDS = 6  # count for one record, or a long prompt would match a long note by sheer chance
LONGEST_QUERY = 8  # in term weights; more words than that do not dilute a match further
# Where there is no cosine, these stand in for the one that records with such a match usually have.
GUESS, GUESS_BY_WORDS, GUESS_BY_SHARE = 0.05, 0.22, 0.25
UNSEEN_RECORDS = 20  # assumed beside the real ones, so that a word is still rare when the only note holds it
FRAMES = 2  # kept from each end of a stack trace

_LAYERS = {"note": "notes", "rule": "notes", "episode": "episodes", "summary": "history", "observation": "history"}
_IDENTIFIER = r"(?a)\b\w*(?:[A-Za-z][_.]+[A-Za-z]|[a-z][A-Z]|[A-Za-z]\d\d)[\w.]*"
_FRAME = r"""(?mx)^[ \t]*File\ ".*",\ line\ \d+.*(?:\n\ {4}.*){0,2}\n?  # Python, with the line of source
    |^[ \t]+(?:at|from)\ \S.*(?::\d+|\)|line\ \d+).*\n?  # JavaScript, the JVM, .NET, Ruby
    |^Traceback\ \(most\ recent\ call\ last\):[ \t]*\n?"""
_LIBRARY = (
    r"^Traceback|(?:site|dist)-packages|node_modules|node:|venv/|/usr/|/lib/python|/gems/|/vendor/"
    r"|\bat (?:javax?|jdk|sun|kotlinx?|android|org\.(?:springframework|apache|junit|hibernate)|System|Microsoft)\."
)


class SearchTerms(NamedTuple):
    weights: dict[str, float]  # how much sharing each says, before counting the records that hold it
    identifiers: set[str]  # those that are a whole file name, symbol or error code


class Candidate(NamedTuple):
    """A record that the brain or the local copy has found."""

    record: Record
    terms: Collection[str]
    cosine: float = 0
    trust: float = 0  # in the cosine: 0 without vectors, and below 1 if the model could not read all of both texts
    thread: int | None = None  # equal within a chat
    place: int = 0  # within the thread


class Match(NamedTuple):
    record: Record
    score: float


class Scorer:
    def __init__(self, wanted: SearchTerms, counts: Mapping[str, int], size: int) -> None:
        """`counts` say how many of the `size` searched records hold each term."""
        self.weights = {term: weight * _rarity(counts[term], size) for term, weight in wanted.weights.items()}
        self._identifiers = {term: _rarity(counts[term], size) for term in wanted.identifiers}
        self._total = min(sum(self.weights.values()), LONGEST_QUERY)

    def shared(self, held: Iterable[str]) -> set[str]:
        return self.weights.keys() & held

    def score(self, candidate: Candidate, terms_nearby: Iterable[str] = ()) -> float:
        shared = self.shared(candidate.terms)
        weights = [self.weights[term] for term in shared]
        weights += [WORDS_NEARBY * self.weights[term] for term in self.shared(terms_nearby) - shared]
        matched = sum(sorted(weights)[-MOST_WORDS:])
        words = matched / math.sqrt(1 + self._total)
        guess = GUESS + GUESS_BY_WORDS * words + GUESS_BY_SHARE * matched / (self._total or 1)
        meaning = candidate.trust * candidate.cosine + (1 - candidate.trust) * guess
        identifier = max((self._identifiers.get(term, 0) for term in shared), default=0)
        return meaning + WORDS * words + IDENTIFIER * identifier


def without_noise(text: str) -> str:
    """Drops long paths, the middle of a very long text, and the frames of a stack trace in other people's code."""
    if len(text) > MAX_QUERY:
        text = f"{text[: MAX_QUERY // 2]}\n{text[-MAX_QUERY // 2 :]}"
    own = [frame.start() for frame in re.finditer(_FRAME, text) if not re.search(_LIBRARY, frame[0])]
    kept = own[:FRAMES] + own[-FRAMES:]
    rest = re.sub(_FRAME, lambda frame: frame[0] if frame.start() in kept else "", text)
    return prompts.without_folders(rest.strip() or text)


def search_terms(text: str, stems_of: Callable[[Iterable[str]], dict[str, str]], most: int) -> SearchTerms:
    """Gives the terms to look a text up by. `stems_of` says under which term an index holds each word."""
    words, usual_words = terms.telling_words(text), common_words().split()
    stem = stems_of({*words, *usual_words})
    common = {stem[word] for word in usual_words}
    weights = {stem[word]: _weight(word, stem[word] in common) for word in words}
    names = (name for token in set(text.split()) for name in re.findall(_IDENTIFIER, token[:200]))
    identifiers = {stem[word] for word in map(_whole_name, names) if word in words}
    # A long text keeps its identifiers and telling words, and then those nearest to either end.
    distance = {stem[word]: min(place, len(words) - place) for place, word in enumerate(words)}
    best = sorted(weights, key=lambda term: (term not in identifiers, -weights[term], distance[term]))[:most]
    return SearchTerms({term: weights[term] for term in best}, identifiers.intersection(best))


def layer_of(record: Mapping[str, Any]) -> str:
    """Each layer has its own best matches, or thousands of commits and episodes would crowd out what was said."""
    return "commits" if record["kind"] == "note" and COMMIT in record["tags"] else _LAYERS[record["kind"]]


def shown_score(score: float) -> float:
    """Gives it on a scale from 0 to 1."""
    return round(math.tanh(max(score, 0)), 4)


@cache
def common_words() -> str:
    """Gives the words that turn up in talk about any code."""
    with open(os.path.join(os.path.dirname(__file__), "common_words.txt"), encoding="utf-8") as file:
        return " ".join(line for line in file if not line.startswith("#"))


def _weight(word: str, is_common: bool) -> float:
    if is_common:
        return 0.3
    return 0.5 if word.isdigit() or len(word) == 1 or terms.is_unspaced(word[0]) else 1


def _rarity(count: int, among: int) -> float:
    """Gives the inverse document frequency, from 0 to 1."""
    among += UNSEEN_RECORDS + 1
    return max(math.log(among / (count + 0.5)), 0.01) / math.log(among / 0.5)


def _whole_name(name: str) -> str:
    """Gives the word that stands for all of `getUser` or `user_store.py`, as against its parts."""
    words = terms.telling_words(name) or [""]
    return words[0] if name.isalnum() else words[-1]
