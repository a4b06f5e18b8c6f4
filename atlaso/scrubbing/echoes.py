"""Keeping the secrets of a session's prompts and tool calls out of the rest of it, without keeping the text itself.

A password is known by the words around it, which the agent leaves behind when it repeats it. So each removed value is
kept as a short salted digest, and later text is searched for stretches with that digest.
"""

import json
import re
from _blake2 import blake2b  # hashlib would load OpenSSL, which a hook has no time for
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence

from atlaso.language import terms
from atlaso.scrubbing import detectors, tool_text
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.scrubbing.detectors import MARK, Span
from atlaso.scrubbing.scrubber import redacted, removed

MAX_DIGESTS = 5_000  # past this, nothing more of the session can be checked, so nothing more of it is kept
_MOST_FROM_TOOLS = 5_000  # the latest; a log full of tokens must not cost the user the rest of the chat
_SHORTEST, _SHORTEST_INSIDE_A_WORD = 4, 8
_READ = 30_000  # characters at each end of a huge passage
# Everyone knows these passwords, and a chat needs them as words.
_DEFAULTS = detectors.words("admin changeme example guest mysql password postgres redis root secret test")
_PHRASE = 3  # words of a passage in a row
_WORD = r"[\u3005-\u9fff]|[^\W_\u3005-\u9fff]+"


class Echoes:
    def __init__(self, salt: str, saved: str | None = None) -> None:
        fields = json.loads(saved) if saved else {}
        self._salt = salt
        self._lengths: set[int] = set(fields.get("lengths", ()))
        self._values: set[int] = set(fields.get("values", ()))
        self._phrases: set[int] = set(fields.get("phrases", ()))
        self._tool_values: dict[int, None] = dict.fromkeys(fields.get("tool_values", ()))  # the oldest first
        self._tool_phrases: dict[int, None] = dict.fromkeys(fields.get("tool_phrases", ()))

    def dump(self) -> str:
        sets = {"lengths": self._lengths, "values": self._values, "phrases": self._phrases}
        lists = {"tool_values": list(self._tool_values), "tool_phrases": list(self._tool_phrases)}
        return json.dumps({name: sorted(known) for name, known in sets.items()} | lists)

    def take_in(self, other: "Echoes") -> None:
        self._lengths |= other._lengths
        self._values |= other._values
        self._phrases |= other._phrases
        self._tool_values = _latest(other._tool_values, self._tool_values)
        self._tool_phrases = _latest(other._tool_phrases, self._tool_phrases)

    def learn(self, prompt: str, scrubbed: str, patterns: Sequence[str]) -> bool:
        """Takes note of what scrubbing took out of a prompt. Returns whether there was anything."""
        if MARK not in scrubbed and "<" not in prompt:
            return False
        secrets, passages = removed(valid_unicode(prompt), patterns)
        public = set(re.findall(_WORD, scrubbed.casefold()))
        for secret in secrets:
            if len(secret.split()) > 1:
                passages.append(secret)
            else:
                for spelling in _spellings(secret):
                    self._add(self._values, spelling)
                    self._lengths.add(len(spelling))
        for passage in passages:
            ends = passage if len(passage) <= 2 * _READ else f"{passage[:_READ]} {passage[-_READ:]}"
            for phrase in _phrases(re.findall(_WORD, ends), public):
                self._add(self._phrases, phrase)
        return bool(secrets or passages)

    def learn_from_tools(self, shown: Iterable[str], patterns: Sequence[str]) -> bool:
        """Takes note of the secrets in what tool calls showed the agent. Returns whether there were any."""
        values: list[str] = []
        phrases: list[str] = []
        for text in map(valid_unicode, filter(None, shown)):
            for passage in tool_text.passages_in(text):
                public = set(re.findall(_WORD, text.replace(passage, " ").casefold()))
                phrases += _phrases(re.findall(_WORD, passage), public)
            for secret in tool_text.secrets_in(text, patterns):
                if len(secret.split()) > 1:
                    words = re.findall(_WORD, secret)
                    phrases += _phrases(words, {word.casefold() for word in words})
                else:
                    values += _spellings(secret)
        if not (values or phrases):
            return False
        self._lengths.update(map(len, values))
        self._tool_values = _latest(self._tool_values, map(self._digest, values))
        self._tool_phrases = _latest(self._tool_phrases, map(self._digest, phrases))
        return True

    def hide(self, text: str) -> str:
        return MARK if text and self.is_full() else redacted(text, self.find(text))

    def find(self, text: str, *, single_words: bool = True) -> list[Span]:
        """Gives the stretches that repeat a secret or a private passage."""
        return [*self._find_values(text), *self._find_phrases(text, single_words)]

    def _find_values(self, text: str) -> Iterator[Span]:
        lengths = sorted(self._lengths)
        for run in re.finditer(rf"\S{{{lengths[0]},}}", text) if lengths else ():
            word = run[0]
            edges = {0, len(word), *(at for gap in re.finditer(r"[\W_]", word, re.ASCII) for at in gap.span())}
            for length in lengths[: bisect(lengths, len(word))]:
                if length < _SHORTEST_INSIDE_A_WORD:
                    starts = {at for at in edges if at + length in edges}
                else:
                    starts = {at for edge in edges for at in (edge, edge - length) if 0 <= at <= len(word) - length}
                for at in starts:
                    digest = self._digest(word[at : at + length])
                    if digest in self._values or digest in self._tool_values:
                        yield run.start() + at, run.start() + at + length

    def _find_phrases(self, text: str, single_words: bool) -> Iterator[Span]:
        words = list(re.finditer(_WORD, text)) if self._phrases or self._tool_phrases else []
        folded = [word[0].casefold() for word in words]
        for size in range(1 if single_words else 2, _PHRASE + 1):
            for first in range(len(words) - size + 1):
                digest = self._digest(" ".join(folded[first : first + size]))
                if digest in self._phrases or digest in self._tool_phrases:
                    yield words[first].start(), words[first + size - 1].end()

    def _add(self, known: set[int], text: str) -> None:
        if not self.is_full():
            known.add(self._digest(text))

    def is_full(self) -> bool:
        """Says whether the prompts held more private text than can be recognised."""
        return len(self._values) + len(self._phrases) > MAX_DIGESTS

    def _digest(self, text: str) -> int:
        return int.from_bytes(blake2b((self._salt + text).encode(errors="replace"), digest_size=4).digest())


def _latest(earlier: Iterable[int], later: Iterable[int]) -> dict[int, None]:
    newest = dict.fromkeys(later)
    digests = [*(digest for digest in earlier if digest not in newest), *newest]
    return dict.fromkeys(digests[-_MOST_FROM_TOOLS:])


def _spellings(secret: str) -> set[str]:
    """Gives a secret as it was typed, and as it is written in a shell, a URL and a JSON string."""
    from urllib.parse import quote, unquote

    if len(secret) < _SHORTEST or secret.lower() in _DEFAULTS:
        return set()
    escaped = re.sub(r"[!$&*()`\"'\\#;?]", r"\\\g<0>", secret)
    forms = {secret, escaped, quote(secret, safe=""), unquote(secret), json.dumps(secret)[1:-1], secret.strip(".,;'\"")}
    return {form for form in forms if len(form) >= _SHORTEST}


def _phrases(words: list[str], public: set[str]) -> Iterator[str]:
    """Gives each few words in a row, and alone the names and numbers that the rest of the prompt lacks."""
    folded = [word.casefold() for word in words]
    size = min(_PHRASE, len(words))
    for first in range(len(words) - size + 1 if words else 0):
        if not terms.STOP_WORDS.issuperset(phrase := folded[first : first + size]):
            yield " ".join(phrase)
    for word, fold in zip(words, folded, strict=True):
        stands_out = len(words) <= _PHRASE or not (word.isalpha() and word.islower())
        if stands_out and len(word) > 2 and fold not in public and fold not in terms.STOP_WORDS:
            yield fold
