"""Recall by keyword from the local copy and the notes not yet sent, for when the brain cannot answer."""

import math
from collections.abc import Sequence

from atlaso.domain import briefing, terms
from atlaso.domain.eligibility import Situation
from atlaso.domain.records import Kind, Record
from atlaso.domain.visibility import View
from atlaso.store.replica import MOST_MATCHES, Replica

_MOST_TERMS = 24
_CANDIDATES = 20
_NOTES_CONSIDERED = 200  # the latest, for a briefing
# The share of a prompt's weight that a note must match to be injected: with one word, and with several.
_ENOUGH_ALONE, _ENOUGH_TOGETHER = 0.22, 0.15
_NEAR_THE_BEST = 0.6


class ReplicaRecall:
    def __init__(self, copy: Replica, unsent: Sequence[Record], view: View) -> None:
        self._copy, self._view = copy, view
        self._unsent = [record for record in unsent if view.shows(record)]

    def recall(self, query: str, limit: int, *, inject: bool, exclude: Sequence[str] = ()) -> list[Record]:
        frequency = {term: self._copy.frequency(term) for term in terms.query_terms(query)[:_MOST_TERMS]}
        # A small memory says little about which words are rare, so it is weighed as part of a larger one.
        size = self._copy.size() + 200
        weights = {_stem(term): math.log(size / (1 + count)) for term, count in frequency.items()}
        scored: list[Record] = []
        for record in self._candidates(frequency, max(_CANDIDATES, limit * 2)):
            stems = set(map(_stem, terms.query_terms(record["text"])))
            matched = [weight for stem, weight in weights.items() if stem in stems]
            share = sum(matched) / (sum(weights.values()) or 1)
            enough = share >= (_ENOUGH_TOGETHER if len(matched) > 1 else _ENOUGH_ALONE)
            if (enough and not record["replaced_by"]) if inject else matched:
                scored.append({**record, "score": round(share, 3)})
        scored.sort(key=lambda record: (record["score"], record["stated_at"]), reverse=True)
        if inject:
            scored = [r for r in scored if r["score"] >= scored[0]["score"] * _NEAR_THE_BEST]
        return [record for record in scored if record["id"] not in exclude][:limit]

    def newest(self, kinds: Sequence[Kind], limit: int) -> list[Record]:
        found = {r["id"]: r for kind in kinds for r in self._copy.newest(self._view, kind, limit)}
        found |= {record["id"]: record for record in self._unsent if record["kind"] in kinds}
        return sorted(found.values(), key=lambda record: record["stated_at"], reverse=True)[:limit]

    def get(self, ids: Sequence[str]) -> list[Record]:
        found = {r["id"]: r for r in (*self._copy.get(ids), *self._unsent) if r["bank"] == self._view.bank}
        return [found[id_] for id_ in ids if id_ in found]

    def briefing(self, session: str, max_tokens: int) -> list[Record]:
        summaries = self.newest(["summary"], briefing.MOST_SUMMARIES + 1)
        of_their_sessions = self._copy.replaced_in(self._view, [summary["session"] for summary in summaries])
        found = [*self.newest(["rule"], briefing.MOST_RULES), *self.newest(["note"], _NOTES_CONSIDERED), *summaries]
        return briefing.choose([*found, *of_their_sessions], Situation(session), max_tokens, {})

    def _candidates(self, frequency: dict[str, int], limit: int) -> list[Record]:
        rarest: list[str] = []
        room = MOST_MATCHES
        for term in sorted(filter(frequency.get, frequency), key=frequency.__getitem__):
            if (room := room - frequency[term]) >= 0 or len(rarest) < 2:
                rarest.append(term)
        found = {r["id"]: r for r in self._copy.matching(self._view, rarest, limit)} if rarest else {}
        found |= {record["id"]: record for record in self._unsent if record["kind"] != "summary"}
        return list(found.values())


def _stem(word: str) -> str:
    for ending in ("ing", "ies", "ed", "es", "s", "e", "y"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending)
    return word
