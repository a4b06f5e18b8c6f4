"""Whether two notes give different answers to one question, and whether the newer settles it.

Two linear models weigh the features of `contrast`: one has the words alone, and one the embedding model's help too.
training/conflicts.py writes their weights.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from atlaso.brain.retrieval.language import topics
from atlaso.brain.retrieval.language.claims import MAX_READ, Claim, may_be_a_change, read
from atlaso.brain.retrieval.language.contrast import Contrast, Features, Likeness, jobs

DISPUTED = 0.25  # from this chance on both are shown, newest first
SETTLED = 0.5  # and from this the older is replaced, if the newer is worded as a change
SETTLED_UNANNOUNCED = 0.7  # or from this, if it only gives another amount
WORTH_EMBEDDING = 0.15  # the chance by words alone from which the model is asked too
OVERLAP = 0.35  # the share of their terms that two notes on one subject have in common
BRIEF = 16  # terms in both; in notes this short, a tool is what they are about

_AS_A_CHANGE = {"present": 1.0, "no cue": 0.0}


class Conflict(NamedTuple):
    chance: float  # that the newer note makes the older untrue
    replaces: bool
    by_name: bool = False  # the newer note names what it gives up


def compare(older_text: str, newer_text: str, likeness: Likeness | None = None) -> Conflict:
    contrast = Contrast(read(older_text), read(newer_text))
    whole = max(len(older_text), len(newer_text)) <= MAX_READ and _is_mostly_about(contrast.older, contrast.newer)
    if not (whole and contrast.changes_a_value() and may_be_a_change(newer_text)) or contrast.rules_out():
        return Conflict(0, False)
    features = contrast.by_words()
    chance = _chance("words", features)
    if likeness and chance >= WORTH_EMBEDDING:
        chance = _chance("meaning", features | contrast.by_meaning(likeness))
    bar = SETTLED if contrast.newer.ended or contrast.newer.present else SETTLED_UNANNOUNCED
    return Conflict(chance, chance >= bar, bool(contrast.dropped))


@lru_cache(maxsize=256)
def disputes(older_text: str, newer_text: str) -> bool:
    """Whether the newer might overturn the older, however it is worded."""
    contrast = Contrast(read(older_text), read(newer_text))
    return not contrast.rules_out() and _chance("words", contrast.by_words() | _AS_A_CHANGE) >= DISPUTED


def may_clash(older: Sequence[str], newer: Sequence[str]) -> bool:
    """A glance at two notes' terms, for where there is no time to read every pair."""
    one, other = set(older), set(newer)
    if 2 * len(one & other) >= OVERLAP * (len(one) + len(other)):
        return True
    return len(one) + len(other) <= BRIEF and bool(jobs(one) & jobs(other))


def agree(one_text: str, other_text: str) -> bool:
    """Whether they give the same answer to the same question, in whatever words."""
    one, other = read(one_text), read(other_text)
    same_values = (one.names, one.quantities, one.qualifiers) == (other.names, other.quantities, other.qualifiers)
    return same_values and sum(map(topics.weight, one.subject ^ other.subject)) < 2


def _is_mostly_about(older: Claim, newer: Claim) -> bool:
    """False if hiding the older note would also hide several things that the newer says nothing of."""
    untouched = [words for words in older.clauses if len(words) > 3 and not any(w.key in newer.terms for w in words)]
    return len(untouched) < 3


def _chance(model: str, features: Features) -> float:
    weights = _weights()[model]
    return 1 / (1 + math.exp(-sum(weights[name] * value for name, value in features.items())))


@cache
def _weights() -> dict[str, Features]:
    rows = [line.split("\t") for line in topics.lines("conflicts.tsv")]
    return {model: {row[0]: float(row[place]) for row in rows} for place, model in enumerate(("words", "meaning"), 1)}
