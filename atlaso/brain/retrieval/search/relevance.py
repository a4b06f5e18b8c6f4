"""What `domain.relevance` needs to know of each candidate."""

from collections import Counter
from itertools import chain

from atlaso.brain.retrieval.search.candidates import Candidate
from atlaso.brain.retrieval.search.evidence import Evidence
from atlaso.domain.relevance import rarity, score

BRIEF = 40  # terms; a longer episode touches every topic
RELATED_TOPIC = 0.6  # of a shared topic's worth, when either side only has a word related to it


class Relevance:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, parsed = evidence, evidence.parsed
        self._weights = {term: weight * evidence.rarity(term) for term, weight in parsed.weights.items()}
        self._total = sum(self._weights.values())
        self._identifiers = {term: evidence.rarity(term) for term in parsed.identifiers}
        self._topic_scores = _topic_scores(evidence) if parsed.topics.touched else {}

    def __call__(self, candidate: Candidate) -> float:
        shared, evidence = self._weights.keys() & candidate.terms, self._evidence
        return score(
            map(self._weights.__getitem__, shared),
            self._total,
            topic=self._topic_scores.get(candidate.entry, 0),
            identifier=max(map(self._identifiers.__getitem__, named))
            if (named := shared & self._identifiers.keys())
            else 0,
            cosine=evidence.cosines.get(candidate.entry, 0),
            trust=evidence.trust(candidate),
        )

    def topic(self, candidate: Candidate) -> float:
        return self._topic_scores.get(candidate.entry, 0)


def _topic_scores(evidence: Evidence) -> dict[int, float]:
    """For each candidate that shares a topic with the text, the worth of the best one."""
    (named, touched), candidates = evidence.parsed.topics, evidence.candidates.values()
    brief = [found for found in candidates if found.kind != "episode" or len(found.terms) <= BRIEF]
    shared = {found: common for found in brief if (common := found.topics.touched & touched)}
    worth = {topic: rarity(count, len(candidates)) for topic, count in Counter(chain(*shared.values())).items()}
    return {
        found.entry: max([worth[t] * (1 if t in named and t in found.topics.named else RELATED_TOPIC) for t in common])
        for found, common in shared.items()
    }
