"""A note, read for what it is about, which values it gives, and which it gives up."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from atlaso.brain.retrieval.language import change_words, topics
from atlaso.brain.retrieval.language.stems import stem, stems
from atlaso.brain.retrieval.language.topics import Topic
from atlaso.domain.terms import is_unspaced

MAX_READ = 600  # characters; a longer note says too many things to be taken as one claim

_CLAUSE = re.compile(
    r"(?<=[.!?;,:])\s+|[。；，、！？\n]|\s[-–—]\s|\s(?=(?:because|so|but|since|which|now that|after the) )"
)
_TOKEN = re.compile(r"[$€£¥%]|[\u2e80-\ud7ff]+|[#@/.-]*[^\W\u2e80-\ud7ff]+(?:['./:@-]+[^\W\u2e80-\ud7ff]+)*")
_QUANTITY = re.compile(r"v?(\d+(?:[.,:]\d+)*)([a-z]{0,3})")
_CODE = re.compile(r"[_./#@:]|\d|[a-z][A-Z]|^-|\w-\w")
_BEFORE_A_VALUE = re.compile(r"\b(?:as|by|with|via|through|is|are|uses?|to) $")
_ARTICLES = frozenset(["the", "a", "an", "our", "all", "every", "each", "this", "any"])
_TAKES_UP = frozenset(["to", "on", "use", "using", "with", "for", "is", "via", "through", "by"])
_VERBS_OF_AMOUNT = frozenset(stems("use get need become make allow keep"))
_NO_UNITS = frozenset(["instead", "today", "go", "start", "rather"])  # as in "6 going forward"
_UNITS = {stem(unit): measure for measure, units in change_words.UNITS.items() for unit in units.split()}
_QUALIFIERS = {word: line for line in change_words.QUALIFIERS.splitlines() for word in line.split()}


class Word(NamedTuple):
    raw: str  # in lower case
    key: str  # its stem; empty for a stop word
    start: int  # within its clause
    is_name: bool
    is_number: bool


class Claim(NamedTuple):
    text: str
    ended: bool
    clauses: list[list[Word]]
    terms: frozenset[str]  # all of them
    topics: set[Topic]
    subject: frozenset[str]  # those that are no value and no cue
    names: frozenset[str]  # of the tools, files and so on that it stands by
    quantities: frozenset[tuple[str, str]]  # that it stands by: (what is measured, how much)
    given_up: frozenset[str]
    qualifiers: frozenset[str]


def announces_change(text: str) -> bool:
    lowered = text.lower().replace("’", "'")
    return not is_hedged(lowered) and bool(change_words.ENDED.search(lowered) or change_words.PRESENT.search(lowered))


def is_hedged(text: str) -> bool:
    return bool(change_words.HEDGED.search(text.lower().replace("’", "'"))) or text.rstrip().endswith(("?", "？"))


@lru_cache(maxsize=128)  # a claim takes some 20 kB
def read(text: str) -> Claim:
    text = text[:MAX_READ].replace("’", "'")
    if not text.isascii():  # or a cue in Chinese would run into the words around it
        text = change_words.ENDED.sub(lambda cue: f" {cue[0]} " if is_unspaced(cue[0][0]) else cue[0], text)
    lowered = text.lower()
    clauses, given_up, cue_words = [], set[str](), set[str]()
    for clause in filter(None, _CLAUSE.split(text)):
        words = list(_words(clause))
        clauses.append(words)
        given_up.update(_given_up(clause.lower(), words))
    for pattern in (change_words.ENDED, change_words.PRESENT):
        cue_words.update(stems(" ".join(pattern.findall(lowered))))
    every = [word for words in clauses for word in words]
    terms = stems(text)
    tools = [key for key in topics.known_phrases(terms) if topics.jobs_of(key)]
    given_up.update(tool for tool in tools if " " in tool and given_up.issuperset(tool.split()))
    ended = bool(change_words.ENDED.search(lowered))
    if ended or change_words.PRESENT.search(lowered):
        given_up.update(_outgoing(set(tools) - given_up, every))
    cue_words.update(stems(" ".join(change_words.WHEN.findall(lowered))))
    plain = {term for word in every if word.key and not (word.is_name or word.is_number) for term in stems(word.raw)}
    return Claim(
        text=text,
        ended=ended,
        clauses=clauses,
        terms=frozenset(terms),
        topics=topics.topics_of(terms).touched,
        subject=frozenset(plain - cue_words - _UNITS.keys()),
        names=frozenset({*tools, *(word.key for word in every if word.is_name)} - given_up),
        quantities=frozenset(found for words in clauses for found in _quantities(words, given_up)),
        given_up=frozenset(given_up),
        qualifiers=_qualifiers(lowered),
    )


def _words(clause: str) -> Iterator[Word]:
    for match in _TOKEN.finditer(clause):
        token = match[0]
        raw, keys = token.lower(), stems(token)
        if is_unspaced(token[0]):
            yield from (Word(key, key, match.start(), False, False) for key in keys)
        elif raw in change_words.NUMBER_WORDS or _QUANTITY.fullmatch(raw):
            yield Word(
                raw, str(change_words.NUMBER_WORDS.get(raw, keys[-1] if keys else raw)), match.start(), False, True
            )
        else:
            key = "" if not keys else keys[0] if token.isalnum() else keys[-1]
            key = key or (raw if token == "US" else "")
            # "API" and "CI" are mostly subjects, but "served as AVIF" gives a value.
            placed = not token.isupper() or not keys or bool(_BEFORE_A_VALUE.search(clause[: match.start()]))
            capital = token[0].isupper() and match.start() > 0 and placed
            is_name = bool(key and (capital or _CODE.search(token) or topics.jobs_of(key)))
            yield Word(raw, key, match.start(), is_name, False)


def _given_up(clause: str, words: list[Word]) -> Iterator[str]:
    for cue in change_words.GIVES_UP_NEXT.finditer(clause):
        following = [word for word in words if word.start >= cue.end() and word.raw not in _ARTICLES]
        for word in following[:3]:
            if not word.key:
                break
            yield word.key
    for cue in change_words.GIVES_UP_LAST.finditer(clause):
        for word in [word for word in words if word.start < cue.start()][:-3:-1]:
            if not word.key:
                break
            yield word.key


def _outgoing(tools: set[str], words: list[Word]) -> Iterator[str]:
    """Of two tools for one job, the one that is taken up follows "to" or the like, or else comes last."""
    standing = {}
    for place, word in enumerate(words):
        if word.key in tools:
            standing[word.key] = (place > 0 and words[place - 1].raw in _TAKES_UP, place)
    for tool, rank in standing.items():
        if any(topics.jobs_of(tool) & topics.jobs_of(other) for other in standing if standing[other] > rank):
            yield tool


def _quantities(words: list[Word], given_up: set[str]) -> Iterator[tuple[str, str]]:
    for place, word in enumerate(words):
        before = words[place - 1] if place else None
        if not word.is_number:
            if word.raw.endswith("ly") and word.key in _UNITS:
                yield _UNITS[word.key], word.raw
            elif word.key not in given_up and (shape := change_words.SHAPES.fullmatch(word.raw)) and shape.lastgroup:
                yield shape.lastgroup, shape[shape.lastgroup]
        elif word.key not in given_up:
            written = _QUANTITY.fullmatch(word.raw)
            after = [
                later.key or later.raw for later in words[place + 1 : place + 2] if later.key or later.raw in _UNITS
            ]
            unit = (written and written[2]) or (before.raw if before and before.raw in "$€£¥" else "".join(after))
            unit = "" if unit in _NO_UNITS else unit
            measure = "clock" if ":" in word.raw else _UNITS.get(stem(unit) if unit else "", unit)
            if not unit and before and before.key and before.key not in _VERBS_OF_AMOUNT:
                measure = before.key  # port 80, JDK 17
            yield measure, f"{written[1] if written else word.key} {unit}"


def _qualifiers(text: str) -> frozenset[str]:
    found = {*re.findall(r"[^\W_]+", text), *(word for word in _QUALIFIERS if not word.isascii() and word in text)}
    return frozenset(_QUALIFIERS[word] for word in found & _QUALIFIERS.keys())


def limits(words: list[Word]) -> Iterator[str]:
    """The X of "for X"."""
    for place, word in enumerate(words):
        if word.raw in ("for", "für", "pour", "para", "для") or (place == 0 and word.raw in ("in", "on")):
            for later in [later for later in words[place + 1 :] if later.raw not in _ARTICLES][:2]:
                if not later.key or later.is_number:
                    break
                if topics.weight(later.key) == 1:
                    yield later.key
