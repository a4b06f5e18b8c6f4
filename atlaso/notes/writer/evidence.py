"""Looking a model's quotes up in the chat, and seeing whether a note rests on them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from atlaso.forgetting import quotes
from atlaso.language.prompts import key_words
from atlaso.notes.writer.answers import BrokenRule
from atlaso.records import episodes
from atlaso.records.episodes import PLAN, Episode

_LEAST_QUOTED = 10  # bytes; fewer turn up anywhere, unless they are all that the user said
_ADDRESS = r"(?i)\b(?:https?|ftp)://(?!localhost\b|127\.0\.0\.1\b|0\.0\.0\.0\b)([^\s/'\"`)>,]+)"


class Quote(NamedTuple):
    episode: Episode  # in which the user said or accepted it, or else the agent said it
    is_typed: bool = False
    is_approved: bool = False
    is_pasted: bool = False


class ShownChat:
    """The exchanges that the model was shown. Only a `new` one can be the ground for an operation."""

    def __init__(self, earlier: Sequence[Episode], new: Sequence[Episode]) -> None:
        self._all, self._new = [*earlier, *new], list(new)
        self.typed = "\n".join(episodes.typed(episode.prompt) for episode in self._all)
        self.ran = "\n".join(command for episode in self._all for command in episode.details.get("commands", []))
        self.whole = "\n".join([self.ran, *(f"{episode.prompt}\n{episode.reply}" for episode in self._all)])

    def find(self, quote: str, approval: str, cited: Episode | None) -> Quote:
        """Looks in the cited exchange first, and then in the others, since a label may be off by one."""
        candidates = [*filter(None, [cited]), *reversed(self._new)]
        for episode in candidates:
            if _is_typed(quote, episode):
                return Quote(episode, is_typed=True)
        for episode in [*candidates, *reversed(self._all)]:
            is_pasted = is_in(quote, episode.prompt)
            if is_pasted or is_in(quote, " ".join([episode.reply, *episode.details.get("commands", [])])):
                if accepted := self._accepted(quote, approval, episode, is_pasted):
                    return Quote(accepted, is_approved=True)
                if episode in self._new:
                    return Quote(episode, is_pasted=is_pasted)
        raise BrokenRule("its quote is not in the exchanges, word for word")

    def sentences_of(self, quote: str, found: Quote) -> list[str]:
        """Gives the entries for a note's `quotes`. What the user approved stands in an exchange before the approval."""
        for episode in [found.episode, *reversed(self._all[: self._all.index(found.episode)])]:
            text = "\n".join([episode.prompt, episode.reply, *episode.details.get("commands", [])])
            if entries := quotes.locate(quote, episode.id, text):
                return entries
        return []

    def _accepted(self, quote: str, approval: str, proposed: Episode, is_pasted: bool) -> Episode | None:
        if is_in(quote, proposed.prompt.partition(PLAN)[2]) and "files" in proposed.details:
            return proposed  # a plan is carried out only once the user has accepted it
        first = self._all.index(proposed) + (0 if is_pasted else 1)
        answers = (episode for episode in self._all[first : first + 2] if episode in self._new)
        return next((episode for episode in answers if approval and _is_typed(approval, episode, 1)), None)


def is_in(quote: str, text: str, least: int = _LEAST_QUOTED) -> bool:
    """A quote still counts if its case, spacing, punctuation or Markdown was changed, or a part was left out."""
    parts, letters = [_letters(part) for part in re.split(r"\.{3}|…", quote)], _letters(text)
    if max(map(len, parts)) < least:
        return bool(letters) and b"".join(parts) == letters
    return all(part in letters for part in parts)


def is_about(quote: str, text: str) -> bool:
    """Says whether a quote and a note share enough words to have one subject."""
    quoted = key_words(quote)
    return len(quoted & key_words(text)) >= (1 if len(quoted) <= 3 else 2)


def share_found(text: str, ground: str) -> float:
    """Gives the share of a note's words that its ground has too."""
    words = key_words(text)
    return len(words & key_words(ground)) / max(len(words), 1)


def check_addresses(text: str, trusted: str) -> None:
    """A page that the agent read must not be able to send later agents to an address of its choosing."""
    if any(host.rstrip(".").lower() not in trusted.lower() for host in re.findall(_ADDRESS, text)):
        raise BrokenRule("its text has a web address that the user did not give")


def _is_typed(quote: str, episode: Episode, least: int = _LEAST_QUOTED) -> bool:
    return is_in(quote, episodes.typed(episode.prompt), least)


def _letters(text: str) -> bytes:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold())).encode(errors="ignore")
