"""How well one record answers a text, on a scale that means the same for every query."""

import math
from collections import Counter

from atlaso.brain.retrieval.language import topics
from atlaso.brain.retrieval.search.evidence import Candidate, Evidence, rarity

# Each is added to the cosine, at most once.
WORDS = 0.35
TOPIC = 0.28
IDENTIFIER = 0.15
RELATED_TOPIC = 0.6  # of TOPIC, when either side only has a word related to it

MOST_WORDS = 6  # count for one record, or a long prompt would match a long note by sheer chance
LONGEST_QUERY = 8  # in term weights; more words than that do not dilute a match further
# Where there is no cosine, these stand in for the one that records with such a match usually have.
GUESS, GUESS_BY_WORDS, GUESS_BY_SHARE, GUESS_BY_TOPIC = 0.05, 0.22, 0.25, 0.15


class Relevance:
    def __init__(self, evidence: Evidence) -> None:
        self._parsed = parsed = evidence.parsed
        self.weights = {term: weight * evidence.rarity(term) for term, weight in parsed.weights.items()}
        self._total = min(sum(self.weights.values()), LONGEST_QUERY)
        self._rarity = evidence.rarity
        self._topics: dict[int, topics.Topics] = {}
        self._topic_rarity: dict[topics.Topic, float] = {}
        if parsed.topics.touched:
            find = topics.finder(parsed.topics.touched)
            self._topics = {entry: own for entry, found in evidence.candidates.items() if (own := find(found.terms))}
            counts = Counter(
                topic for found in self._topics.values() for topic in found.touched & parsed.topics.touched
            )
            self._topic_rarity = {topic: rarity(count, len(evidence.candidates)) for topic, count in counts.items()}

    def __call__(self, candidate: Candidate) -> float:
        shared = self.weights.keys() & candidate.terms
        matched = sum(sorted(map(self.weights.__getitem__, shared))[-MOST_WORDS:])
        words, topic = matched / math.sqrt(1 + self._total), self.topic(candidate)
        identifier = max(map(self._rarity, shared & self._parsed.identifiers), default=0)
        guess = GUESS + GUESS_BY_WORDS * words + GUESS_BY_SHARE * matched / (self._total or 1) + GUESS_BY_TOPIC * topic
        meaning = candidate.trust * candidate.cosine + (1 - candidate.trust) * guess
        return meaning + WORDS * words + TOPIC * topic + IDENTIFIER * identifier

    def topic(self, candidate: Candidate) -> float:
        if not (own := self._topics.get(candidate.entry)):
            return 0
        named = own.named & self._parsed.topics.named
        shared = own.touched & self._topic_rarity.keys()
        return max(
            (self._topic_rarity[topic] * (1 if topic in named else RELATED_TOPIC) for topic in shared), default=0
        )
