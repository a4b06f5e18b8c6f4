"""Which of the records that match a prompt are put before the model. Usually none.

In a project, most prompts resemble much of what went before, and sharing a topic is no help. So a record counts by
its lead over the field: how far it scores above the others that are merely on the prompt's topic.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from atlaso.forgetting import mentions
from atlaso.language import prompts, requests, terms
from atlaso.recall import threads
from atlaso.recall.eligibility import A_MENTION, Situation, is_briefed, is_guess, lineage, nearness, withheld
from atlaso.recall.score import Match, layer_of, shown_score
from atlaso.records import HeldBack, Record, episodes, writer_of

CANDIDATES = 8  # the best matches of each layer that are considered, at least
OF_ONE_CHAT = 2  # episodes that count against a thread, since a discussion's turns are not each other's rivals
FIELD = slice(2, 6)  # the places, among the best matches, of those that are merely on the topic

# What a chance match scores, at least. It is higher for a prompt like those that need no memory, and for a long one.
CHANCE, FOR_LIKENESS, FOR_LENGTH = 0.14, 0.8, 0.15
USUAL_LIKENESS, SHORT_PROMPT = 0.25, 120

# The lead that it takes.
LEVEL = 0.0  # for a standing note or one whose trigger is named, a plain question's answer, or a short remark
CLEAR = 0.15  # for any other note, and for anything if the prompt is a question on programming at large
SETTLED = 0.3  # for a thread in which the user overruled the agent, for the same error again, and for a long answer

NEAR_MISSES = 5
IN_THIS_CONTEXT, TOO_WEAK = "already in this context", "not relevant enough"


class Prompt(NamedTuple):
    text: str
    situation: Situation
    given: Collection[str]  # the ids of what the model has already
    limit: int
    likeness: float = USUAL_LIKENESS  # its cosine with prompts that need no memory, where there is a model


class Source(Protocol):
    def get(self, id_: str) -> Record | None: ...

    def chat_around(self, episode: Record) -> list[Record]:
        """Gives its chat's summary, and the chat's episodes and notes for a thread's length each way, oldest first."""


class Selection(NamedTuple):
    given: list[Record]  # newest first; an episode's text is the excerpt of its thread, which its sources name
    held_back: list[HeldBack]


def needs_no_search(prompt: str) -> bool:
    """Says whether it means something only in its own chat, or asks for nothing but the handoff."""
    return prompts.is_go_ahead(prompt) or requests.asks_to_carry_on(prompt)


def select(matches: Sequence[Match], prompt: Prompt, source: Source) -> Selection:
    ranked = sorted(matches, key=lambda match: (match.score, match.record["stated_at"]), reverse=True)
    best_first = [
        Match(mentions.givable(record) if record["kind"] == "episode" else record, score)
        for record, score in _shortlist(ranked, max(CANDIDATES, 2 * prompt.limit))
    ]
    chooser = _Chooser(prompt, source, best_first)
    for record, score in best_first:
        chooser.consider(record, score)
    return chooser.selection()


class _Chooser:
    def __init__(self, prompt: Prompt, source: Source, best_first: Sequence[Match]) -> None:
        self._prompt, self._source = prompt, source
        # The same prompt in earlier chats outscores everything, and would hide the note that answers it.
        rivals = [match for match in best_first if not _only_repeats(prompt.text, match.record)]
        self._field, self._field_of_chats = _field(rivals, prompt), _field(_few_of_each_chat(rivals), prompt)
        self._own_scores = {record["id"]: score for record, score in best_first}
        self._is_question = requests.asks_about_the_past(prompt.text)
        self._least_lead = CLEAR if prompts.is_textbook(prompt.text) else LEVEL
        self._chosen: dict[str, Match] = {}
        self._covered: set[str] = set()  # the episodes that the chosen entries tell of
        self._held_back: dict[str, HeldBack] = {}

    def consider(self, record: Record, score: float) -> None:
        if record["kind"] == "episode":
            reason = self._consider_episode(record, score)
        elif score - self._field < self._bar_for(record):
            reason = TOO_WEAK
        else:
            reason = self._choose_note(record, score)
        if reason and score > 0:
            self._hold_back(record, score, reason)

    def selection(self) -> Selection:
        ranked = sorted(self._chosen.values(), key=self._rank, reverse=True)
        given: list[Record] = []
        # What the model has already takes its place, so that nothing weaker moves up.
        for place, (record, score) in enumerate(ranked):
            self._held_back.pop(record["id"], None)
            if any(id_ in self._prompt.given for id_ in _ids_of(record)):
                self._hold_back(record, score, IN_THIS_CONTEXT)
            elif place >= self._prompt.limit:
                self._hold_back(record, score, "past the limit")
            else:
                given.append({**record, "score": shown_score(score)})
        # Nothing here knows whether two of them disagree. If they do, the later word should be read first.
        given.sort(key=lambda record: record["stated_at"], reverse=True)
        return Selection(given, sorted(self._held_back.values(), key=lambda held: -held["score"])[:NEAR_MISSES])

    def _rank(self, match: Match) -> tuple[float, ...]:
        """The notes of one thread all have its score, and their own scores tell them apart."""
        record, score = match
        tells_something = record["kind"] == "episode" or not _only_repeats(self._prompt.text, record)
        near, is_an_agents = nearness(record, self._prompt.situation), writer_of(record) == "agent"
        return tells_something, near, not is_an_agents, score, self._own_scores.get(record["id"], 0)

    def _bar_for(self, note: Record) -> float:
        is_triggered = any(_names(self._prompt.text, trigger) for trigger in note.get("triggers", ()))
        is_standing = is_briefed(note) and writer_of(note) != "session"  # the writer's are many, and are listed
        return self._least_lead if is_triggered or is_standing or self._is_question else CLEAR

    def _choose_note(self, note: Record, score: float) -> str | None:
        """Gives the reason if it is not chosen. A prompt in the words of a replaced note gets its successor."""
        reason, current = withheld(note, self._prompt.situation), lineage(note, self._source.get)[-1]
        if withheld(current, self._prompt.situation) or current["id"] in self._chosen:
            return reason
        if any(terms.words(current["text"]) == terms.words(other["text"]) for other, _ in self._chosen.values()):
            return "repeats another note"
        sources = set(current.get("sources", ()))
        for other, other_score in list(self._chosen.values()):
            if other["kind"] == "episode" and other["id"] in sources and writer_of(current) != "gate":
                del self._chosen[other["id"]]
                self._hold_back(other, other_score, "its note says the same")
                score = max(score, other_score)
        if sources & self._told_in_threads():
            return "part of another entry"
        self._chosen[current["id"]] = Match(current, score)
        if writer_of(current) != "gate":  # a statement may be only one sentence of what was settled
            self._covered |= sources
        return reason

    def _consider_episode(self, episode: Record, score: float) -> str | None:
        if reason := withheld(episode, self._prompt.situation):
            return reason
        if not episode["text"]:
            return A_MENTION
        lead, stands_out = score - self._field, score - self._field_of_chats >= SETTLED
        if lead < self._least_lead and not stands_out:
            return TOO_WEAK
        if episode["id"] in self._covered or self._has_a_discussion_of(episode["session"]):
            return "part of another entry"
        explains = lead >= SETTLED and threads.explains(episode, self._prompt.text)
        objection = None if explains else self._objection_to_it_alone(episode, lead)
        if objection and not stands_out:  # the usual case, in which its chat need not be read
            return objection
        chat = self._source.chat_around(episode)
        thread = threads.around(episode, chat)
        if stands_out and threads.settles(thread, self._prompt.text):
            return self._choose_thread(thread, chat, score)
        return objection or self._choose_thread(threads.with_answers(episode, thread), chat, score)

    def _objection_to_it_alone(self, episode: Record, lead: float) -> str | None:
        if not (self._is_answer(episode) or threads.is_a_remark(episode)):
            return "the user settled nothing in it"
        return TOO_WEAK if lead < (self._least_lead if threads.is_short(episode) else SETTLED) else None

    def _choose_thread(self, thread: list[Record], chat: Sequence[Record], score: float) -> str | None:
        ids = [turn["id"] for turn in thread]
        self._covered.update(ids)
        notes = [r for r in chat if r["kind"] in ("note", "rule") and _rests_on(r, thread) and not is_guess(r)]
        by_the_writer = [note for note in notes if writer_of(note) == "session"]
        if by_the_writer or (len(thread) == 1 and any(threads.says_it_all(note, thread[0]) for note in notes)):
            for note in by_the_writer or notes:
                self._choose_note(note, score)
            return "its note says the same"
        for note in notes:
            if withheld(note, self._prompt.situation):
                return f"its note: {self._choose_note(note, score)}"
        read_until = max((record.get("read_until", "") for record in chat), default="")
        if thread[-1]["stated_at"] <= read_until and not self._is_question:
            return "the session writer found nothing in it to keep"
        for note in notes:  # a statement of the user's, which the excerpt has too
            if note["id"] in self._chosen:
                self._hold_back(note, self._chosen.pop(note["id"]).score, "part of another entry")
        text = threads.excerpt(thread, self._prompt.text)
        self._chosen[ids[0]] = Match({**thread[0], "text": text, "sources": ids}, score)
        return None

    def _is_answer(self, episode: Record) -> bool:
        """The same question answers nothing, if the agent then said no more than what it was about to do."""
        new_words = prompts.key_words(episodes.searchable(episode)) - prompts.key_words(self._prompt.text)
        return self._is_question and bool(new_words) and not episode["text"].endswith(":")

    def _told_in_threads(self) -> set[str]:
        return {id_ for record, _ in self._chosen.values() if record["kind"] == "episode" for id_ in record["sources"]}

    def _has_a_discussion_of(self, session: str | None) -> bool:
        return any(
            record["kind"] == "episode" and record["session"] == session and len(record["sources"]) > 2
            for record, _ in self._chosen.values()
        )

    def _hold_back(self, record: Record, score: float, reason: str) -> None:
        self._held_back[record["id"]] = HeldBack(id=record["id"], score=shown_score(score), reason=reason)


def _shortlist(best_first: Sequence[Match], count: int) -> list[Match]:
    """Gives the best of each layer. One long chat may fill the episodes' places, so other chats' best are added."""
    by_layer = defaultdict(list)
    for match in best_first:
        by_layer[layer_of(match.record)].append(match)
    other_chats = _few_of_each_chat(by_layer["episodes"])
    kept = {record["id"] for matches in (*by_layer.values(), other_chats) for record, _ in matches[:count]}
    return [match for match in best_first if match.record["id"] in kept]


def _field(best_first: Sequence[Match], prompt: Prompt) -> float:
    """Gives the score of a record that is merely on the prompt's topic."""
    on_the_topic = sum(match.score for match in best_first[FIELD]) / (FIELD.stop - FIELD.start)
    by_chance = CHANCE + FOR_LIKENESS * prompt.likeness
    return max(on_the_topic, by_chance) + FOR_LENGTH * math.log(max(len(prompt.text) / SHORT_PROMPT, 1))


def _few_of_each_chat(best_first: Sequence[Match]) -> list[Match]:
    kept, of_chat = [], Counter[str | None]()
    for match in best_first:
        of_chat[match.record["session"]] += 1
        if not match.record["session"] or of_chat[match.record["session"]] <= OF_ONE_CHAT:
            kept.append(match)
    return kept


def _ids_of(entry: Record) -> list[str]:
    return entry["sources"] if entry["kind"] == "episode" else [entry["id"]]


def _only_repeats(prompt: str, record: Record) -> bool:
    return prompts.echoes(
        prompt, episodes.split(record["text"]).user if record["kind"] == "episode" else record["text"]
    )


def _names(prompt: str, trigger: str) -> bool:
    """Says whether the prompt has the trigger's words in a row, whatever their endings."""
    wanted, said = ([word.removesuffix("s")[:5] for word in terms.words(text)] for text in (trigger, prompt))
    return bool(wanted) and f" {' '.join(wanted)} " in f" {' '.join(said)} "


def _rests_on(note: Record, thread: Sequence[Record]) -> bool:
    return any(turn["id"] in note.get("sources", ()) or turn["stated_at"] == note["stated_at"] for turn in thread)
