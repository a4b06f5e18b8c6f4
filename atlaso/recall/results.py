"""The order of a search's results, where the best records are wanted however weak they are."""

import math
from collections.abc import Callable, Collection, Sequence

from atlaso.language import requests
from atlaso.language.periods import Period
from atlaso.language.prompts import key_words
from atlaso.recall.eligibility import has_ended, lineage
from atlaso.recall.score import Candidate, Match, Scorer, shown_score
from atlaso.records import Record, episodes

# A whole turn that is stored as a note leans on those around it. Any other record stands alone.
REACH = 2  # places in its chat, each way
FROM_NEIGHBOUR = {-2: 0.2, -1: 0.1, 1: 0.25, 2: 0.2}  # of its lead over the field, by its place relative to the turn
FROM_QUESTION = 0.6  # in place of that, from a question just before it
FIELD = 40  # the rank of a merely average candidate
SUBSTANCE, FULL_LENGTH = 0.1, 30  # what a short turn loses for each e-fold of words, and the length that loses nothing

BEST_BY_WORDS = 0.2  # for the candidate that shares most, since whoever searches chooses their words
PERIOD = 0.35  # for having been said at the time that the query names
MATCHES = 0.3  # the score that counts as a match when no word is shared
CLOSE = 0.5  # and that which lets an episode take the place of a note

_LOOKED_AT = 5  # results, for one that changes the first
_NEARLY_AS_GOOD = 0.5  # of the first one's score
_SAME_SUBJECT = 2  # words


def rank(
    candidates: Collection[Candidate], scorer: Scorer, period: Period | None, *, matches_only: bool = False
) -> list[Match]:
    """Gives the best first, and of equals the latest."""
    turns = {(turn.thread, turn.place): turn for turn in candidates if is_turn(turn)}
    neighbours = {turn.record["id"]: _neighbours(turn, turns) for turn in turns.values()}
    shared = [sum(scorer.weights[term] for term in scorer.shared(candidate.terms)) for candidate in candidates]
    most_shared = max(shared, default=0) or 1
    own_scores = {}
    for candidate, weight in zip(candidates, shared, strict=True):
        id_ = candidate.record["id"]
        terms_nearby = [term for other in neighbours.get(id_, {}).values() for term in other.terms]
        own_scores[id_] = scorer.score(candidate, terms_nearby) + BEST_BY_WORDS * weight / most_shared
    field = sorted(own_scores.values())[-FIELD] if len(own_scores) >= FIELD else 0

    matches = []
    for candidate, weight in zip(candidates, shared, strict=True):
        if matches_only and not weight and scorer.score(candidate) < MATCHES:
            continue
        id_ = candidate.record["id"]
        score = own_scores[id_]
        if id_ in neighbours:
            for offset, other in neighbours[id_].items():
                is_its_question = offset == -1 and other.record["text"].endswith(("?", "？"))
                lead = max(own_scores[other.record["id"]] - field, 0)
                score += lead * (FROM_QUESTION if is_its_question else FROM_NEIGHBOUR[offset])
            score += SUBSTANCE * math.log(min(len(candidate.terms) + 1, FULL_LENGTH) / FULL_LENGTH)
        if period:
            score += PERIOD * period.closeness(candidate.record["stated_at"])
        matches.append(Match(candidate.record, score))
    return sorted(matches, key=lambda match: (match.score, match.record["stated_at"]))[::-1]


def is_turn(candidate: Candidate) -> bool:
    is_distilled = any(tag.startswith("source:") for tag in candidate.record["tags"])
    return candidate.thread is not None and candidate.record["kind"] == "note" and not is_distilled


def with_successors(
    best_first: Sequence[Match], get: Callable[[str], Record | None], exclude: Collection[str] = ()
) -> list[Match]:
    """Puts the current word before each record that it replaced, with that record's score."""
    found: dict[str, Match] = {}
    for match in best_first:
        for record in reversed(lineage(match.record, get)):
            if record["id"] not in exclude:
                found.setdefault(record["id"], Match(record, match.score))
    return list(found.values())


def notes_first(matches: Sequence[Match], limit: int) -> list[Record]:
    """Episodes that match well get a third of the places, and all else gets what the notes leave."""
    notes = [match for match in matches if match.record["kind"] in ("note", "rule")]
    close = [match for match in matches if match.record["kind"] == "episode" and match.score >= CLOSE]
    close = close[: (limit + 1) // 3]
    in_order = {match.record["id"]: match for match in (*notes[: limit - len(close)], *close, *notes, *matches)}
    return [{**record, "score": shown_score(score)} for record, score in list(in_order.values())[:limit]]


def current_first(best_first: Sequence[Record], query: str) -> list[Record]:
    """Puts what no longer holds at the end, except that a replaced note stays right behind its successor."""
    ids = {record["id"] for record in best_first}
    past = [record for record in best_first if _is_over(record) and record["replaced_by"] not in ids]
    replaced = [record for record in best_first if record["replaced_by"]]
    in_force = {id_ for record in best_first if not _is_over(record) for id_ in record.get("sources", ())}
    outdated_turns = {id_ for note in replaced for id_ in note.get("sources", ())} - in_force
    past += [record for record in best_first if record["id"] in outdated_turns and record not in past]
    holding = [record for record in best_first if record not in past]
    changes = [record for record in holding[1:_LOOKED_AT] if _changes(record, holding[0], query)]
    if changes:
        latest = max(changes, key=lambda record: record["stated_at"])
        holding = [latest, *(record for record in holding if record is not latest)]
    return [*holding, *past]


def _neighbours(turn: Candidate, turns: dict[tuple[int | None, int], Candidate]) -> dict[int, Candidate]:
    places = {offset: (turn.thread, turn.place + offset) for offset in FROM_NEIGHBOUR}
    return {offset: turns[place] for offset, place in places.items() if place in turns}


def _is_over(record: Record) -> bool:
    return bool(record["replaced_by"]) or has_ended(record) or "abandoned_at" in record


def _changes(later: Record, first: Record, query: str) -> bool:
    """Says whether the user later spoke of the same thing, in the words of a change of mind."""
    if later["stated_at"] <= first["stated_at"] or later["replaced_by"] or first["kind"] == "rule":
        return False
    if later.get("score", 0) < _NEARLY_AS_GOOD * first.get("score", 0):
        return False
    shared = key_words(episodes.searchable(later)) & (key_words(episodes.searchable(first)) | key_words(query))
    return len(shared) >= _SAME_SUBJECT and requests.changes_mind(_users_words(later))


def _users_words(record: Record) -> str:
    if record["kind"] == "episode":
        return " ".join(episodes.typed(episodes.split(record["text"]).user).splitlines())
    return record["text"] if record["kind"] == "note" and "source:user" in record["tags"] else ""
