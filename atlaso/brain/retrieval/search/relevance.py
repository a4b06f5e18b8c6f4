"""What `recall.score` needs to know of each candidate."""

from atlaso.brain.retrieval.search.candidates import Candidate
from atlaso.brain.retrieval.search.evidence import Evidence
from atlaso.recall.score import score


class Relevance:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, parsed = evidence, evidence.parsed
        self._weights = {term: weight * evidence.rarity(term) for term, weight in parsed.weights.items()}
        self._total = sum(self._weights.values())
        self._identifiers = {term: evidence.rarity(term) for term in parsed.identifiers}

    def __call__(self, candidate: Candidate) -> float:
        shared, evidence = self._weights.keys() & candidate.terms, self._evidence
        return score(
            map(self._weights.__getitem__, shared),
            self._total,
            identifier=max(map(self._identifiers.__getitem__, named))
            if (named := shared & self._identifiers.keys())
            else 0,
            cosine=evidence.cosines.get(candidate.entry, 0),
            trust=evidence.trust(candidate),
        )
