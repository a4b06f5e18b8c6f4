"""Which of the records that match a prompt are put before the model. Often none.

The brain and the local copy each find and score the matches. From there on, both follow this module.
"""

import math
import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from atlaso.domain import prompts, render, threads
from atlaso.domain.eligibility import Situation, is_guess, nearness, withheld
from atlaso.domain.records import HeldBack, Record, writer_of
from atlaso.domain.relevance import shown_score
from atlaso.domain.tags import COMMIT

FIRST = 0.255  # the best match must reach this, or nothing is given
OTHERS = 0.14  # and the other notes this,
WINDOW = 0.3  # unless they are so far behind it
CLEAR = 0.55  # and below this
EPISODE = 0.4  # an episode is mostly passing detail, so it must match more clearly
MOST_THREADS = 2
NEAR = 0.3  # favours a note of the chat's package over one of another package or branch
INHERITED = 0.95  # of a record's score, for the note that replaced it or rests on it
NEAR_MISSES = 5
_KNOWN = "already in this context"

# Each of these is taken off a score.
TEXTBOOK = 0.24  # when the prompt is worded as a question about programming at large
CROWD, SMALL = 0.07, 40  # for each e-fold of records past that many, since the best of many chance matches is higher
LENGTH = 0.16  # for each e-fold by which the lengths of a prompt and an episode differ; half as much for a note
SHORT, LONG = 150, 600  # characters; no text counts as shorter than the first, and no prompt as longer than the second
TRANSCRIPT = 0.1  # for a whole turn, which is mostly chatter
FROM_GIT = 0.15  # for a commit, since a long history touches on every common word
BY_AGENT = 0.15  # for the agent's own note, in its place among the others only


class Match(NamedTuple):
    record: Record
    score: float


class Prompt(NamedTuple):
    text: str
    situation: Situation
    given: Collection[str]  # the ids of what the model has already
    limit: int


class Source(Protocol):
    def get(self, id_: str) -> Record | None: ...

    def chat_from(self, episode: Record) -> list[Record]:
        """Its session's episodes and notes, oldest first, from a few turns before it to at least a thread's end."""


class Selection(NamedTuple):
    given: list[Record]  # newest first; an episode's text is the excerpt of its thread, which its sources name
    held_back: list[HeldBack]
    useful: list[str]  # the ids of those, and of the ones left out only because the model has them


def penalty(prompt: str, records: int) -> float:
    """What to take off the score of each match among so many records."""
    return TEXTBOOK * prompts.is_textbook(prompt) + CROWD * math.log(max(records / SMALL, 1))


def length_penalty(prompt: str, kind: str, text: str) -> float:
    """A long text shares something with any short one by chance."""
    asked = min(max(len(prompt), SHORT), LONG)
    if kind == "episode":
        return LENGTH * abs(math.log(max(len(text), SHORT) / asked))
    return LENGTH / 2 * math.log(asked / SHORT)


def select(matches: Sequence[Match], prompt: Prompt, source: Source) -> Selection:
    """Both penalties have been taken off the scores."""
    chooser = _Chooser(prompt, source)
    best_first = sorted(matches, key=lambda match: (match.score, match.record["stated_at"]), reverse=True)
    for record, score in best_first:
        if record["kind"] != "episode":
            tags = record["tags"]
            chooser.offer(record, score - TRANSCRIPT * ("transcript" in tags) - FROM_GIT * (COMMIT in tags))
    chooser.offer_threads([match for match in best_first if match.record["kind"] == "episode"])
    given = chooser.choose()
    near_misses = sorted(chooser.held_back, key=lambda held: -held["score"])[:NEAR_MISSES]
    return Selection(given, near_misses, [*map(_id, given), *chooser.known])


class _Chooser:
    def __init__(self, prompt: Prompt, source: Source) -> None:
        self._prompt, self._source = prompt, source
        self._offered: dict[str, Match] = {}
        self._threads: dict[str, tuple[list[Record], Record | None]] = {}  # by first episode, with the turn before
        self._turned_down: set[str] = set()  # notes of the agent's words, to which the user then said no
        self.held_back: list[HeldBack] = []
        self.known: list[str] = []

    def offer(self, record: Record | None, score: float) -> None:
        """A prompt may use the words of an old decision, so its successors match too."""
        while record and (record["id"] not in self._offered or self._offered[record["id"]].score < score):
            self._offered[record["id"]] = Match(record, score)
            if score < OTHERS or not (successor := record["replaced_by"]):
                return
            record, score = self._source.get(successor), score * INHERITED

    def offer_threads(self, best_first: Sequence[Match]) -> None:
        text, places = self._prompt.text, MOST_THREADS
        is_routine = prompts.is_routine(text, [episode for episode, score in best_first if score >= EPISODE])
        for episode, score in best_first:
            reason = withheld(episode, self._prompt.situation)
            if score < EPISODE or not places:
                reason = reason or ("past the limit" if score >= EPISODE else "not relevant enough")
            elif is_routine or prompts.is_only_echoed(text, episode):
                reason = reason or "only repeats the prompt"
            if not reason:
                reason = self._offer_thread(episode, score)
                places -= reason in (None, _KNOWN)  # or a weaker one would move up in place of what the model has
            if reason:
                self._hold_back(episode, score, reason)

    def choose(self) -> list[Record]:
        allowed = []
        for record, score in self._offered.values():
            if reason := withheld(record, self._prompt.situation):
                self._hold_back(record, score, reason)
            else:
                allowed.append(Match(record, score))
        # An echo of the prompt outscores everything and tells little. It is chosen last, and sets no bar.
        strong = (record for record, score in allowed if score >= FIRST and record["kind"] != "episode")
        echoes = {note["id"] for note in strong if prompts.echoes(self._prompt.text, note["text"])}
        # What the model has seen already does set the bar, so that weaker matches do not move up in its place.
        best = max((score for record, score in allowed if record["id"] not in echoes), default=0)
        bar = min(max(OTHERS, best - WINDOW), CLEAR) if best >= FIRST else FIRST
        allowed.sort(key=lambda match: (match.record["id"] not in echoes, self._rank(match), match.record["stated_at"]))
        given, current = list[Record](), list[Record]()
        for record, score in reversed(allowed):
            # A weak match only goes with a clear one, and so not when the model has that one already.
            if score < (bar if given else max(bar, FIRST)) and record["kind"] != "episode":
                reason = "far behind the best" if score >= FIRST else "not relevant enough"
            elif len(given) == self._prompt.limit:
                reason = "past the limit"
            else:
                reason = self._needless(record, current)
                current.append(record)
            if reason:
                self.known += [record["id"]] * (reason == _KNOWN and score >= FIRST)
                self._hold_back(record, score, reason)
            else:
                given.append({**self._as_given(record), "score": shown_score(score)})
        # Nothing here knows whether two of them disagree. If they do, the later word should be read first.
        return sorted(given, key=lambda record: record["stated_at"], reverse=True)

    def _offer_thread(self, episode: Record, score: float) -> str | None:
        """Offers the thread that starts here, and the notes that rest on it. Gives the reason if only the notes."""
        chat = self._source.chat_from(episode)
        turns = [record for record in chat if record["kind"] == "episode"]
        if episode["id"] not in map(_id, turns):
            turns = [episode]
        start = list(map(_id, turns)).index(episode["id"])
        thread = threads.starting_at(turns, start)
        if len(thread) == 1 and threads.says_nothing(episode, turns[start - 1] if start else None):
            return "says too little"
        notes = [note for note in chat if note["kind"] != "episode" and any(_rests_on(note, turn) for turn in thread)]
        notes = [note for note in notes if not is_guess(note)]
        for turn in threads.turned_down(thread):
            self._turned_down |= {note["id"] for note in notes if _rests_on(note, turn) and not _is_the_users(note)}
        for note in notes:
            self.offer(note, score * INHERITED)
        if reason := next(filter(None, (withheld(note, self._prompt.situation) for note in notes)), None):
            return f"its note: {reason}"
        if len(thread) == 1 and any(prompts.holds_most_of(note["text"], episode) for note in notes):
            return "its note says the same"
        for later in filter(self._threads.__contains__, map(_id, thread)):  # it is told from its beginning instead
            del self._threads[later]
            score = max(score, self._offered.pop(later).score)
        for place, turn in enumerate(turns[: start + len(thread)]):
            is_told = turn["id"] in self._prompt.given or turn["id"] in self._threads
            if is_told and (place >= start or episode["id"] in map(_id, threads.starting_at(turns, place))):
                self.known.append(episode["id"])
                return _KNOWN if turn["id"] in self._prompt.given else "part of another thread"
        self._threads[episode["id"]] = thread, turns[start - 1] if start else None
        self.offer(episode, score)
        return None

    def _as_given(self, record: Record) -> Record:
        if record["kind"] != "episode":
            return record
        thread, before = self._threads[record["id"]]
        return {**record, "text": threads.excerpt(thread, self._prompt.text, before), "sources": [*map(_id, thread)]}

    def _needless(self, record: Record, current: Sequence[Record]) -> str | None:
        """`current` are the records that go before it."""
        if record["id"] in self._turned_down:
            return "turned down by the user"
        if record["id"] in self._prompt.given:
            return _KNOWN
        is_repeat = current and _wording(record["text"]) in [_wording(other["text"]) for other in current]
        return "repeats another note" if is_repeat else None

    def _rank(self, match: Match) -> float:
        near = nearness(match.record, self._prompt.situation)
        return match.score + NEAR * near - BY_AGENT * (writer_of(match.record) == "agent")

    def _hold_back(self, record: Record, score: float, reason: str) -> None:
        if score > 0:
            self.held_back.append({"id": record["id"], "score": shown_score(score), "reason": reason})


def _is_the_users(record: Record) -> bool:
    return render.origin(record) != "agent"


def _rests_on(note: Record, episode: Record) -> bool:
    return episode["id"] in note.get("sources", ()) or note["stated_at"] == episode["stated_at"]


@lru_cache(maxsize=512)
def _wording(text: str) -> int:
    """Equal for texts of the same words."""
    return hash(tuple(re.findall(r"[\w+#]+", text.casefold())))


def _id(record: Record) -> str:
    return record["id"]
