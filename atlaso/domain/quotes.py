"""Finding and cutting the sentences that say a forgotten note again, in whatever record or turn they are."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from zlib import crc32

from atlaso.domain import episodes, terms
from atlaso.domain.tags import TRANSCRIPT

MOST_SENTENCES = 40  # of one note
QUOTING_DETAILS = ("commands", "failures", "commits", "todo")

_TELLING = 4  # words
_TOKEN = r"\w+(?:[-./:]\w+)*"
_SENTENCE_END = r"(?<=[.!?;]) +|(?<=[.!?][\"'”’`*)]) +|(?<=[。！？])"
# A quote may put a fact with or without these.
_FRAMING = frozenset("always never decided agreed remember use uses used using repo repository project".split())  # noqa: SIM905
_LABEL = r"\s*(?:[A-Z][\w ]{0,19}: |[-*>] )?"


class Fingerprint(NamedTuple):
    """One sentence, as 16 bits for each word: enough to know it again, and too few to spell a secret."""

    words: frozenset[int]
    anchors: frozenset[int]  # a quote has one of these, which tells the fact from one with another value
    is_named: bool  # the anchors are numbers or names
    is_aside: bool  # a short sentence beside a longer one, such as "Found the issue!", whose words are said everywhere

    def is_in(self, words: set[int], *, surely_related: bool) -> bool:
        if self.anchors and not self.anchors & words:
            return False
        size, shared = len(self.words), len(self.words & words)
        if self.is_aside:
            return shared == size and (surely_related or len(words) == size > 1)
        if surely_related:
            return self.is_named or shared >= size / 2
        if size < 3:
            return shared == size and len(words) <= size + 4
        if shared < max(3, size * (0.6 if self.is_named else 0.8)):
            return False
        return shared >= 0.9 * size or shared >= len(words) / 2  # or it is mostly about something else


def sentences(text: str) -> list[str]:
    return [said for line in text.splitlines() for said in re.split(_SENTENCE_END, line) if said.strip()]


def fingerprints(text: str, edited_to: str | None = None) -> list[Fingerprint]:
    """After an edit, only the sentences that have a word which it took out are quotes of the old text."""
    found, still_there = [], _words(edited_to or "")
    said = [(sentence, _words(sentence)) for sentence in sentences(text)[:MOST_SENTENCES]]
    has_long = any(len(words) >= _TELLING for _, words in said)
    for sentence, words in said:
        is_aside = has_long and len(words) < _TELLING and not re.search(r"\d{3}", sentence)
        if not (gone := words - still_there):
            continue
        named = next(filter(None, (_words(value) & gone for value in _values(sentence))), set[int]())
        anchors = named or (set() if edited_to is None else gone)
        found.append(Fingerprint(frozenset(words), frozenset(anchors), bool(named), is_aside))
    return found


def cut(text: str, marks: Sequence[Fingerprint], *, surely_related: bool = False) -> str:
    """The text less its quotes. Where it is `surely_related`, as a note's source is, a looser likeness counts."""

    def is_quote(sentence: str) -> bool:
        words = _words(sentence) | _words(re.sub(r"[-./:_]", " ", sentence))  # 6391 is in localhost:6391
        return any(mark.is_in(words, surely_related=surely_related) for mark in marks)

    lines = []
    for line in text.split("\n"):
        parts = re.split(_SENTENCE_END, line)
        kept = [part for part in parts if not is_quote(part)]
        if len(kept) == len(parts):
            lines.append(line)
        elif any(kept):
            label = found[0] if kept[0] != parts[0] and (found := re.match(_LABEL, line)) else ""
            lines.append(label + " ".join(kept))
    return "\n".join(lines)


def cut_record(
    fields: Mapping[str, Any], marks: Sequence[Fingerprint], *, surely_related: bool = False, spare_user: bool = False
) -> dict[str, Any]:
    """The text and the details of a record or an item that change when its quotes are cut."""
    after: dict[str, Any] = {
        name: [entry for entry in fields[name] if cut(entry, marks, surely_related=surely_related) == entry]
        for name in QUOTING_DETAILS
        if fields.get(name)
    }
    if fields.get("kind") == "episode":
        user, agent = before = episodes.split(fields["text"])
        user = user if spare_user else cut(user, marks, surely_related=surely_related)
        agent = cut(agent, marks, surely_related=surely_related)
        is_manners = not user.strip() and len(_words(agent)) < 3  # as "Noted." is
        after["text"] = fields["text"] if (user, agent) == before else "" if is_manners else episodes.join(user, agent)
    else:
        after["text"] = cut(fields["text"], marks, surely_related=surely_related)
    if after["text"] != fields["text"]:
        after |= labels_after_edit(fields, after["text"])
    return {name: value for name, value in after.items() if value != fields[name]}


def labels_after_edit(fields: Mapping[str, Any], text: str) -> dict[str, Any]:
    """Gives a note's subject and triggers as they are once its text is this. They must not keep what was taken out."""
    triggers = [trigger for trigger in fields.get("triggers", []) if trigger.casefold() in text.casefold()]
    return {name: value for name, value in (("subject", ""), ("triggers", triggers)) if name in fields}


def is_history(fields: Mapping[str, Any]) -> bool:
    """Whether it tells of a chat, and so may quote a note. A note that says the same stands by itself."""
    return fields.get("kind", "note") not in ("note", "rule") or TRANSCRIPT in fields["tags"]


def as_json(marks: Iterable[Fingerprint]) -> list[Any]:
    return [[sorted(mark.words), sorted(mark.anchors), mark.is_named, mark.is_aside] for mark in marks]


def from_json(stored: Iterable[Any]) -> list[Fingerprint]:
    return [Fingerprint(frozenset(words), frozenset(anchors), *flags) for words, anchors, *flags in stored]


def _words(text: str) -> set[int]:
    """A path or an identifier is one word, or a sentence that only named it would have most of a note's."""
    said: list[str] = []
    for token in re.findall(_TOKEN, re.sub(r"(?<=\w)['’](?:s|t|m|d|re|ve|ll)\b", "", text)):
        said += [token.lower()] if token.isascii() else terms.query_terms(token)
    kept = (word.removesuffix("s") for word in said if word not in terms.STOP_WORDS and word not in _FRAMING)
    return {crc32(word.encode()) & 0xFFFF for word in kept}


def _values(sentence: str) -> list[str]:
    """What a fact most likely turns on, likeliest first: a long number or code, then a name, then a short number."""
    tokens = re.findall(_TOKEN, sentence)
    numbers = [token for token in tokens if any(map(str.isdigit, token))]
    names = [token for token in tokens[1:] if len(token) > 2 and re.search(r"[A-Z_./]", token)]
    return [*(number for number in numbers if len(number) > 2), *names, *numbers]
