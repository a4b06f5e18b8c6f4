"""How well a record matches a text, on a scale that means the same for every text, with a model or without."""

import math
import os
from collections.abc import Iterable
from functools import cache

from atlaso.language.terms import is_unspaced

# Each is added to the cosine, at most once.
WORDS = 0.35
IDENTIFIER = 0.15

MOST_WORDS = 6  # count for one record, or a long prompt would match a long note by sheer chance
LONGEST_QUERY = 8  # in term weights; more words than that do not dilute a match further
# Where there is no cosine, these stand in for the one that records with such a match usually have.
GUESS, GUESS_BY_WORDS, GUESS_BY_SHARE = 0.05, 0.22, 0.25
UNSEEN_RECORDS = 20  # assumed beside the real ones, so that a word is still rare when the only note holds it


def score(
    shared: Iterable[float],
    total: float,
    *,
    identifier: float = 0,
    cosine: float = 0,
    trust: float = 0,
) -> float:
    """`shared` are the weights of the text's terms that the record has too, and `total` the sum of all of them."""
    matched, total = sum(sorted(shared)[-MOST_WORDS:]), min(total, LONGEST_QUERY)
    words = matched / math.sqrt(1 + total)
    guess = GUESS + GUESS_BY_WORDS * words + GUESS_BY_SHARE * matched / (total or 1)
    return trust * cosine + (1 - trust) * guess + WORDS * words + IDENTIFIER * identifier


def weight(term: str, is_common: bool) -> float:
    """How much sharing this term says, before counting how many records hold it."""
    return 0.3 if is_common else 0.5 if term.isdigit() or len(term) == 1 or is_unspaced(term[0]) else 1


def rarity(count: int, among: int) -> float:
    """Inverse document frequency, from 0 to 1."""
    among += UNSEEN_RECORDS + 1
    return max(math.log(among / (count + 0.5)), 0.01) / math.log(among / 0.5)


def shown_score(score: float) -> float:
    return round(math.tanh(max(score, 0)), 4)


@cache
def common_words() -> str:
    """Words that turn up in talk about any code."""
    with open(os.path.join(os.path.dirname(__file__), "common_words.txt"), encoding="utf-8") as file:
        return " ".join(line for line in file if not line.startswith("#"))
