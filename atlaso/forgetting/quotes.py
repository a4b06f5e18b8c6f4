"""Telling whether a sentence repeats a withdrawn note, which erases it, or only resembles it, which never does."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple
from zlib import crc32

from atlaso.language import terms
from atlaso.language.sentences import LIST_MARK, split_verbatim
from atlaso.records import Fields, digest

_LINE_MARK = rf"\s*(?:>\s*)*(?:{LIST_MARK})?(?:\[[ x-]\] )?"
_LABEL = r"[A-Z][\w ]{0,19}: "
# Signs that change a meaning count as words, so that C# is not C++, and -1 is not 1.
_SIGN = r"(?<![\w-])-(?=\d)|[!<>=]?=|(?<!-)[<>]|[%$€£¥+≠≤≥]"
_ACCENT = r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0981-\u0e4e]"  # which `\w` leaves out
_WORD = rf"(?:[^\W_]|{_ACCENT})+[+#]*|{_SIGN}"
_TOKEN = r"\w+(?:[-./:]\w+)*"
_NEGATION = r"(?i)\b(?:no|not|never|cannot|dont|avoid|without)\b|n['’]t\b"
# A lead-in is made of these alone. Any other word may turn what follows around, as "Wrong:" and "On staging," do.
_LEAD_IN = frozenset(
    """a agent agreed also alright and answer as assistant btw confirmed convention correct decided decision deleted
    done erased fact finished for forget forgot forgotten from future fyi goal good got great have heads i ill important
    in is it ive just keep know last memory mentioned mind my nb note noted notes now of ok okay on our per please ps
    recall recap record recorded reference remember remembered reminder removed reply request right rule said saved say
    says so stored summary sure thanks that the this to told understood up user we well will yep yes you your""".split()  # noqa: SIM905
)
_ENDS_A_LEAD_IN = ("that", "remember", "please", "noted", "fyi")  # even with no punctuation after it
# A mention may put a fact with or without these.
_FRAMING = frozenset("always never decided agreed remember use uses used using repo repository project".split())  # noqa: SIM905


class Sentence:
    """What is compared of a sentence. Each part is worked out when it is first needed."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def key(self) -> str:
        """A hash of its words in their order, whatever their case, spacing and punctuation."""
        return _key([word for word, _ in self._spelled])

    @cached_property
    def keys(self) -> frozenset[str]:
        """Its key, and the key of what follows each lead-in that it may have."""
        found, words = {self.key}, [word for word, _ in self._spelled]
        for place, (word, after) in enumerate(self._spelled[:-2]):
            if word not in _LEAD_IN:
                break
            if re.search(r"[:,\"“`—–]|\s-|\s'", after) or (word in _ENDS_A_LEAD_IN and (place or word != "that")):
                found.add(_key(words[place + 1 :]))
        return frozenset(found if words else ())

    @cached_property
    def words(self) -> frozenset[int]:
        return _words(self.text)

    @cached_property
    def parts(self) -> frozenset[int]:
        """Its words and their parts, since 6391 is in localhost:6391, and one more if it is negated."""
        negated = [_NOT] if re.search(_NEGATION, self.text) else []
        return self.words.union(_words(re.sub(r"[-./:_]", " ", self.text)), negated)

    @cached_property
    def values(self) -> frozenset[int]:
        """Its numbers and names, on which a fact most likely turns."""
        tokens = re.findall(_TOKEN, self.text)
        names = [token for token in tokens[1:] if len(token) > 2 and re.search(r"[A-Z_./]", token)]
        return _words(" ".join([*names, *(token for token in tokens if re.search(r"\d", token))]))

    @property
    def is_only_a_lead_in(self) -> bool:
        """It is true of "Noted.", and not of "Yes.", which answers a question."""
        return all(word in _LEAD_IN for word, _ in self._spelled) and not {"yes", "yep"} & dict(self._spelled).keys()

    @cached_property
    def _spelled(self) -> list[tuple[str, str]]:
        """Each word, with what stands between it and the next."""
        text = self.text
        if not text.isascii():
            import unicodedata

            text = unicodedata.normalize("NFKC", text)
            text = "".join(f" {char} " if terms.is_unspaced(char) and char.isalpha() else char for char in text)
        text = re.sub(r"(?<=\w)['’](?=\w)|(?<=\])\([^()\s]*\)", "", text.casefold())
        pieces = re.split(f"({_WORD})", text)
        return list(zip(pieces[1::2], pieces[2::2], strict=True))


class Fingerprint(NamedTuple):
    """One sentence of a withdrawn note, in hashes. A word has 16 bits, which is too few to spell a secret."""

    words: frozenset[int]
    values: frozenset[int]
    keys: frozenset[str] = frozenset()
    note: str = ""  # its id
    sources: frozenset[str] = frozenset()  # the note's
    quotes: frozenset[str] = frozenset()  # the note's
    # The rest tell of an edit: the words that it took out and put in, and the sentences that it left.
    gone: frozenset[int] = frozenset()
    added: frozenset[int] = frozenset()
    left_words: frozenset[int] = frozenset()
    left_keys: frozenset[str] = frozenset()

    def is_repeated_by(self, said: Sentence, record_id: str) -> bool:
        """Says whether it is the note's sentence again, or a quote that the note rests on."""
        if said.keys & self.keys:
            return True
        if f"{record_id} {said.key}" not in self.quotes or self._outlives_the_edit(said):
            return False
        return len(said.parts & self.words) >= len(said.parts & self.left_words)

    def is_mentioned_by(self, said: Sentence, record_id: str) -> bool:
        """Says whether it likely tells the fact, or a part of it, in other words."""
        shared, size = len(self.words & said.parts), len(self.words)
        if not shared or self._outlives_the_edit(said):
            return False
        if self.values & said.parts:
            is_short = len(said.words) <= (5 if shared == 2 else 2)
            return shared >= 3 or is_short or shared == size or record_id in self.sources
        if said.text.endswith(("?", "？")) or (self.values and said.values - self.words):  # it has another value
            return False
        if record_id in self.sources and shared >= size / 2:
            return True
        if size < 3:
            return shared == size and len(said.words) <= size + 4
        is_only_a_part = shared >= 0.6 * len(said.words) if shared > 2 else shared == len(said.words) == 2
        return is_only_a_part or shared >= max(3, 0.6 * size)

    def _outlives_the_edit(self, said: Sentence) -> bool:
        """Says whether it is as true of the new text as of the old."""
        if said.keys & self.left_keys:
            return True
        if said.parts & self.gone:
            return False
        return bool(said.parts & self.added or self.gone & self.values or (self.gone and not self.added))


def fingerprints(note: Fields, edited_to: str | None = None) -> list[Fingerprint]:
    """Gives one for each sentence of a forgotten note, or for each that an edit changed."""
    before = _parsed(note["text"])
    after = _parsed(edited_to or "")
    left_keys = frozenset(key for said in after for key in said.keys)
    left = [said for said in before if said.keys & left_keys]
    left_words = frozenset(word for said in left for word in said.words)
    rewritten = [said for said in after if not any(said.keys & old.keys for old in left)]
    new_parts = frozenset(part for said in rewritten for part in said.parts)
    sources, quotes = frozenset(note.get("sources", ())), frozenset(note.get("quotes", ()))
    has_long = any(len(said.words) >= 4 for said in before)
    found = []
    for said in before:
        is_a_bare_word = len(said.text.split()) < 2 and len(said.words) < 2 and not said.values
        is_aside = has_long and (said.is_only_a_lead_in or is_a_bare_word)  # "Thanks." is said in every chat
        if said in left or is_aside or not said.keys:
            continue
        gone, added = (said.parts - new_parts, new_parts - said.parts) if rewritten else (frozenset(), frozenset())
        edit = (gone, added, left_words, left_keys)
        found.append(Fingerprint(said.words, said.values, said.keys, note["id"], sources, quotes, *edit))
    return found


def sentences(text: str) -> list[str]:
    return [said for line in text.split("\n") for said in _split(line)[1]]


def without(text: str, keys: Iterable[str]) -> str:
    """Gives the text less the sentences that have one of these keys."""
    doomed, lines = set(keys), []
    for line in text.split("\n") if doomed else [text]:
        mark, parts = _split(line)
        kept = [part for part in parts if not doomed or Sentence(part).key not in doomed]
        if kept == parts:
            lines.append(line)
        elif kept:
            label = re.match(_LABEL, parts[0]) if kept[0] != parts[0] else None
            lines.append(mark + (label[0] if label and Sentence(label[0]).is_only_a_lead_in else "") + " ".join(kept))
    return "\n".join(lines)


def cut(text: str, marks: Sequence[Fingerprint], record_id: str = "") -> str:
    """Gives the text less the sentences that repeat a withdrawn note."""
    said = _parsed(text) if marks else []
    return without(text, [one.key for one in said if any(mark.is_repeated_by(one, record_id) for mark in marks)])


def resembles(text: str, marks: Sequence[Fingerprint]) -> bool:
    """Says whether a sentence of the text repeats or mentions a withdrawn note."""
    said = _parsed(text)
    return any(mark.is_repeated_by(one, "") or mark.is_mentioned_by(one, "") for one in said for mark in marks)


def locate(quote: str, episode_id: str, text: str) -> list[str]:
    """Gives the entries for a note's `quotes`: the sentences of an episode's text in which the quote first stands."""
    said = _parsed(text)
    letters = [_letters(one.text) for one in said]
    found = []
    for part in map(_letters, re.split(r"\.{3}|…", quote)):
        start = "".join(letters).find(part)
        if not part or start < 0 or (len(part) < 10 and part not in letters):  # so few letters turn up anywhere
            continue
        end = 0
        for one, own in zip(said, letters, strict=True):
            end += len(own)
            if own and end > start and end - len(own) < start + len(part):
                found.append(f"{episode_id} {one.key}")
    return list(dict.fromkeys(found))


def as_json(marks: Iterable[Fingerprint]) -> list[Any]:
    return [
        {name: value if name == "note" else sorted(value) for name, value in mark._asdict().items()} for mark in marks
    ]


def from_json(stored: Iterable[Any]) -> list[Fingerprint]:
    marks = []
    for mark in stored:
        if isinstance(mark, dict):
            fields: dict[str, Any] = {name: frozenset(value) for name, value in mark.items()}
            marks.append(Fingerprint(**fields | {"note": mark["note"]}))
        elif not mark[3]:  # an earlier release kept no order of words, so these can only find mentions
            marks.append(Fingerprint(frozenset(mark[0]), frozenset(mark[1]), gone=frozenset(mark[1])))
    return marks


def _parsed(text: str) -> list[Sentence]:
    return [Sentence(said) for said in sentences(text)]


def _split(line: str) -> tuple[str, list[str]]:
    """Gives a line's list or quotation mark, and its sentences."""
    mark = re.match(_LINE_MARK, line)
    rest = line[mark.end() :] if mark else line
    return line[: len(line) - len(rest)], split_verbatim(rest)


def _key(words: Sequence[str]) -> str:
    return digest(*words)[:12]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _hash(word: str) -> int:
    return crc32(word.encode()) & 0xFFFF


def _words(text: str) -> frozenset[int]:
    """A path or an identifier is one word, or a sentence that only named it would have most of a note's."""
    said: list[str] = []
    for token in re.findall(_TOKEN, re.sub(r"(?<=\w)['’](?:s|t|m|d|re|ve|ll)\b", "", text)):
        said += [token.lower()] if token.isascii() else terms.query_terms(token)
    kept = (word.removesuffix("s") for word in said if word not in terms.STOP_WORDS and word not in _FRAMING)
    return frozenset(map(_hash, kept))


_NOT = _hash("not")
