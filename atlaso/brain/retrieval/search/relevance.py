"""What `domain.relevance` needs to know of each candidate."""

from collections import Counter

from atlaso.brain.retrieval.language import topics
from atlaso.brain.retrieval.search.evidence import Candidate, Evidence
from atlaso.domain.relevance import rarity, score

BRIEF = 40  # terms; a longer episode touches every topic
RELATED_TOPIC = 0.6  # of a shared topic's worth, when either side only has a word related to it


class Relevance:
    def __init__(self, evidence: Evidence) -> None:
        self._parsed = parsed = evidence.parsed
        self.weights = {term: weight * evidence.rarity(term) for term, weight in parsed.weights.items()}
        self._total = sum(self.weights.values())
        self._rarity = evidence.rarity
        self._topics: dict[int, topics.Topics] = {}
        self._topic_rarity: dict[topics.Topic, float] = {}
        if parsed.topics.touched:
            find = topics.finder(parsed.topics.touched)
            brief = (
                found for found in evidence.candidates.values() if found.kind != "episode" or len(found.terms) <= BRIEF
            )
            self._topics = {found.entry: own for found in brief if (own := find(found.terms))}
            counts = Counter(
                topic for found in self._topics.values() for topic in found.touched & parsed.topics.touched
            )
            self._topic_rarity = {topic: rarity(count, len(evidence.candidates)) for topic, count in counts.items()}

    def __call__(self, candidate: Candidate) -> float:
        shared = self.weights.keys() & candidate.terms
        return score(
            map(self.weights.__getitem__, shared),
            self._total,
            topic=self.topic(candidate),
            identifier=max(map(self._rarity, shared & self._parsed.identifiers), default=0),
            cosine=candidate.cosine,
            trust=candidate.trust,
        )

    def topic(self, candidate: Candidate) -> float:
        if not (own := self._topics.get(candidate.entry)):
            return 0
        named = own.named & self._parsed.topics.named
        shared = own.touched & self._topic_rarity.keys()
        return max(
            (self._topic_rarity[topic] * (1 if topic in named else RELATED_TOPIC) for topic in shared), default=0
        )
