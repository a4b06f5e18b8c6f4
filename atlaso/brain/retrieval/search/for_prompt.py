"""Which notes are worth putting before a model unasked. Often none."""

import math
import re
from collections.abc import Iterator

from atlaso.brain.retrieval.language import conflicts
from atlaso.brain.retrieval.search.evidence import Candidate, Evidence
from atlaso.brain.retrieval.search.query import Hit, Query, Ranked, shown_score
from atlaso.brain.retrieval.search.relevance import Relevance
from atlaso.domain.records import HeldBack

OPENS = 0.255  # the best note must reach this, or nothing is given
JOINS = 0.14  # and the others this,
WINDOW = 0.4  # unless they are so far behind it
GENERIC = 0.62  # of the prompt's cosine with prompts that need no memory, is taken off every score
TYPICAL_GENERIC = 0.25  # the cosine that costs nothing
TEXTBOOK = 0.24  # taken off when it is worded as a question about programming at large
CROWD = 0.022  # taken off for each e-fold of notes past SMALL, since the best of many chance matches is higher
SMALL = 40
TRANSCRIPT = 0.1  # taken off whole turns, which are mostly chatter
INHERITED = 0.95  # of a note's score, for the one that replaced it or that answered it in the same turn
NEAR_MISSES = 5

_TEXTBOOK = re.compile(
    r"""\bdifferences?\ between\b|^\W*(?:(?:can|could)\ you\ |please\ )?(?:explain|teach\ me|tell\ me\ about)\b
    |\bwhat(?:'?s|\ is|\ are)\ an?\ \w+(?:\ \w+)?\W*$|\bwhat\ (?:does|do)\ .{1,40}\ (?:do|mean|stand\ for)\b
    |\bwhen\ (?:should|would|do)\ (?:i|you|one)\ use\b|\bhow\ (?:does|do)\ .{1,40}\ work\b""",
    re.VERBOSE,
)
_OURS = re.compile(r"\b(?:we|our|us|here|this (?:repo|project|app|service|codebase))\b")


def choose(evidence: Evidence, query: Query, generic: float | None) -> Ranked:
    scores = _scores(evidence, _penalty(evidence, query.text, generic))
    ranked = sorted(evidence.candidates.values(), key=lambda note: (scores[note.entry], note.stated_at), reverse=True)
    # Notes that the model has seen already still set the bar, so that weaker ones do not move up in their place.
    best = max((scores[note.entry] for note in ranked if not note.replaced_by), default=0)
    bar = max(JOINS, best - WINDOW) if best >= OPENS else OPENS
    chosen: list[Candidate] = []
    held_back: list[HeldBack] = []
    said: set[int] = set()
    for note in _newest_of_each_dispute_first(ranked, scores, bar, query.limit):
        if note.replaced_by:
            reason = f"replaced by {note.replaced_by}"
        elif scores[note.entry] < bar:
            reason = "not relevant enough" if bar in (OPENS, JOINS) else "far behind the best note"
        elif note.id in query.exclude:
            reason = "already in this context"
            said.add(note.gist)
        elif note.gist in said:
            reason = "repeats another note"
        elif len(chosen) == query.limit:
            reason = "past the limit"
        else:
            chosen.append(note)
            said.add(note.gist)
            continue
        if len(held_back) < NEAR_MISSES and scores[note.entry] > 0:
            held_back.append({"id": note.id, "score": shown_score(scores[note.entry]), "reason": reason})
    return Ranked([Hit(note.pk, shown_score(scores[note.entry])) for note in chosen], held_back)


def _penalty(evidence: Evidence, prompt: str, generic: float | None) -> float:
    likeness = 0 if generic is None else evidence.parsed.readable * (generic - TYPICAL_GENERIC)
    prompt = prompt.lower()
    textbook = len(prompt) < 200 and bool(_TEXTBOOK.search(prompt)) and not _OURS.search(prompt)
    return GENERIC * likeness + TEXTBOOK * textbook + CROWD * math.log(max(evidence.within.size / SMALL, 1))


def _scores(evidence: Evidence, penalty: float) -> dict[int, float]:
    relevance, notes = Relevance(evidence), evidence.candidates.values()
    scores = {note.entry: relevance(note) - penalty - TRANSCRIPT * ("transcript" in note.tags) for note in notes}
    findings = {(note.thread, note.stated_at): note for note in notes if note.thread and "source:agent" in note.tags}
    for note in notes:
        # A prompt may use the words of an old decision, or of the symptom alone.
        for follower in (*evidence.lineage(note), findings.get((note.thread or 0, note.stated_at))):
            if follower and follower is not note:
                scores[follower.entry] = max(scores[follower.entry], INHERITED * scores[note.entry])
    return scores


def _newest_of_each_dispute_first(
    ranked: list[Candidate], scores: dict[int, float], bar: float, limit: int
) -> Iterator[Candidate]:
    """A note that may have been overtaken comes with the later ones, and after them."""
    contenders = [note for note in ranked if not note.replaced_by][: limit + 3]
    shown = set(contenders[:limit])
    given = set()
    for note in ranked:
        disputable = note in shown and scores[note.entry] >= bar
        later = [other for other in contenders if _disputes(note, other)] if disputable else []
        for each in [*sorted(later, key=Candidate.when, reverse=True), note]:
            if each.entry not in given:
                given.add(each.entry)
                scores[each.entry] = max(scores[each.entry], scores[note.entry])
                yield each


def _disputes(older: Candidate, newer: Candidate) -> bool:
    if newer.when() <= older.when() or not conflicts.may_clash(older.terms, newer.terms):
        return False
    return conflicts.disputes(older.text, newer.text)
