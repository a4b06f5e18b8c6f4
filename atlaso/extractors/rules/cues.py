"""Reads a sentence as kinds of wording ("always", "decided", "once"), whatever its language."""

import os
import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

TABLE = os.path.join(os.path.dirname(__file__), "cues.txt")
MAX_WORDS = 240
LONGEST_PHRASE = 9  # in words; a Chinese, Japanese or Korean character counts as one
STEM_LENGTHS = range(3, 12)

# Code, quotations and paths count as one token each, so the words inside them are no cues.
_TOKEN = r"""(?x)
    (?P<code> `[^`]{1,200}` )
  | (?P<quote> "[^"]{1,400}" | “[^“”]{1,400}” | «[^«»]{1,400}» | 「[^「」]{1,200}」 )
  | (?P<literal> (?<![A-Za-z0-9_]) (?: --?[A-Za-z][-A-Za-z0-9_=]* | [A-Za-z0-9]* (?:[_/@=]|[.:](?=[A-Za-z_]))
                                      [A-Za-z0-9_/] (?:[-A-Za-z0-9_/@=.:]*[A-Za-z0-9_/])? ) )
  | (?P<number> \d+ (?:[.,:]\d+)* )
  | (?P<word> [^\W\d_] (?:(?![^\0-\u2fff])[^\W_] | [\u0900-\u0963])* )
  | (?P<pause> [,;:，；：、—–(] | \ -\  )
"""
_NOT_LATIN = "\u0370"
_UNSPACED = "\u3000"  # scripts from here on put no spaces between words
_NOT_IN_TITLES = ("always", "never", "every", "default")

Table = dict[str, tuple[tuple[str, str], ...]]  # a phrase's meanings, each a language and a kind


class Reading(NamedTuple):
    words: tuple[str, ...]  # in lower case; what is no word stands as "<code>", "<number>" and so on
    tags: tuple[str, ...]  # for each phrase its kinds, joined by "+"; for any other word its shape
    kinds: frozenset[str]  # and shapes

    def has(self, *kinds: str) -> bool:
        return not self.kinds.isdisjoint(kinds)

    def places(self, *kinds: str) -> list[int]:
        """Where among the tags these kinds stand."""
        return [place for place, tag in enumerate(self.tags) if not set(kinds).isdisjoint(tag.split("+"))]

    def opens_with(self, *kinds: str) -> bool:
        """Whether the first phrase, past any "ok, and", is of one of these kinds."""
        for tag in self.tags:
            found = tag.split("+")
            if any(kind in found for kind in kinds):
                return True
            if not ({"filler", "again", "<pause>"}.intersection(found) or tag in ("and", "also", "but")):
                break
        return False


@lru_cache(maxsize=512)
def read(text: str) -> Reading:
    words, shapes = _words(text)
    table = _table(latin_only=all(word < _NOT_LATIN for word in words))
    found = [_phrases_at(table, words, start) for start in range(len(words))]
    languages = _languages(found)
    tags: list[str] = []
    kinds: set[str] = set()
    covered = 0
    for start, matches in enumerate(found):
        own = [(length, kind) for length, language, kind in matches if language in languages]
        if shapes[start] == "<title>":  # "All Series", "Never Mind"
            own = [(length, kind) for length, kind in own if kind not in _NOT_IN_TITLES]
        longest = max((length for length, _ in own), default=0)
        if start + max(longest, 1) <= covered:  # phrases may overlap, but one inside another does not count
            continue
        here = sorted({kind for length, kind in own if length == longest})
        covered = start + longest
        kinds.update(here)
        tag = words[start] if here == ["link"] else "+".join(here) or shapes[start]
        if not (tag == "<unspaced>" and tags[-1:] == [tag]):
            tags.append(tag)
    return Reading(tuple(words), tuple(tags), frozenset({*kinds, *shapes} - {"link"}))


def _fold(text: str) -> str:
    """People leave out accents and apostrophes, so neither side of a look-up has them."""
    if not text.isascii():
        text = unicodedata.normalize(
            "NFC", re.sub("[\u0300-\u036f\u064b-\u0652]", "", unicodedata.normalize("NFD", text))
        )
    return text.replace("'", "").replace("’", "")


def _words(text: str) -> tuple[list[str], list[str]]:
    words: list[str] = []
    shapes: list[str] = []
    for match in re.finditer(_TOKEN, _fold(text[: MAX_WORDS * 8])):
        token = match[0]
        if match.lastgroup != "word":
            words.append(f"<{match.lastgroup}>")
            shapes.append(words[-1])
        elif token[0] >= _UNSPACED and len(token) > 1:  # a Latin name that follows with no space
            words += [token[0], token[1:].lower()]
            shapes += ["<unspaced>", "<name>"]
        else:
            shapes.append(_shape(token, first=not words))
            words.append(token.lower())
    return words[:MAX_WORDS], shapes[:MAX_WORDS]


def _shape(word: str, first: bool) -> str:
    if word >= _UNSPACED:
        return "<unspaced>"
    if not (word[1:] if first else word).islower() and word.lower() != word:
        return "<title>" if word.istitle() else "<name>"
    return next((f"<-{end}>" for end in ("ed", "ing", "ly", "ss", "s") if word.endswith(end)), "<word>")


def _phrases_at(table: Table, words: list[str], start: int) -> list[tuple[int, str, str]]:
    """Each cue that starts at this word: its length in words, its language and its kind."""
    matches = []
    before = ""
    for length, word in enumerate(words[start : start + LONGEST_PHRASE], 1):
        keys = [before + word]
        if length <= 2:
            keys += [f"{before}{word[:size]}*" for size in STEM_LENGTHS if size <= len(word)]
        matches += [(length, *meaning) for key in keys for meaning in table.get(key, ())]
        before += word if word >= _UNSPACED else word + " "
    return matches


def _languages(found: list[list[tuple[int, str, str]]]) -> set[str]:
    """The language that explains most words, so that German "was" and English "was" stay apart."""
    explained: dict[str, set[int]] = {}
    for start, matches in enumerate(found):
        for length, language, _ in matches:
            explained.setdefault(language, set()).update(range(start, start + length))
    most = max(map(len, explained.values()), default=0)
    best = {language for language, places in explained.items() if len(places) == most}
    return {"en"} if "en" in best else best


@cache
def _table(latin_only: bool) -> Table:
    """Most text is in Latin letters, and a hook saves time by leaving the other scripts unread."""
    table: Table = {}
    language = ""
    with open(TABLE, encoding="utf-8") as file:
        rows = [row for row in file.read().splitlines() if row and not row.startswith("#")]
    for row in rows:
        if row.startswith("["):
            language = row.strip("[]")
            continue
        kind, _, phrases = row.partition(": ")
        if latin_only and phrases >= _NOT_LATIN:
            continue
        phrases = _fold(phrases).lower()
        if phrases >= _UNSPACED:
            phrases = phrases.replace(" ", "").replace(",", ", ")
        meaning = ((language, kind),)
        for phrase in phrases.split(", "):
            table[phrase] = table.get(phrase, ()) + meaning
    return table
