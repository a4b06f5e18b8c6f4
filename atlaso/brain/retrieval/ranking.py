"""Scores candidates by meaning and by shared words."""

from atlaso.brain.retrieval.evidence import Evidence
from atlaso.brain.retrieval.query import Hit, Query


def rank(evidence: Evidence, query: Query) -> list[Hit]:
    total = sum(map(evidence.rarity, evidence.counts)) or 1
    hits = []
    for candidate in evidence.candidates.values():
        shared = sum(map(evidence.rarity, evidence.counts.keys() & candidate.terms)) / total
        score = min(1, 2 * shared**0.5 / 2 if candidate.cosine is None else 0.8 * candidate.cosine + 0.3 * shared)
        wanted = not (query.mode == "inject" and candidate.replaced_by) and candidate.id not in query.exclude
        if wanted and (score > 0.25 or not (query.mode == "inject" or query.matches_only)):
            hits.append(Hit(candidate.pk, round(max(0, score), 4)))
    return sorted(hits, key=lambda hit: -hit.score)
