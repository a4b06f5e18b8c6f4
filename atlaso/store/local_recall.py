"""Recall by keyword from the local copy and the notes not yet sent, for when the brain cannot answer."""

from collections.abc import Collection, Sequence

from atlaso.language import terms
from atlaso.language.periods import named_period
from atlaso.recall import briefing, handoff, results, score, select
from atlaso.recall.eligibility import Situation
from atlaso.recall.score import Candidate, Match, Scorer
from atlaso.recall.select import Prompt, Selection
from atlaso.records import Kind, Record
from atlaso.records.episodes import searchable
from atlaso.records.visibility import View, said_once
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.index_tokens import hashed, tokens_of
from atlaso.store.local_copy import MOST_MATCHES, LocalCopy

_MOST_TERMS = 32
_NOTES, _EPISODES = 20, 2 * select.CANDIDATES  # that are scored
_NOTES_CONSIDERED = 200  # the latest, for a briefing


class LocalRecall:
    def __init__(self, store: Store, account: Account | str, view: View) -> None:
        self._copy, self._view = store.local_copy(account), view
        self._unsent = [record for record in store.unsent_notes(account) if view.shows(record)]
        self._source = _Source(self._copy, view)

    def search(self, query: str, limit: int) -> list[Record]:
        candidates, scorer = self._find(score.without_noise(query), 2 * limit)
        ranked = results.rank(candidates, scorer, named_period(query))
        found = results.notes_first(results.with_successors(ranked, self._source.get), limit)
        return results.current_first(said_once(found), query)

    def for_prompt(self, text: str, situation: Situation, given: Collection[str], limit: int) -> Selection:
        if select.needs_no_search(text):
            return Selection([], [])
        text = score.without_noise(text)
        candidates, scorer = self._find(text, 2 * limit)
        matches = [Match(candidate.record, scorer.score(candidate)) for candidate in candidates]
        return select.select(matches, Prompt(text, situation, given, limit), self._source)

    def newest(self, kinds: Sequence[Kind], limit: int) -> list[Record]:
        found = {r["id"]: r for kind in kinds for r in self._copy.newest(self._view, kind, limit)}
        found |= {record["id"]: record for record in self._unsent if record["kind"] in kinds}
        return sorted(found.values(), key=lambda record: record["stated_at"], reverse=True)[:limit]

    def get(self, ids: Sequence[str]) -> list[Record]:
        view = self._view._replace(all_projects=True)
        found = {record["id"]: record for record in (*self._copy.get(ids), *self._unsent) if view.shows(record)}
        return [found[id_] for id_ in ids if id_ in found]

    def briefing(self, situation: Situation, max_tokens: int) -> list[Record]:
        summaries = self.newest(["summary"], handoff.CONSIDERED)
        of_their_sessions = self._copy.replaced_in(self._view, [summary["session"] for summary in summaries])
        notes = [*self._copy.notes_to_brief(self._view, _NOTES_CONSIDERED), *self._unsent]
        found = {r["id"]: r for r in (*notes, *self.newest(["rule"], briefing.MOST_RULES), *summaries)}
        return briefing.choose(said_once([*found.values(), *of_their_sessions]), situation, max_tokens)

    def _find(self, text: str, count: int) -> tuple[list[Candidate], Scorer]:
        wanted = score.search_terms(text, tokens_of, _MOST_TERMS)
        words = {token: word for word, token in tokens_of(terms.query_terms(text)).items() if token in wanted.weights}
        counts = self._copy.frequencies(list(words.values()))
        scorer = Scorer(wanted, {token: counts[word] for token, word in words.items()}, self._copy.size())
        # Ranking takes time for each match, so only the rarest words are looked up.
        rarest, room = list[str](), MOST_MATCHES
        for word in sorted(counts, key=lambda word: counts[word]):
            room -= counts[word]
            if counts[word] and (room >= 0 or len(rarest) < 2):
                rarest.append(word)
        stored = self._copy.matching(self._view, rarest, max(_NOTES, count), max(_EPISODES, count)) if rarest else []
        records = list({r["id"]: r for r in (*stored, *self._unsent) if r["kind"] != "summary"}.values())
        texts = hashed(terms.index_text(searchable(record)) for record in records)
        candidates = [Candidate(record, tokens.split()) for record, tokens in zip(records, texts, strict=True)]
        return [candidate for candidate in candidates if scorer.shared(candidate.terms)], scorer


class _Source:
    def __init__(self, copy: LocalCopy, view: View) -> None:
        self._copy, self._view = copy, view

    def get(self, id_: str) -> Record | None:
        return next(filter(self._view.shows, self._copy.get([id_])), None)

    def chat_around(self, episode: Record) -> list[Record]:
        chat = self._copy.in_session(self._view, episode["session"] or "")
        return [record for record in chat if record["tool"] == episode["tool"] and record["kind"] != "observation"]
