"""The order of a search's results: what holds today comes before what no longer does."""

from collections.abc import Sequence

from atlaso.language import requests
from atlaso.language.prompts import key_words
from atlaso.recall.eligibility import has_ended
from atlaso.records import Record, episodes

_LOOKED_AT = 5  # results, for one that changes the first
_NEARLY_AS_GOOD = 0.5  # of the first one's score
_SAME_SUBJECT = 2  # words


def current_first(best_first: Sequence[Record], query: str) -> list[Record]:
    """A replaced note stays right behind its successor. Anything else that is over goes to the end."""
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
