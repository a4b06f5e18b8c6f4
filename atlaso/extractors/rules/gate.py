"""The writer that needs no model. It makes a note of what plainly lasts, and leaves the rest to episodes."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from atlaso.domain.records import NoteType, Scope
from atlaso.extractors import Episode, Extractor, Statement
from atlaso.extractors.rules import options, prompts, replies
from atlaso.extractors.rules.message import Message, is_filler
from atlaso.extractors.rules.pasted import own_words
from atlaso.extractors.rules.polarity import polarity
from atlaso.extractors.rules.scope import is_personal
from atlaso.extractors.rules.sentences import shorten

__all__ = ["GATE", "distill", "is_filler", "looks_like_decision"]

MAX_NOTE = 320
MAX_QUESTION = 120  # before the option that answers it
MOST_NOTES = 3  # of the user's words in one turn
LONG_REPLY = 200  # characters; what is said to a longer one mostly makes no sense without it


class _Gate:
    name: Literal["gate"] = "gate"

    def extract(self, new: Sequence[Episode], earlier: Sequence[Episode]) -> list[Statement]:
        before = [earlier[-1] if earlier else None, *new]
        return [
            found for turn, last in zip(new, before, strict=False) for found in distill(turn.prompt, turn.reply, last)
        ]


GATE: Extractor = _Gate()


def distill(prompt: str, reply: str, earlier: Episode | None = None) -> list[Statement]:
    """What to remember of a turn. The user's statements come first, and do not depend on the reply."""
    typed = own_words(prompt)
    asked = Message(typed)
    if prompts.asks_to_forget(asked):
        return []
    statements = _answer(typed, asked, earlier) or list(
        _statements(asked, earlier, has_paste=len(typed) < len(prompt) / 2)
    )
    answer = Message(reply)
    if found := replies.finding(asked, prompt, answer):
        text = answer.text(found.places, MAX_NOTE)
        is_known = found.type == "command" and earlier and replies.script_in(text) in earlier.reply
        if not is_known and not _echoes(text, " ".join(statement.text for statement in statements)):
            statements.append(_note(text, "project", "agent", found.type))
    return statements


def looks_like_decision(prompt: str) -> bool:
    """Whether the user's own words correct the agent, or settle how things are to be."""
    asked = Message(own_words(prompt))
    if all(sentence.asks for sentence in asked.sentences):
        return False
    return (any(prompts.lasting(asked, alone=False)) or prompts.objects(asked)) and not prompts.asks_to_forget(asked)


def _answer(typed: str, asked: Message, earlier: Episode | None) -> list[Statement]:
    """An answer to the agent's questions, which no single sentence of it would show to last."""
    if earlier and (option := options.chosen(typed, earlier.reply)):
        before = Message(own_words(earlier.prompt))
        questions = [place for place in before.places if before.sentences[place].asks]
        if design := [place for place in questions if options.asks_for_design(before.readings[place])]:
            question = before.text(design[:1], MAX_QUESTION)
            return [_note(shorten(f"{question} → {option}", MAX_NOTE), "project", "user", "decision")]
    if prompts.is_list_of_answers(asked, typed):
        return [_note(asked.text(asked.places, MAX_NOTE), "project", "user", "decision")]
    return []


def _statements(asked: Message, earlier: Episode | None, has_paste: bool) -> Iterator[Statement]:
    alone = not has_paste and (not earlier or len(earlier.reply) <= LONG_REPLY)
    found = sorted(prompts.lasting(asked, alone), key=lambda lasting: lasting.rank)
    scopes = {lasting.place: is_personal(asked, lasting.place) for lasting in found}
    left = set(scopes)
    written = 0
    for place, _, kind in found:
        if place not in left or written == MOST_NOTES:
            continue
        personal = scopes[place]
        wanted = [
            other
            for other in prompts.passage(asked, place, personal)
            if other not in scopes or (other in left and scopes[other] == personal)
        ]
        text = asked.text(wanted, MAX_NOTE)
        left -= {other for other in left if asked.sentences[other].text in text}
        written += 1
        yield _note(text, "personal" if personal else "project", "user", kind)


def _note(text: str, scope: Scope, source: Literal["user", "agent"], kind: NoteType) -> Statement:
    return Statement(text, scope, polarity(text), source, {"type": kind})


def _echoes(finding: str, said: str) -> bool:
    def stems(text: str) -> set[str]:
        return {word[:5] for word in re.findall(r"[^\0-\u2fff]|\w{4,}", text.lower())}

    found = stems(finding)
    return bool(said) and len(found - stems(said)) <= max(len(found) * 0.6, 4)
