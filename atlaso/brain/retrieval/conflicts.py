"""Whether two notes give different answers to one question, and whether the newer settles it."""

from collections.abc import Sequence
from typing import NamedTuple

from atlaso.brain.retrieval import cues, topics
from atlaso.brain.retrieval.claims import MAX_READ, Claim, Word, announces_change, read, slots, subject_of, word_before
from atlaso.brain.retrieval.stems import stem, stems

DISPUTED = 0.6  # both are shown, newest first
BRIEF = 8  # terms; in a note this short, a tool is what the note is about
SETTLED = 0.82  # the older is replaced, if the newer announces a change

# What each kind of clash adds to the likeness of the two subjects.
_GIVEN_UP, _RIVAL_TOOLS, _OTHER_VALUE, _OTHER_NAME, _ONLY_WORDING, _UNCLEAR = 0.55, 0.45, 0.38, 0.3, 0.1, -0.1
_SAYS_IT_ENDED = 0.1
_STRAY_WORD = 0.07  # for each word beside the new value that the older note knows nothing of
_VERBS = frozenset(stems("log store save track deploy build publish route fetch serve install"))
_MEASURES = frozenset(stems(cues.MEASURES))
_OPPOSITES = [tuple(map(stem, pair.split(":"))) for pair in cues.OPPOSITES.split()]


class Conflict(NamedTuple):
    strength: float
    replaces: bool
    by_name: bool = False  # the newer note names what it gives up


NONE = Conflict(0, False)


def compare(older_text: str, newer_text: str, cosine: float | None = None) -> Conflict:
    older, newer = read(older_text), read(newer_text)
    dropped = _dropped(older, newer)
    clash = _GIVEN_UP if dropped else _clash(older, newer)
    if clash is None or are_look_alikes(older, newer, named=bool(dropped)):
        return NONE
    likeness = _likeness(older, newer, dropped)
    if likeness and cosine is not None:
        likeness = min(0.8, max(likeness - 0.1 * (cosine < 0.3), (likeness + cosine) / 2 + 0.05))
    strength = likeness + clash + _SAYS_IT_ENDED * newer.ended
    if not dropped and (strays := _strays(older, newer, _main_clause(older, newer))):
        strength -= _STRAY_WORD * min(len(strays), 2)
    whole = max(len(older_text), len(newer_text)) <= MAX_READ and _is_mostly_about(older, newer)
    return Conflict(strength, strength >= SETTLED and whole and announces_change(newer_text), bool(dropped))


def may_clash(older: Sequence[str], newer: Sequence[str]) -> bool:
    """A glance at two notes' terms, for where there is no time to read every pair."""
    one, other = set(older), set(newer)
    if len(one & other) >= 0.3 * min(len(one), len(other)):
        return True
    return min(len(one), len(other)) <= BRIEF and bool(_jobs(one) & _jobs(other))


def agree(one_text: str, other_text: str) -> bool:
    """Whether they give the same answer to the same question, in whatever words."""
    one, other = read(one_text), read(other_text)
    same_values = (one.names, one.quantities) == (other.names, other.quantities)
    same_subject = _weight(set(one.subject ^ other.subject)) < 2
    return same_values and same_subject and not are_look_alikes(one, other)


def are_look_alikes(one: Claim, other: Claim, named: bool = False) -> bool:
    """Alike in wording, but about different things. `named`: the second gives up the first's very value."""
    if one.qualifiers != other.qualifiers and not (named and not other.qualifiers):
        return True
    only_one, only_other = one.terms - other.terms, other.terms - one.terms
    if any({*pair} & only_one and {*pair} & only_other for pair in _OPPOSITES):
        return True
    if any(not _is_echoed(key, one) for key in other.limited_to - other.names):
        return True
    if one.limited_to & only_one and other.limited_to & only_other and not one.limited_to & other.terms:
        return True
    shared = one.terms & other.terms
    first, second = _modifiers(one, other, shared), _modifiers(other, one, shared)
    if not named and _is_narrower(one, other, shared):
        return True
    return any(not topics.jobs_of(first[head]) & topics.jobs_of(second[head]) for head in first.keys() & second.keys())


def _is_narrower(older: Claim, newer: Claim, shared: frozenset[str]) -> bool:
    """As "admin sessions last an hour" is beside "sessions last a day"."""
    words = _main_clause(older, newer)
    strays, subject = _strays(older, newer, words), subject_of(words)
    if strays.intersection(subject) and not any(_is_echoed(key, older) for key in subject):
        return True
    before = word_before(words, next((place for place, word in enumerate(words) if word.key in shared), 0))
    return before is not None and before.key in strays - _VERBS


def _main_clause(older: Claim, newer: Claim) -> list[Word]:
    """The clause of the newer note that gives a new value; the one most like the older note, if several do."""

    def fit(words: list[Word]) -> tuple[bool, int]:
        fresh = any((word.is_name or word.is_number) and word.key not in older.terms for word in words)
        return fresh, sum(word.key in older.terms for word in words)

    return max(newer.clauses, key=fit, default=[])


def _strays(older: Claim, newer: Claim, words: list[Word]) -> set[str]:
    telling = {word.key for word in words if word.key in newer.subject and topics.weight(word.key) == 1}
    return {key for key in telling - _MEASURES if not _is_echoed(key, older)}


def _modifiers(claim: Claim, other: Claim, shared: frozenset[str]) -> dict[str, str]:
    """For the first shared word of each clause, the word before it, if the other note has nothing like that."""
    found = {}
    for words in claim.clauses:
        place = next((place for place, word in enumerate(words) if word.key in shared), 0)
        before = word_before(words, place)
        telling = before and (before.is_name or (before.key in claim.subject and before.key != "use"))
        if before and telling and before.key not in other.terms | claim.given_up:
            found[words[place].key] = before.key
    return found


def _dropped(older: Claim, newer: Claim) -> set[str]:
    """What the older note stands by and the newer gives up."""
    amounts = {amount.split()[0] for _, amount in older.quantities}
    distinctive = {term for term in older.subject if topics.weight(term) == 1} if newer.ended else set()
    return set(newer.given_up & (older.names | amounts | distinctive)) - older.given_up


def _clash(older: Claim, newer: Claim) -> float | None:
    old_names, new_names = older.names - newer.names - newer.terms, newer.names - older.terms
    if _jobs(old_names) & _jobs(new_names):
        return _RIVAL_TOOLS
    old_amounts, new_amounts = older.quantities - newer.quantities, newer.quantities - older.quantities
    old_measures, new_measures = ({measure for measure, _ in amounts} for amounts in (old_amounts, new_amounts))
    bare = "" in old_measures | new_measures and (old_measures | new_measures).isdisjoint([*cues.UNITS, "clock"])
    if old_measures & new_measures or (bare and old_measures and new_measures):
        return _OTHER_VALUE
    filled = {slot: word for slot, word in slots(older) if word.key not in newer.terms and not word.is_number}
    for slot, word in slots(newer):
        fresh = word.key not in older.terms and word.key not in newer.given_up and not word.is_number
        if fresh and slot in filled and (word.is_name or (filled[slot].is_name and newer.ended)):
            return _OTHER_VALUE
    if newer.given_up & {*_tools(newer)} or (new_amounts and not old_amounts):
        return None  # it is about some other value
    main = {word.key for word in _main_clause(older, newer)}
    if new_names & main and older.names & (newer.terms - main):
        return _OTHER_NAME  # "icons come from Lucide now, Feather is unmaintained"
    if newer.denies and old_names and new_names:
        return _OTHER_NAME
    if newer.ended and _changes_all_of(older, newer):
        return _OTHER_NAME if old_names and new_names else _ONLY_WORDING
    return _UNCLEAR if newer.ended or (old_names and new_names) else None


def _changes_all_of(older: Claim, newer: Claim) -> bool:
    """Whether what is said to change is the older note's subject, and not a part or a neighbour of it."""
    for words in newer.clauses:
        if cues.ENDED.search(" ".join(word.raw for word in words)):
            said = {word.key for word in words if word.key in newer.subject and topics.weight(word.key) == 1}
            if said and said <= older.terms:
                return True
    return False


def _likeness(older: Claim, newer: Claim, dropped: set[str]) -> float:
    """How far the two are about the same thing, their values aside. From 0 to 1."""
    jobs = _jobs(dropped or older.names) & (_jobs(dropped) | _jobs(newer.names))
    old, new = (set(claim.subject | (older.names & newer.names)) - dropped for claim in (older, newer))
    old_weight, new_weight = _weight(old), _weight(new)
    shared = (_weight(old & newer.terms) + _weight(new & older.terms)) / 2
    likeness = shared / max(min(old_weight, new_weight, 3), 1)
    general = [_weight(words) < 1 or bool(jobs & topics.topics_of(sorted(words)).touched) for words in (old, new)]
    if (jobs or dropped) and all(general):
        likeness = max(likeness, 0.5)  # both speak of the tool's job as a whole
    elif dropped and general[0]:
        likeness = max(likeness, 0.3)
    elif topics.topics_of(sorted(old)).named & topics.topics_of(sorted(new)).named:
        likeness += 0.15
    return min(likeness, 0.8)


def _is_mostly_about(older: Claim, newer: Claim) -> bool:
    """False if hiding the older note would also hide several things that the newer says nothing of."""
    untouched = [words for words in older.clauses if len(words) > 3 and not any(w.key in newer.terms for w in words)]
    return len(untouched) < 3


def _is_echoed(key: str, claim: Claim) -> bool:
    return key in claim.terms or bool(topics.topics_of([key]).touched & topics.topics_of(sorted(claim.terms)).touched)


def _tools(claim: Claim) -> list[str]:
    return [term for term in claim.terms if topics.jobs_of(term)]


def _jobs(names: frozenset[str] | set[str]) -> set[topics.Topic]:
    return {job for name in names for job in topics.jobs_of(name)}


def _weight(terms: set[str]) -> float:
    return sum(map(topics.weight, terms))
