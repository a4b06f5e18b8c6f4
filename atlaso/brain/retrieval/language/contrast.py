"""How a newer note differs from an older one, as the features that `conflicts` weighs.

A changed decision keeps its subject and swaps its value. A look-alike swaps the subject too, and mere news about a
subject brings words that the older note knows nothing of.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise, takewhile

from atlaso.brain.retrieval.language import change_words, topics
from atlaso.brain.retrieval.language.claims import Claim, Word, limits, slots
from atlaso.brain.retrieval.language.stems import stem, stems

Features = dict[str, float]
Likeness = Callable[[str, str], float]  # the cosine of two texts

_MEASURES = frozenset(stems(change_words.MEASURES))
_CARRIERS = frozenset(stems(change_words.CARRIERS))
_SETTERS = frozenset(stems(change_words.SETTERS))
_OPPOSITES = [tuple(map(stem, pair.split(":"))) for pair in change_words.OPPOSITES.split()]
_OPENERS = frozenset("the a an our we we've we're i all every each my and so but ok actually".split())  # noqa: SIM905
_COSINE_SCALE = 3  # so that a cosine varies about as much as a feature that is 0 or 1
_PREPOSITIONS = frozenset(["in", "on", "at", "to", "by", "with", "via", "through", "from", "as", "under"])
_LABEL = re.compile(r"[a-z]|v?\d+")


class Contrast:
    def __init__(self, older: Claim, newer: Claim) -> None:
        self.older, self.newer = older, newer
        amounts = {amount.split()[0] for _, amount in older.quantities}
        self._old_values = older.names | amounts | {word.key for word in _all(older) if word.is_name}
        self._old_values -= older.given_up
        self.dropped = newer.given_up & self._old_values
        self._old_clause = max(older.clauses, key=lambda words: _shared(words, newer) > 0, default=[])
        self._verbs: set[str] = set()
        self._new_clause = max(newer.clauses, key=self._fit, default=[])
        # "Stored in X" and "shipped to Y" answer one question, where "pulls 10" and "retries 3" do not.
        if older.names and any(word.is_name and self._is_fresh(word) for word in self._new_clause):
            self._verbs = {*_verbs(self._old_clause)} ^ {*_verbs(self._new_clause)}

    def rules_out(self) -> bool:
        """Whether the wording alone shows that they are about two things: staging and production, shard A and B."""
        older, newer = self.older, self.newer
        if older.qualifiers - newer.qualifiers and newer.qualifiers - older.qualifiers:
            return True
        only_old, only_new = older.terms - newer.terms, newer.terms - older.terms
        if any({*pair} & only_old and {*pair} & only_new for pair in _OPPOSITES):
            return True
        if any(not _is_echoed(key, older) for key in {*limits(self._new_clause)} - newer.names):
            return True  # "the limit for enterprise customers"
        old_labels, new_labels = dict(_labels(self._old_clause)), dict(_labels(self._new_clause))
        return any(old_labels[key] != new_labels[key] for key in old_labels.keys() & new_labels.keys())

    def changes_a_value(self) -> bool:
        """A note that does not say that anything has changed must give a new amount, or give up the old value."""
        older, newer = self.older, self.newer
        if newer.ended or newer.present or self.dropped:
            return True
        if not newer.quantities:
            return False
        if self._strays(_lead(self._new_clause)) and not _shared(_lead(self._old_clause), newer):
            return False
        # A number with no unit may only count things off, as in "step 2".
        meant = self._new_clause is not newer.clauses[0] or any(word.key in _SETTERS for word in self._new_clause)
        fresh = newer.quantities - older.quantities
        measures = {measure for measure, amount in fresh if meant or measure == "clock" or amount.partition(" ")[2]}
        return any(measure in measures for measure, _ in older.quantities - newer.quantities)

    def by_words(self) -> Features:
        found = {"bias": 1, **self._cues(), **self._values(), **self._subjects()}
        clash = any(found[name] for name in ("drops a value", "rival tools", "same measure", "name for name"))
        whole_subject = found["older covered"] > 0.99
        found |= {
            "clash": clash,
            "clash, no strays": clash and found["no strays"],
            "clash, whole subject": clash and whole_subject,
            "name, whole subject": found["name for name"] and whole_subject,
            "amount, stray lead": found["same measure"] * found["stray lead"],
            "no cue, strays": found["no cue"] and not found["no strays"],
        }
        return {name: float(value) for name, value in found.items()}

    def by_meaning(self, likeness: Likeness) -> Features:
        older, newer = self.older, self.newer
        old_frame, new_frame = self._frame(self._old_clause, older), self._frame(self._new_clause, newer)
        old_lead, new_lead = (self._frame(_lead(words), claim) for words, claim in self._sides())
        old_text, new_text = (_text(words) for words in (self._old_clause, self._new_clause))
        missed = [word for word in old_lead if word.key not in newer.terms]
        strays = self._strays(self._new_clause)
        found = {
            "alike": likeness(older.text, newer.text),
            "clauses alike": likeness(old_text, new_text),
            "frames alike": likeness(_text(old_frame), _text(new_frame)) if old_frame and new_frame else 0.5,
            "leads alike": likeness(_text(old_lead), _text(new_lead)) if old_lead and new_lead else 0.5,
            "lead is unlike": 1 - likeness(_text(missed), newer.text) if missed else 0,
            "strays are unlike": 1 - likeness(_text(strays), older.text) if strays else 0,
        }
        return {name: _COSINE_SCALE * value for name, value in found.items()}

    def _cues(self) -> Features:
        newer, words = self.newer, self._new_clause
        text = _text(words)
        return {
            "ended": newer.ended,
            "denies": newer.denies,
            "present": newer.present,
            "cue in the clause": bool(change_words.ENDED.search(text) or change_words.PRESENT.search(text)),
            "lasting cue": bool(change_words.FROM_NOW_ON.search(newer.text.lower())),
            "no cue": not (newer.ended or newer.present),
            "sets": any(word.key in _SETTERS for word in words),
            "gives a reason": len(newer.clauses) > 1,
            "older is long": min(len(self.older.terms), 30) / 15,
            "newer is long": min(len(newer.terms), 30) / 15,
        }

    def _values(self) -> Features:
        older, newer, words = self.older, self.newer, self._new_clause
        old_names, new_names = older.names - newer.terms, newer.names - older.terms
        old_amounts, new_amounts = older.quantities - newer.quantities, newer.quantities - older.quantities
        old_measures, new_measures = ({measure for measure, _ in amounts} for amounts in (old_amounts, new_amounts))
        old_units, new_units = ({amount.partition(" ")[2] for _, amount in each} for each in (old_amounts, new_amounts))
        filled = {slot for slot, word in slots(older) if word.key not in newer.terms}
        refilled = [word for slot, word in slots(newer) if slot in filled and word.key not in older.terms]
        in_clause = {word.key for word in words}
        named_again = self._old_values & newer.terms
        fresh = any(self._is_fresh(word) for word in words)
        same_measure, rivals = old_measures & new_measures, jobs(older.names - newer.names) & jobs(new_names)
        return {
            "drops a value": bool(self.dropped),
            "drops a word": bool(newer.given_up & older.subject - self.dropped),
            "drops something else": bool(newer.given_up - older.terms),
            "drops a part": self._drops_a_part(),
            "drops for another": bool(self.dropped and (new_names or new_amounts)),
            "rival tools": bool(rivals),
            "other tools": bool(jobs(older.names) and jobs(new_names) and not rivals),
            "same measure": bool(same_measure),
            "same unit": bool(old_units & new_units - {""}),
            "other measure": bool(old_measures and new_measures and not same_measure),
            "amount for none": bool(new_amounts and not older.quantities),
            "none for amount": bool(older.quantities and not newer.quantities),
            "same slot": bool(refilled),
            "same words around": bool(_around(_all(older), older, newer) & _around(words, newer, older)),
            "name in the slot": any(word.is_name for word in refilled),
            "name for name": bool(old_names and new_names),
            "same shape": bool(_shapes(_all(older), old_names) & _shapes(words, new_names)),
            "name for none": bool(new_names and not older.names),
            "no new value": not fresh,
            "old value aside": bool(named_again - in_clause),
            "old value stands": bool(named_again & in_clause - newer.given_up),
            "ends the same claim": newer.ended and not fresh and not self._strays(words),
        }

    def _subjects(self) -> Features:
        older, newer, words = self.older, self.newer, self._new_clause
        old_frame = [word for word in self._frame(self._old_clause, older) if word.key not in _MEASURES]
        old_lead, new_lead = (self._frame(_lead(words), claim) for words, claim in self._sides())
        missed = [word for word in old_lead if not _is_echoed(word.key, newer) and word.key not in _MEASURES]
        strays, stray_lead = self._strays(words), self._strays(_lead(words))
        shared = _weight(older.terms & newer.terms - _CARRIERS)
        job = jobs(older.names) & topics.topics_of(sorted(newer.terms)).touched
        return {
            "shared": min(shared, 4) / 2,
            "nothing shared": shared < 1,
            "older covered": _share(old_frame, newer),
            "newer covered": _share(self._frame(words, newer), older),
            "first word kept": bool(old_lead) and old_lead[0].key in newer.terms,
            "same opening": bool(old_lead and new_lead) and old_lead[0].key == new_lead[0].key,
            "lead missed": min(len(missed), 2),
            "stray lead": min(len(stray_lead), 2),
            "lead swapped": bool(missed and stray_lead),
            "modifier swapped": bool(_modified(self._old_clause, older, newer) & _modified(words, newer, older)),
            "narrower": bool(_modified(words, newer, older)),
            "strays": min(len(strays), 3) / 2,
            "no strays": not strays,
            "both have own words": bool(strays) and _share(old_frame, newer) < 1,
            "newer qualified": bool(newer.qualifiers - older.qualifiers),
            "older qualified": bool(older.qualifiers - newer.qualifiers),
            "same job": bool(job),
            "other verb": bool(self._verbs),
            "same topic": bool(older.topics & newer.topics),
            "older is general": not [word for word in old_frame if not jobs(older.names) & _topics(word.key)],
        }

    def _sides(self) -> list[tuple[list[Word], Claim]]:
        return [(self._old_clause, self.older), (self._new_clause, self.newer)]

    def _fit(self, words: list[Word]) -> float:
        """Highest for the clause that gives the new value, as against the one that gives the reason."""
        fresh = any(self._is_fresh(word) for word in words)
        present = bool(change_words.PRESENT.search(_text(words)))
        return 2.5 * fresh + present + _shared(words, self.older) - 0.1 * len(self._strays(words))

    def _is_fresh(self, word: Word) -> bool:
        return (word.is_name or word.is_number) and word.key not in self.older.terms | self.newer.given_up

    def _frame(self, words: list[Word], claim: Claim) -> list[Word]:
        """What is left without values, cues and verbs that fit any subject."""
        both = self.older.names & self.newer.names
        telling = (claim.subject | both) - _CARRIERS - self._verbs
        return [word for word in words if word.key in telling]

    def _strays(self, words: list[Word]) -> list[Word]:
        plain = (word for word in self._frame(words, self.newer) if word.key not in _MEASURES | _SETTERS)
        return [word for word in plain if not _is_echoed(word.key, self.older)]

    def _drops_a_part(self) -> bool:
        """As in "we no longer use Postgres triggers"."""
        for words in self.newer.clauses:
            if any(word.key in self.newer.given_up or word.key in self._old_values for word in words):
                ending = change_words.ENDED.search(_text(words)) or change_words.GIVES_UP_NEXT.search(_text(words))
                if ending and self._strays(words) and not any(map(self._is_fresh, words)):
                    return True
        return False


def jobs(names: Iterable[str]) -> set[topics.Topic]:
    return {job for name in names for job in topics.jobs_of(name)}


def _all(claim: Claim) -> list[Word]:
    return [word for words in claim.clauses for word in words]


def _text(words: list[Word]) -> str:
    return " ".join(word.raw for word in words)


def _lead(words: list[Word]) -> list[Word]:
    """The first run of words that mean something: in English, mostly the subject."""
    rest = [
        word for place, word in enumerate(words) if any(w.raw not in _OPENERS and w.key for w in words[: place + 1])
    ]
    return list(takewhile(lambda word: bool(word.key) and not word.is_number, rest))[:3]


def _verbs(words: list[Word]) -> Iterator[str]:
    """Those that stand just before a preposition or a name, and are not what the clause opens with."""
    for word, after in pairwise(words[1:]):
        inflected = word.raw.endswith(("ed", "en")) or word.raw in ("live", "sit", "follow", "done", "kept")
        if word.key and inflected and (after.raw in _PREPOSITIONS or after.is_name) and not word.is_name:
            yield word.key


def _labels(words: list[Word]) -> Iterator[tuple[str, str]]:
    """The B of "shard B is full", if the clause opens so and goes on to say something of it."""
    rest = [word for word in words if word.key or len(word.raw) == 1]
    for word, label in pairwise(rest[:3]):
        labelled = word.key and word.key not in _CARRIERS | _SETTERS and _LABEL.fullmatch(label.raw)
        if labelled and (label.raw.isalpha() or topics.weight(word.key) == 1):
            adjacent = label.start == word.start + len(word.raw) + 1
            if adjacent and any(later.start > label.start and (later.is_name or later.is_number) for later in words):
                yield word.key, label.raw


def _modified(words: list[Word], claim: Claim, other: Claim) -> set[str]:
    """The words that both notes have, and that this one narrows with a word of its own, as in "read timeout"."""
    found = set()
    for before, word in pairwise(words):
        own = before.key and before.key not in other.terms | claim.given_up | _CARRIERS | _SETTERS
        if own and word.key in other.terms and (before.key in claim.subject or before.is_name):
            found.add(word.key)
    return found


def _around(words: list[Word], claim: Claim, other: Claim) -> set[str]:
    """The last word that means something before each value that the other note lacks."""
    meaning = [word for word in words if word.key and (word.key in claim.subject or word.is_name or word.is_number)]
    values = ((before, word) for before, word in pairwise(meaning) if word.is_name or word.is_number)
    return {before.key for before, word in values if word.key not in other.terms}


def _shapes(words: list[Word], names: frozenset[str]) -> set[str]:
    """Paths, hosts, channels and the like, told by their punctuation."""
    return {"".join(sorted({*re.findall(r"[/.@#:]", word.raw)})) for word in words if word.key in names} - {""}


def _shared(words: list[Word], other: Claim) -> int:
    return len({word.key for word in words} & other.terms - _CARRIERS)


def _share(words: list[Word], other: Claim) -> float:
    keys = {word.key for word in words}
    return _weight(key for key in keys if _is_echoed(key, other)) / _weight(keys) if keys else 1


def _weight(terms: Iterable[str]) -> float:
    return sum((1 + topics.weight(term)) / 2 for term in terms)


@lru_cache(maxsize=2048)
def _topics(key: str) -> set[topics.Topic]:
    return topics.topics_of([key]).touched


def _is_echoed(key: str, claim: Claim) -> bool:
    """Whether the claim has this word, another form of it, or a word for the same topic."""
    if key in claim.terms or _topics(key) & claim.topics:
        return True
    return len(key) > 3 and any(
        len(term) > 3 and (key.startswith(term) or term.startswith(key)) for term in claim.terms
    )
