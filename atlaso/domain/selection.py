"""Which of the records that match a prompt are put before the model. Often none.

The brain and the local copy each find and score the matches. From there on, both follow this module.
"""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Protocol

from atlaso.domain import prompts, render, threads
from atlaso.domain.eligibility import Situation, withheld
from atlaso.domain.records import HeldBack, Record, writer_of
from atlaso.domain.relevance import shown_score

FIRST_NOTE = 0.255  # the best note must reach this, or none is given
OTHER_NOTES = 0.14  # and the others this,
WINDOW = 0.4  # unless they are so far behind it
CLEAR_NOTE = 0.55  # and are below this
EPISODE = 0.85  # an episode is long and mostly passing detail, so it must match far more clearly
EPISODE_FOR_A_QUESTION = 0.6
MOST_THREADS = 2
TRANSCRIPT = 0.1  # taken off whole turns, which are mostly chatter
BY_AGENT = 0.15  # places the agent's note behind the user's, unless it is that much better
INHERITED = 0.95  # of a note's score, for the one that replaced it
TEXTBOOK = 0.24  # taken off when the prompt is worded as a question about programming at large
CROWD = 0.022  # taken off for each e-fold of records past SMALL, since the best of many chance matches is higher
SMALL = 40
NEAR_MISSES = 5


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

    def disputes(self, older: Record, newer: Record) -> bool: ...

    def announces_change(self, older: Record, newer: Record) -> bool:
        """Whether the newer note also says that what the older one holds has changed."""


class Selection(NamedTuple):
    given: list[Record]  # an episode's text is the excerpt of its thread, and its sources are that thread
    held_back: list[HeldBack]
    useful: list[str]  # the ids of those, and of the ones left out only because the model has them


def penalty(prompt: str, records: int) -> float:
    """What to take off the score of each match among so many records."""
    return TEXTBOOK * prompts.is_textbook(prompt) + CROWD * math.log(max(records / SMALL, 1))


def select(matches: Sequence[Match], prompt: Prompt, source: Source) -> Selection:
    chooser = _Chooser(prompt, source)
    best_first = sorted(matches, key=lambda match: (match.score, match.record["stated_at"]), reverse=True)
    for record, score in best_first:
        if record["kind"] != "episode":
            chooser.offer_note(record, score - TRANSCRIPT * ("transcript" in record["tags"]))
    excerpts = list(chooser.excerpts([match for match in best_first if match.record["kind"] == "episode"]))
    notes = list(chooser.notes())
    for record, score in [*notes, *excerpts][prompt.limit :]:
        chooser.hold_back(record, score, "past the limit")
    given: list[Record] = [{**record, "score": shown_score(score)} for record, score in [*notes, *excerpts]]
    near_misses = sorted(chooser.held_back, key=lambda held: -held["score"])[:NEAR_MISSES]
    del given[prompt.limit :]
    return Selection(given, near_misses, [*(record["id"] for record in given), *chooser.known])


class _Chooser:
    def __init__(self, prompt: Prompt, source: Source) -> None:
        self._prompt, self._source = prompt, source
        self._notes: dict[str, Match] = {}
        self.held_back: list[HeldBack] = []
        self.known: list[str] = []

    def hold_back(self, record: Record, score: float, reason: str) -> None:
        if score > 0:
            self.held_back.append({"id": record["id"], "score": shown_score(score), "reason": reason})

    def offer_note(self, note: Record | None, score: float) -> None:
        """A prompt may use the words of an old decision, so its successors match too."""
        while note and (note["id"] not in self._notes or self._notes[note["id"]].score < score):
            self._notes[note["id"]] = Match(note, score)
            if score < OTHER_NOTES or not (successor := note["replaced_by"]):
                return
            note, score = self._source.get(successor), score * INHERITED

    def excerpts(self, episodes: Sequence[Match]) -> Iterator[Match]:
        """Newest first. The notes that rest on a matching thread are offered too."""
        text, chosen = self._prompt.text, list[Match]()
        bar = EPISODE_FOR_A_QUESTION if prompts.asks_about_the_project(text) else EPISODE
        is_routine = prompts.is_routine(text, [record for record, score in episodes if score >= bar])
        places = MOST_THREADS
        for episode, score in episodes:
            reason = withheld(episode, self._prompt.situation)
            if score < bar or not places:
                reason = reason or ("past the limit" if score >= bar else "not relevant enough")
            elif is_routine or prompts.is_only_echoed(text, episode):
                reason = reason or "only repeats the prompt"
            if not reason:
                places -= 1  # one that the model has already keeps its place, so that no weaker one moves up
                reason = self._follow(episode, score, chosen)
            if reason:
                self.hold_back(episode, score, reason)
        return iter(sorted(chosen, key=lambda match: match.record["stated_at"], reverse=True))

    def _follow(self, episode: Record, score: float, chosen: list[Match]) -> str | None:
        """Adds the excerpt of the episode's thread to `chosen`, or gives the reason why not."""
        chat = self._source.chat_from(episode)
        turns = [record for record in chat if record["kind"] == "episode"] or [episode]
        start = next((place for place, turn in enumerate(turns) if turn["id"] == episode["id"]), None)
        if start is None:
            return "changed meanwhile"
        thread = threads.starting_at(turns, start)
        notes = [note for note in chat if note["kind"] != "episode" and any(_rests_on(note, turn) for turn in thread)]
        for note in notes:
            self.offer_note(note, FIRST_NOTE + score - min(score, EPISODE))
        if overtaken := next((note for note in notes if withheld(note, self._prompt.situation)), None):
            return f"its note: {withheld(overtaken, self._prompt.situation)}"
        if len(thread) == 1 and any(prompts.holds_most_of(note["text"], episode) for note in notes):
            return "its note says the same"
        told = {*self._prompt.given, *(id_ for match in chosen for id_ in match.record["sources"])}
        earlier = (threads.starting_at(turns, place) for place in range(start) if turns[place]["id"] in told)
        if told & {turn["id"] for turn in thread} or any(episode["id"] in map(_id, other) for other in earlier):
            self.known.append(episode["id"])
            return "already in this context"
        text = threads.excerpt(thread, self._prompt.text, before=turns[start - 1] if start else None)
        chosen.append(Match({**episode, "text": text, "sources": list(map(_id, thread))}, score))
        return None

    def notes(self) -> Iterator[Match]:
        allowed = []
        for note, score in self._notes.values():
            if reason := withheld(note, self._prompt.situation):
                self.hold_back(note, score, reason)
            else:
                allowed.append(Match(note, score))
        # An echo of the prompt outscores everything and tells little. It goes last, and sets no bar for the others.
        echoes = {
            n["id"] for n, score in allowed if score >= FIRST_NOTE and prompts.echoes(self._prompt.text, n["text"])
        }
        # Notes that the model has seen already do set the bar, so that weaker ones do not move up in their place.
        best = max((score for note, score in allowed if note["id"] not in echoes), default=0)
        bar = min(max(OTHER_NOTES, best - WINDOW), CLEAR_NOTE) if best >= FIRST_NOTE else FIRST_NOTE
        allowed.sort(key=lambda match: (match.record["id"] not in echoes, _rank(match), match.record["stated_at"]))
        said, current = set(), list[Record]()
        for note, score in self._newest_of_each_dispute_first(allowed[::-1], bar):
            words = " ".join(re.findall(r"[\w+#]+", note["text"].casefold())) if score >= bar else ""
            if score < bar:
                self.hold_back(note, score, "far behind the best" if score >= FIRST_NOTE else "not relevant enough")
            elif change := next((other for other in current if self._outdates(other, note)), None):
                self.hold_back(note, score, f"changed by {change['id']}")
            elif note["id"] in self._prompt.given:
                self.known += [note["id"]] * (score >= FIRST_NOTE)
                self.hold_back(note, score, "already in this context")
            elif words in said:
                self.hold_back(note, score, "repeats another note")
            else:
                yield Match(note, score)
            said.add(words)
            current += [note] * (score >= bar)

    def _newest_of_each_dispute_first(self, ranked: Sequence[Match], bar: float) -> Iterator[Match]:
        """A note that may have been overtaken comes with the later ones, and after them."""
        contenders = [note for note, _ in ranked[: self._prompt.limit + 3]]
        contenders.sort(key=lambda note: note["stated_at"], reverse=True)
        seen = set()
        for place, (note, score) in enumerate(ranked):
            is_shown = place < self._prompt.limit and score >= bar
            later = [other for other in contenders if is_shown and self._overtakes(other, note)]
            rivals = [other for other in contenders if is_shown and self._differ(other, note)]
            for each in [*later, note, *rivals]:
                if each["id"] not in seen:
                    seen.add(each["id"])
                    yield Match(each, max(score, self._notes[each["id"]].score))

    def _differ(self, one: Record, other: Record) -> bool:
        """Between two people, neither the date nor the score decides."""
        older, newer = sorted((one, other), key=lambda note: note["stated_at"])
        return one.get("author") != other.get("author") and self._source.disputes(older, newer)

    def _overtakes(self, newer: Record, older: Record) -> bool:
        may = newer["stated_at"] > older["stated_at"] and (_is_the_users(newer) or not _is_the_users(older))
        return may and self._source.disputes(older, newer)

    def _outdates(self, newer: Record, older: Record) -> bool:
        """The older note stands, since its value was not named. But beside the change it would only mislead."""
        same_place = all(newer.get(field) == older.get(field) for field in ("project", "branch", "package", "author"))
        may = same_place and _is_the_users(newer) and writer_of(older) != "user" and self._overtakes(newer, older)
        return may and self._source.announces_change(older, newer)


def _rank(match: Match) -> float:
    return match.score - BY_AGENT * (writer_of(match.record) == "agent")


def _is_the_users(note: Record) -> bool:
    return render.origin(note) != "agent"


def _rests_on(note: Record, episode: Record) -> bool:
    return episode["id"] in note.get("sources", ()) or note["stated_at"] == episode["stated_at"]


def _id(record: Record) -> str:
    return record["id"]
