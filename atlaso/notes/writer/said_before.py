"""What the user typed in other chats that is like what they type now. Said once, an instruction may leave no note."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from atlaso.forgetting import mentions, quotes
from atlaso.language.prompts import key_words
from atlaso.notes import pasted
from atlaso.records import SCRIPT, Record, episodes

_LONGEST = 120  # characters of a sentence
_LEAST_WORDS, _ALIKE = 2, 0.6  # that two sentences share: in number, and as a share of the longer one's
_MOST = 2  # for one exchange


class Said(NamedTuple):
    episode: Record
    text: str
    words: frozenset[str]

    def is_told_by(self, note: str) -> bool:
        return len(self.words & key_words(note)) >= _LEAST_WORDS


def find(new: Sequence[Record], past: Sequence[Record]) -> dict[str, list[Said]]:
    """Gives, by each new episode's id, the latest sentences that are like one of its own. `past` is newest first."""
    candidates = [said for episode in past for said in _typed_in(episode)]
    found = {}
    for episode in new:
        own = list(_typed_in(episode))
        found[episode["id"]] = [
            said
            for said in candidates
            if said.episode["session"] != episode["session"]
            and said.episode["stated_at"] < episode["stated_at"]
            and any(_are_alike(said, one) for one in own)
        ][:_MOST]
    return found


def _typed_in(episode: Record) -> Iterator[Said]:
    typed = episodes.typed(episodes.split(mentions.givable(episode)["text"]).user)
    if SCRIPT not in episode["tags"] and not pasted.may_hold_a_paste(typed):
        yield from (Said(episode, text, key_words(text)) for text in quotes.sentences(typed) if len(text) <= _LONGEST)


def _are_alike(one: Said, other: Said) -> bool:
    return len(one.words & other.words) >= max(_LEAST_WORDS, _ALIKE * len(one.words), _ALIKE * len(other.words))
