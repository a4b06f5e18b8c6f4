"""The order of an explicit search, where the best records are wanted however weak they are."""

import math
from collections.abc import Iterator

from atlaso.brain.retrieval.search.candidates import Candidate
from atlaso.brain.retrieval.search.evidence import Evidence
from atlaso.brain.retrieval.search.query import Effort, Hit, Query
from atlaso.brain.retrieval.search.relevance import Relevance
from atlaso.language.periods import Period
from atlaso.recall.score import shown_score

WORDS = 0.45  # for the best BM25 score among the candidates
K1, B = 1.2, 0.4  # BM25's saturation, and its correction for length
# A raw turn of a conversation leans on those around it. A distilled note stands alone, and gets none of these.
WORDS_NEARBY = 0.6  # of a word's weight, when it is only in a neighbour
FROM_NEIGHBOUR = {-2: 0.2, -1: 0.1, 1: 0.25, 2: 0.2}  # of its lead over the field, by its place relative to the turn
FROM_QUESTION = 0.6  # in place of that, from a question just before it
SUBSTANCE = 0.1  # for each e-fold of words, up to FULL_LENGTH
FULL_LENGTH = 30
FIELD = 40  # the rank of a merely average candidate
PERIOD = 0.35  # for having been said at the time that the query names
MATCHES = 0.3  # the relevance that counts as a match when no word is shared
CLOSE = 0.5  # and that which lets an episode take the place of a note


def rank(evidence: Evidence, query: Query, effort: Effort, period: Period | None) -> list[Hit]:
    scores = _scores(evidence, period)
    turns = [found for found in evidence.candidates.values() if _is_turn(found)]
    if turns and effort.context:
        evidence.add_context(sorted(turns, key=lambda found: -scores[found.entry])[: effort.context])
        scores = _scores(evidence, period)
    evidence.add_successors()
    relevance = Relevance(evidence)
    wanted = [found for found in evidence.candidates.values() if found.entry in scores]
    if query.matches_only:
        wanted = [
            found for found in wanted if evidence.parsed.weights.keys() & found.terms or relevance(found) >= MATCHES
        ]
    wanted.sort(key=lambda found: (scores[found.entry], found.when()), reverse=True)
    hits: dict[int, Hit] = {}
    for found in wanted:
        is_close = found.kind == "episode" and relevance(found) >= CLOSE
        for each in reversed(list(evidence.lineage(found))):  # the current word first, then what it replaced
            if each.id not in query.exclude:
                hits.setdefault(each.pk, Hit(each.pk, shown_score(scores[found.entry]), is_close))
    return list(hits.values())


def _scores(evidence: Evidence, period: Period | None) -> dict[int, float]:
    candidates = list(evidence.candidates.values())
    turns = {(found.thread, found.place): found for found in candidates if _is_turn(found)}
    around = {found.entry: dict(_neighbours(found, turns)) for found in turns.values()}
    words = _word_scores(evidence, around)
    own = {}
    for found in candidates:
        # A record that has no vector is taken to mean what its words suggest.
        trust = evidence.trust(found)
        meaning = trust * evidence.cosines.get(found.entry, 0) + (1 - trust) * 0.5 * words[found.entry]
        own[found.entry] = meaning + WORDS * words[found.entry]
    field = sorted(own.values())[-FIELD] if len(own) >= FIELD else 0
    scores = dict(own)
    for found in candidates:
        if found.entry in around:
            for offset, other in around[found.entry].items():
                share = FROM_QUESTION if offset == -1 and other.text.endswith(("?", "？")) else FROM_NEIGHBOUR[offset]
                scores[found.entry] += share * max(own[other.entry] - field, 0)
            scores[found.entry] += SUBSTANCE * math.log(min(len(found.terms) + 1, FULL_LENGTH) / FULL_LENGTH)
        if period:
            scores[found.entry] += PERIOD * period.closeness(found.stated_at)
    return scores


def _word_scores(evidence: Evidence, around: dict[int, dict[int, Candidate]]) -> dict[int, float]:
    """BM25, scaled so that the best is 1."""
    candidates = evidence.candidates.values()
    weights = {term: evidence.rarity(term) * (1 + weight) for term, weight in evidence.parsed.weights.items()}
    usual = sum(len(found.terms) for found in candidates) / (len(candidates) or 1) or 1
    own: dict[int, dict[str, float]] = {}
    for found in candidates:
        damping = K1 * (1 - B + B * len(found.terms) / usual)
        counts = ((term, found.terms.count(term)) for term in weights.keys() & found.terms)
        own[found.entry] = {term: weights[term] * count / (count + damping) for term, count in counts}
    scores = {}
    for entry, matched in own.items():
        best = dict(matched)
        for other in around.get(entry, {}).values():
            for term, value in own[other.entry].items():
                best[term] = max(best.get(term, 0), WORDS_NEARBY * value)
        scores[entry] = sum(best.values())
    top = max(scores.values(), default=0) or 1
    return {entry: score / top for entry, score in scores.items()}


def _neighbours(turn: Candidate, turns: dict[tuple[int | None, int], Candidate]) -> Iterator[tuple[int, Candidate]]:
    for offset in FROM_NEIGHBOUR:
        if other := turns.get((turn.thread, turn.place + offset)):
            yield offset, other


def _is_turn(found: Candidate) -> bool:
    return (
        found.thread is not None and found.kind == "note" and not any(tag.startswith("source:") for tag in found.tags)
    )
