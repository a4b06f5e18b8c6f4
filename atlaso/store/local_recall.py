"""Recall by keyword from the local copy and the notes not yet sent, for when the brain cannot answer."""

from collections.abc import Collection, Sequence
from functools import cache

from atlaso.language import prompts, terms
from atlaso.recall import briefing, handoff, results, score, select
from atlaso.recall.eligibility import Situation
from atlaso.recall.select import Match, Prompt, Selection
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

    def search(self, query: str, limit: int) -> list[Record]:
        """Notes first."""
        matches = self._matches(query, max(_NOTES, 2 * limit), max(_EPISODES, limit))
        matches.sort(key=lambda match: (match.record["kind"] != "episode", match.score, match.record["stated_at"]))
        found = said_once([{**match.record, "score": score.shown_score(match.score)} for match in matches[::-1]])
        return results.current_first(found[:limit], query)

    def for_prompt(self, text: str, situation: Situation, given: Collection[str], limit: int) -> Selection:
        matches = [] if select.needs_no_search(text) else self._matches(text, max(_NOTES, 2 * limit), _EPISODES)
        return select.select(matches, Prompt(text, situation, given, limit), _Source(self._copy, self._view))

    def newest(self, kinds: Sequence[Kind], limit: int) -> list[Record]:
        found = {r["id"]: r for kind in kinds for r in self._copy.newest(self._view, kind, limit)}
        found |= {record["id"]: record for record in self._unsent if record["kind"] in kinds}
        return sorted(found.values(), key=lambda record: record["stated_at"], reverse=True)[:limit]

    def get(self, ids: Sequence[str]) -> list[Record]:
        found = {
            r["id"]: r for r in (*self._copy.get(ids), *self._unsent) if self._view._replace(all_projects=True).shows(r)
        }
        return [found[id_] for id_ in ids if id_ in found]

    def briefing(self, situation: Situation, max_tokens: int) -> list[Record]:
        summaries = self.newest(["summary"], handoff.CONSIDERED)
        of_their_sessions = self._copy.replaced_in(self._view, [summary["session"] for summary in summaries])
        notes = [*self._copy.notes_to_brief(self._view, _NOTES_CONSIDERED), *self._unsent]
        found = {r["id"]: r for r in (*notes, *self.newest(["rule"], briefing.MOST_RULES), *summaries)}
        return briefing.choose(said_once([*found.values(), *of_their_sessions]), situation, max_tokens)

    def _matches(self, query: str, notes: int, episodes: int) -> list[Match]:
        words = terms.query_terms(prompts.without_folders(query))
        if len(words) > _MOST_TERMS:  # a long prompt has its point at either end
            words = words[: _MOST_TERMS // 2] + words[-_MOST_TERMS // 2 :]
        counts = self._copy.frequencies(words)
        rarest, room = list[str](), MOST_MATCHES
        for word in sorted(filter(counts.get, counts), key=counts.__getitem__):
            if (room := room - counts[word]) >= 0 or len(rarest) < 2:
                rarest.append(word)
        stored = self._copy.matching(self._view, rarest, notes, episodes) if rarest else []
        records = list({r["id"]: r for r in (*stored, *self._unsent) if r["kind"] != "summary"}.values())
        if not records:
            return []
        size, common = self._copy.size(), _common_words()
        weights = {w: score.rarity(counts[w], size) * score.weight(w, _is_among(w, common)) for w in words}
        total = sum(weights.values())
        shared = zip(records, _shared_words(records, tokens_of(words)), strict=True)
        return [Match(record, score.score(map(weights.__getitem__, own), total)) for record, own in shared if own]


class _Source:
    def __init__(self, copy: LocalCopy, view: View) -> None:
        self._copy, self._view = copy, view

    def get(self, id_: str) -> Record | None:
        return next(filter(self._view.shows, self._copy.get([id_])), None)

    def chat_around(self, episode: Record) -> list[Record]:
        chat = self._copy.in_session(self._view, episode["session"] or "")
        return [record for record in chat if record["tool"] == episode["tool"] and record["kind"] != "observation"]


def _shared_words(records: Sequence[Record], tokens: dict[str, str]) -> list[list[str]]:
    """For each record, those of the words that it holds in some form."""
    held = (set(text.split()) for text in hashed(terms.index_text(searchable(record)) for record in records))
    return [[word for word, token in tokens.items() if token in own] for own in held]


def _is_among(word: str, words: frozenset[str]) -> bool:
    return not words.isdisjoint(word.removesuffix(ending) for ending in ("s", "d", "ed", "ing"))


@cache
def _common_words() -> frozenset[str]:
    return frozenset(score.common_words().split())
