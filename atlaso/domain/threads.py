"""A thread is a run of one chat's episodes on one subject. Its excerpt says what was asked, and how that ended."""

import re
from collections.abc import Sequence
from itertools import pairwise

from atlaso.domain import episodes
from atlaso.domain.episodes import Exchange, typed
from atlaso.domain.prompts import key_words, without_folders
from atlaso.domain.records import Record
from atlaso.domain.requests import objects, picked, refuses, says_no

MOST_TURNS = 6

_ASKED, _ADDED, _ANSWERED = 300, 220, 420  # characters: the opening prompt, each later one, and the agent's words
_MOST_ADDED = 3
_BRIEF = 3  # words, in a prompt that can only be an answer to the reply before it
_SAME_SUBJECT = 0.4  # the share of a prompt's words that the turn before it has too

# Hooks load this module, so these are compiled on first use.
_POINTS_BACK = (
    r"(?i)\A\W*(?:yes|yep|yeah|that|th[oe]se|it|they|their|then|go with)\b|\A[^.?!\n]{,80}\b(?:that|it)[.,!?]"
)
_PROPOSES = r"(?i)(?:[?？]|\b(?:could|shall i|suggest|propose|recommend)\b[^.\n]*\.?)\W*\Z"
_SENTENCE_END = r"(?<=[^\d][.!?])\s+|(?<=[。！？])|\n+"


def starting_at(chat: Sequence[Record], start: int) -> list[Record]:
    """`chat` is a session's episodes, oldest first."""
    thread = [chat[start]]
    for episode in chat[start + 1 : start + MOST_TURNS]:
        if not _goes_on(episodes.split(thread[-1]["text"]), episodes.split(episode["text"])):
            break
        thread.append(episode)
    return thread


def excerpt(thread: Sequence[Record], prompt: str, before: Record | None = None) -> str:
    """The user's words in order. Of the agent's, only the last and those that the user did not turn down."""
    turns, wanted = [episodes.split(episode["text"]) for episode in thread], key_words(prompt)
    opening = typed(turns[0].user) or turns[0].user
    option = picked(opening, episodes.split(before["text"]).agent) if before else ""
    parts = [("User chose", _cut(option, _ADDED)) if option else ("User", _best_of(opening, wanted, _ASKED))]
    room = _ANSWERED if len(turns) == 1 else _ANSWERED * 2 // 3
    for place, (last, turn) in enumerate(pairwise(turns), 1):
        said = typed(turn.user)
        if option := picked(said, last.agent):
            parts.append(("Then the user chose", _cut(option, _ADDED)))
            continue
        stands, is_recent = not refuses(said), place >= len(turns) - _MOST_ADDED
        if stands and place == 1:
            parts.append(("Agent", _best_of(last.agent, wanted, room)))
        elif stands and is_recent and len(key_words(said)) <= _BRIEF:
            parts.append(("Agent", _cut("".join(_sentences(last.agent)[-1:]), _ADDED)))
        if is_recent:
            parts.append(("Then the user", _best_of(said, wanted, _ADDED)))
    parts.append(("Agent" if len(turns) == 1 else "Agent, at the end", _best_of(turns[-1].agent, wanted, room)))
    return " ".join(f"{speaker}: “{text}”" for speaker, text in parts if text)


def turned_down(thread: Sequence[Record]) -> list[Record]:
    """The episodes to whose reply the user plainly said no."""
    return [one for one, later in pairwise(thread) if says_no(typed(episodes.split(later["text"]).user))]


def says_nothing(episode: Record, before: Record | None) -> bool:
    """Such as "yes, do it" with a line of progress. Being short, it would match much."""
    said, answer = episodes.split(episode["text"])
    is_pick = before and picked(said, episodes.split(before["text"]).agent)
    return len(key_words(said)) < _BRIEF and len(answer) < _ASKED and not is_pick and "?" not in said


def _goes_on(before: Exchange, turn: Exchange) -> bool:
    said = typed(turn.user) or turn.user
    if says_no(said) or re.search(_POINTS_BACK, said) or picked(said, before.agent):
        return True
    words = key_words(said)
    shared, is_brief = len(words & (key_words(before.user) | key_words(before.agent))), len(words) <= _BRIEF
    if objects(said) and (shared or is_brief):
        return True
    if re.search(_PROPOSES, before.agent[-300:]) and (is_brief or len(before.agent) < _ANSWERED):
        return True
    return shared >= max(_SAME_SUBJECT * len(words), 2)


def _best_of(text: str, wanted: frozenset[str], room: int) -> str:
    """The sentences that have most to do with the prompt, and then the first ones, in their own order."""
    sentences = _sentences(text)
    fit = [len(wanted & key_words(sentence)) / (4 + len(key_words(sentence))) ** 0.5 for sentence in sentences]
    chosen: dict[int, str] = {}
    for place in sorted(range(len(sentences)), key=lambda place: -fit[place]):
        if len(sentences[place]) <= room or not chosen:
            chosen[place] = _cut(sentences[place], room)
            room -= len(chosen[place]) + 1
    return " ".join("… " * (place > 0 and place - 1 not in chosen) + chosen[place] for place in sorted(chosen))


def _sentences(text: str) -> list[str]:
    plain = (part.strip("#*-• ").replace("**", "") for part in re.split(_SENTENCE_END, without_folders(text)))
    return [sentence for sentence in plain if any(map(str.isalnum, sentence))]


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else text[:room].rsplit(" ", 1)[0] + " …"
