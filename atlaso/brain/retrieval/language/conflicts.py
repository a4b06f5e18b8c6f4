"""Whether two notes give different answers to one question, and how sure it is that the newer one settles it."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile

from atlaso.brain.retrieval.language import change_words, topics
from atlaso.brain.retrieval.language.claims import Claim, Word, announces_change, is_hedged, limits, read
from atlaso.brain.retrieval.language.stems import stem, stems

TERSE = 240  # characters; a longer note says too many things to be untrue as a whole
OVERLAP = 0.2  # the share of their terms that two notes on one subject have in common
BRIEF = 16  # terms in both; in notes this short, a tool is what they are about

# Words that fit any subject.
_GENERAL = frozenset(
    stems(f"{change_words.MEASURES} {change_words.CARRIERS} {change_words.SETTERS} {change_words.DECIDERS}")
)
_OPPOSITES = [tuple(map(stem, pair.split(":"))) for pair in change_words.OPPOSITES.split()]
_LABEL = re.compile(r"[a-z]|v?\d+")


def gives_up_a_value(text: str) -> bool:
    """Only such a note can replace another."""
    return len(text) <= TERSE and not is_hedged(text) and bool(read(text).given_up)


def replaces(older_text: str, newer_text: str) -> bool:
    """Whether the newer note names, as given up, the value that the older one is about."""
    if len(older_text) > TERSE or not gives_up_a_value(newer_text):
        return False
    newer = read(newer_text)
    measures = {measure for measure, _ in newer.quantities} - {""}
    if not _may_hold(older_text, newer.given_up, amounts_too=bool(measures)):
        return False
    older = read(older_text)
    amounts = {amount.split()[0] for measure, amount in older.quantities if measure in measures}
    names = newer.given_up & older.names
    if not (names or newer.given_up & amounts) or not _is_mostly_about(older, newer):
        return False
    if _are_apart(older, newer) or _gives_up_a_part(older, newer):
        return False
    ending = _ending(older, newer)
    if _is_narrower(ending, older, newer) or _has_own_subject(ending, older, newer):
        return False
    is_outright = bool(names) and newer.ended and all(word.key not in _subject(newer) - older.terms for word in ending)
    return (
        is_outright
        or bool(_jobs(names) & _jobs(newer.names))
        or (bool(_fresh(older, newer)) and _shared(older, newer) > 0)
    )


@lru_cache(maxsize=4096)
def overtakes(older_text: str, newer_text: str) -> bool:
    """Whether the newer note gives another value for the older one's subject, and is worded as a change."""
    if max(len(older_text), len(newer_text)) > TERSE or is_hedged(newer_text):
        return False
    older, newer = read(older_text), read(newer_text)
    if _are_apart(older, newer) or not _is_mostly_about(older, newer):
        return False
    is_announced, clause = announces_change(newer_text), _value_clause(newer, older)
    if is_announced and _blames(older, newer):
        return True
    if not disputes(older_text, newer_text) or _is_narrower(clause, older, newer):
        return False
    # A thing has one size, so a new amount needs only a reason. It can have two tools.
    if _amounts_differ(older, newer):
        if _opens_otherwise(older, newer):
            return False
        is_announced = is_announced or len(newer.clauses) > 1
    elif not _names_a_product(newer.names - older.terms) and not _has_whole_subject(older, newer):
        return False
    fresh = [word for word in clause if _is_own_value(word, newer, older)]
    # What comes before the value says what has it: "the cache now warms up in 2 minutes".
    strays = _strays([word for word in clause if not fresh or word.start < fresh[0].start], older, newer)
    return is_announced and len(strays) <= (_has_whole_subject(older, newer) and _shared(older, newer) > 1)


@lru_cache(maxsize=4096)
def disputes(older_text: str, newer_text: str) -> bool:
    """Whether they give different values for one subject, however that is worded."""
    older, newer = read(older_text), read(newer_text)
    if _are_apart(older, newer):
        return False
    if older.given_up & newer.names or older.names & newer.given_up or _blames(older, newer):
        return True
    old_names, new_names = older.names - newer.names, newer.names - older.terms
    if _jobs(old_names) & _jobs(new_names):
        return _same_subject(older, newer) or not (_subject(older) and _subject(newer))
    other_name = bool(old_names and new_names) and 2 * len(_subject(older) & newer.terms) >= len(_subject(older)) > 0
    return (other_name or _amounts_differ(older, newer)) and _same_subject(older, newer)


def may_clash(one: frozenset[str], other: frozenset[str]) -> bool:
    """A glance at two notes' terms, for where there is no time to read every pair."""
    if 2 * len(one & other) >= OVERLAP * (len(one) + len(other)):
        return True
    return len(one) + len(other) <= BRIEF and bool(_jobs(one) & _jobs(other))


def _may_hold(text: str, values: frozenset[str], *, amounts_too: bool) -> bool:
    """A glance, which spares reading most of a note's neighbours. An amount has too many spellings to tell by one."""
    if amounts_too and not all(value.isalpha() and not value.endswith("ly") for value in values):
        return True
    lowered, terms = text.lower(), set(stems(text))
    return any(value in lowered or terms.issuperset(value.split()) for value in values)


def _amounts_differ(older: Claim, newer: Claim) -> bool:
    old, new = older.quantities - newer.quantities, newer.quantities - older.quantities
    if {measure for measure, _ in old} & {measure for measure, _ in new}:
        return True
    lacks_unit = any(not amount.partition(" ")[2] for _, amount in old | new)
    return bool(old and new) and lacks_unit and _has_whole_subject(older, newer)


def _blames(older: Claim, newer: Claim) -> bool:
    """The old name is the reason, and a later clause has the new one: "Recharts choked. Charts are uPlot now"."""
    first, *rest = newer.clauses or [[]]
    is_blamed = (
        bool(first) and first[0].key in older.names and not any(_is_own_value(word, newer, older) for word in first)
    )
    is_succeeded = any(word.is_name and _is_own_value(word, newer, older) for words in rest for word in words)
    return is_blamed and is_succeeded


def _opens_otherwise(older: Claim, newer: Claim) -> bool:
    """Each opens with a word that the other lacks: "the orders topic has 24", "the payments topic has 12"."""

    def opens_alone(claim: Claim, other: Claim) -> bool:
        words = [word for word in _value_clause(claim, other) if word.key in _subject(claim) or word.is_name]
        return bool(words) and not any(key.startswith(words[0].key[:4]) for key in other.terms)

    return opens_alone(older, newer) and opens_alone(newer, older)


def _has_whole_subject(older: Claim, newer: Claim) -> bool:
    subject = {word.key for word in _value_clause(older, newer)} & _subject(older)
    return 3 * sum(_is_echoed(key, newer) for key in subject) >= 2 * len(subject) and bool(
        subject or older.names & newer.names
    )


def _are_apart(older: Claim, newer: Claim) -> bool:
    """Whether the wording shows that they are about two things: staging and production, shard A and shard B."""
    if older.qualifiers - newer.qualifiers and newer.qualifiers - older.qualifiers:
        return True
    only_old, only_new = older.terms - newer.terms, newer.terms - older.terms
    if any({*pair} & only_old and {*pair} & only_new for pair in _OPPOSITES):
        return True
    old_labels, new_labels = _labels(older), _labels(newer)
    return any(old_labels[key] != new_labels[key] for key in old_labels.keys() & new_labels.keys())


def _is_narrower(clause: list[Word], older: Claim, newer: Claim) -> bool:
    """ "The limit for partners", "the staging database" """
    limited = any(not _is_echoed(key, older) for key in {*limits(clause)} - newer.names)
    return limited or bool(newer.qualifiers - older.qualifiers)


def _same_subject(older: Claim, newer: Claim) -> bool:
    """Each opens with something that the other speaks of, and neither has a word of its own in front of that."""
    old_clause, new_clause = _value_clause(older, newer), _value_clause(newer, older)
    shared = _shared(older, newer)
    if not shared:
        return not _subject(older) and bool(older.names & newer.names)
    old_lead, new_lead = _lead(old_clause, older), _lead(new_clause, newer)
    missed, stray = (
        [word for word in lead if not _is_echoed(word.key, other)]
        for lead, other in ((old_lead, newer), (new_lead, older))
    )
    if missed and stray and shared < 3:
        return False
    return not (stray and len(stray) == len(new_lead) and shared < 3)


def _has_own_subject(clause: list[Word], older: Claim, newer: Claim) -> bool:
    """ "Build artifacts moved from S3" says nothing of the avatars there."""
    lead = [word for word in _lead(clause, newer) if word.key not in newer.given_up]
    return bool(lead and _subject(older)) and not any(_is_echoed(word.key, older) for word in lead)


def _shared(older: Claim, newer: Claim) -> int:
    return sum(_is_echoed(key, newer) for key in _subject(older))


def _subject(claim: Claim) -> frozenset[str]:
    return claim.subject - _GENERAL


def _fresh(older: Claim, newer: Claim) -> list[Word]:
    return [word for words in newer.clauses for word in words if _is_own_value(word, newer, older)]


def _is_own_value(word: Word, claim: Claim, other: Claim) -> bool:
    return (word.is_name or word.is_number) and word.key not in (other.terms - other.given_up) | claim.given_up


def _value_clause(claim: Claim, other: Claim) -> list[Word]:
    """The clause that gives its value, as against the one that gives the reason."""

    def fit(words: list[Word]) -> float:
        shared = len({word.key for word in words} & other.terms - _GENERAL)
        return 2.5 * any(_is_own_value(word, claim, other) for word in words) + shared

    return max(claim.clauses, key=fit, default=[])


def _ending(older: Claim, newer: Claim) -> list[Word]:
    """The clause that gives up one of the older note's values."""
    dropped = newer.given_up & (older.terms | older.names)
    return next((words for words in newer.clauses if any(word.key in dropped for word in words)), [])


def _gives_up_a_part(older: Claim, newer: Claim) -> bool:
    """As in "we no longer use Postgres triggers"."""
    clause = _ending(older, newer)
    is_named = any(word.key in newer.given_up & older.names for word in clause)
    return (
        is_named
        and bool(_strays(clause, older, newer))
        and not any(_is_own_value(word, newer, older) for word in clause)
    )


def _strays(words: list[Word], older: Claim, newer: Claim) -> list[Word]:
    return [word for word in words if word.key in _subject(newer) and not _is_echoed(word.key, older)]


def _lead(words: list[Word], claim: Claim) -> list[Word]:
    """The first run of words that mean something: in English, mostly the subject."""
    first = next((place for place, word in enumerate(words) if word.key), 0)
    run = takewhile(lambda word: bool(word.key) and not word.is_number, words[first:])
    return [word for word in list(run)[:2] if word.key in _subject(claim)]


def _labels(claim: Claim) -> dict[str, str]:
    """The B of "shard B is on db7"."""
    opening = [word for words in claim.clauses[:1] for word in words if word.key or len(word.raw) == 1][:2]
    is_labelled = len(opening) == 2 and opening[0].key not in _GENERAL and _LABEL.fullmatch(opening[1].raw)
    is_adjacent = is_labelled and opening[1].start == opening[0].start + len(opening[0].raw) + 1
    return {opening[0].key: opening[1].raw} if is_adjacent and opening[1] is not claim.clauses[0][-1] else {}


def _is_mostly_about(older: Claim, newer: Claim) -> bool:
    """False if hiding the older note would also hide several things that the newer says nothing of."""
    untouched = [words for words in older.clauses if len(words) > 3 and not any(w.key in newer.terms for w in words)]
    return len(untouched) < 3


def _names_a_product(names: Iterable[str]) -> bool:
    """Two notes that each name another file or function are seldom at odds."""
    return any(name.isalpha() for name in names)


def _jobs(names: Iterable[str]) -> set[topics.Topic]:
    return {job for name in names for job in topics.jobs_of(name)}


def _is_echoed(key: str, claim: Claim) -> bool:
    """Whether the claim has this word, another form of it, or a word for the same topic."""
    if key in claim.terms or topics.topics_of([key]).touched & claim.topics:
        return True
    return len(key) > 3 and any(
        len(term) > 3 and (key.startswith(term[:7]) or term.startswith(key[:7])) for term in claim.terms
    )
