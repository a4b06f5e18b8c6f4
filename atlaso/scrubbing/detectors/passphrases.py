"""Passwords with spaces in them and no quotes around them: a few words, or an app password's groups of letters."""

from bisect import bisect
from collections.abc import Iterator

from atlaso.language import terms
from atlaso.scrubbing.detectors import Span, regex, words
from atlaso.scrubbing.detectors.mentions import ABOUT_SECRETS, PASSWORD, SECRET, Mention, strength_of
from atlaso.scrubbing.detectors.values import is_password, is_stand_in, naturalness

_REACH = 100
_MAIL = ("gmail", "smtp", "imap", "icloud", "google", "mailer")
_GROUPS = r"(?<![\w-])(?:[A-Za-z\d]{4}(?:[ -][A-Za-z\d]{4}\b){3,9}+|[A-Za-z\d]{5}(?:-[A-Za-z\d]{5}\b){4})(?![\w-])"
_WORDS = r"([^\s\"'`;=$<{(\[]{1,40}+(?: [^\s\"'`;=#&|<>,./\\:(){}\[\]-][^\s\"'`;=,./\\:(){}\[\]]{0,20}+){1,9}+)"
_ASSIGNED = rf"(=| = |: | : |：){_WORDS}(?=[ \t]*+(?:[\r\n#]|\Z)|;)"
_TOLD = rf"(?: for [\w -]{{1,30}}?)? (?:is|ist|lautet|est|es|é|è):? {_WORDS}"
_GOES_ON = r" (?:and|but|for|on|in|if|so|-)\b|[.,;](?:\s|\Z)|[\r\n]|\Z"
# `PASSWORD=... npm start` is a variable for one command. A program that is not listed is scrubbed as a passphrase.
_PROGRAMS = words(
    """
    psql pg_dump pg_restore mysql npm npx pnpm yarn bun node deno python python3 pytest uv poetry make docker podman go
    cargo bundle rails rake ruby php java mvn gradle dotnet bash sh sudo ssh sshpass git restic borg terraform kubectl
    helm ansible flask mix curl env exec alembic prisma tox cypress playwright
    """
)
# What is said about a password, and so is not one.
_DESCRIBING = ABOUT_SECRETS | words(
    """
    minimum maximum min max least characters chars letters digits symbols string optional wrong invalid incorrect empty
    blank weak strong long short plain text input never always still again already now here somewhere anywhere await
    new none null default account login database server secure unique random sent kept shown hidden set via per
    across between inside within without under behind every each either only also just probably maybe same
    reset forgot change link bcrypt scrypt argon2 pbkdf2 sensitive
    para esto este pour dans avec trop très nicht noch oder falsch muito
    """
)


def find(text: str, lowered: str, mentions: list[Mention]) -> Iterator[Span]:
    ends = [end for _, end, strength in mentions if strength == PASSWORD]
    if ends or any(name in lowered for name in _MAIL):
        yield from _app_passwords(text, lowered, ends)
    for start, end, strength in mentions:
        if strength >= SECRET and (span := _assigned(text, start, end, strength) or _told(text, start, end, strength)):
            yield span


def is_passphrase(value: str) -> bool:
    """Says whether it is three or more words that make no sentence."""
    parts = regex("[ -]").split(value.lower())
    if len(parts) < 3 or is_stand_in(value) or not all(part.isalnum() and len(part) > 1 for part in parts):
        return False
    if _are_drawn(value.split()):
        return True
    describes = any(part in _DESCRIBING or part in terms.STOP_WORDS or strength_of(part) for part in parts)
    return not describes and not parts[0].endswith(("ed", "ly", "ing", "able", "ible", "ent", "ive", "ous", "less"))


def _app_passwords(text: str, lowered: str, mention_ends: list[int]) -> Iterator[Span]:
    for found in regex(_GROUPS).finditer(text):
        start, end = found.span()
        while lowered[start : start + 4] in terms.STOP_WORDS and end - start > 19:  # "with" has four letters too
            start += 5
        while lowered[end - 4 : end] in terms.STOP_WORDS and end - start > 19:
            end -= 5
        around = lowered[max(0, start - _REACH) : start] + lowered[end : end + _REACH]
        is_near = bisect(mention_ends, start - _REACH) < bisect(mention_ends, end + _REACH)
        if (is_near or any(name in around for name in _MAIL)) and _are_drawn(regex("[ -]").split(text[start:end])):
            yield start, end


def _are_drawn(groups: list[str]) -> bool:
    """Four short words in a row are common, but they have vowels and read naturally."""
    joined = " ".join(groups)
    if len(groups) < 4 or len(set(groups)) < len(groups) or len(set(map(len, groups))) > 1:
        return False
    if regex(r"[\da-fA-F ]+").fullmatch(joined) or sum(group.lower() in terms.STOP_WORDS for group in groups) > 1:
        return False
    lacks_a_vowel = not all(regex("[aeiouy]").search(group.lower()) for group in groups)
    return naturalness(joined) < (0.8 if lacks_a_vowel else 0.67)


def _assigned(text: str, start: int, end: int, strength: int) -> Span | None:
    found = regex(_ASSIGNED).match(text, end)
    if not found:
        return None
    name, link, parts = text[start:end], found[1], found[2].split()
    above, _, before = text[max(0, start - _REACH) : start].rpartition("\n")
    starts_the_line = before.strip(" \t-") in ("", "export", "set", "ENV")
    if link != "=" or not (starts_the_line or before.endswith(";")):
        is_label = strength == PASSWORD and len(before.split()) <= 2 and link != "="
        return found.span(2) if is_label and _is_enough(name, found[2]) else None
    if (is_stand_in(parts[0]) and parts[0].lower() not in terms.STOP_WORDS) or is_stand_in(found[2]):
        return None
    if parts[0] in ("postgres", "mysql", "root", "admin") or parts[1] in _PROGRAMS:
        return None
    if any(regex("[-_]").search(part) for part in parts[1:]):
        return None
    if parts[1] in terms.STOP_WORDS and parts[0] not in terms.STOP_WORDS and parts[1] not in ("and", "of", "the"):
        return None  # a sentence about the variable
    in_a_file = regex(r"(?m)^\w+=").search(above) or regex(r"\s++\w+=").match(text, found.end(), found.end() + _REACH)
    return found.span(2) if in_a_file or not is_password(parts[0]) else None


def _told(text: str, start: int, end: int, strength: int) -> Span | None:
    found = regex(_TOLD).match(text, end) if strength == PASSWORD else None
    ending = regex(_GOES_ON).search(text[found.start(1) : found.end() + 2]) if found else None
    if not found or not ending or ending.start() > len(found[1]):
        return None
    phrase = found[1][: ending.start()]
    return (found.start(1), found.start(1) + len(phrase)) if _is_enough(text[start:end], phrase) else None


def _is_enough(name: str, value: str) -> bool:
    """Only English sentences are told from passphrases well, so other languages need more and longer words."""
    if not is_passphrase(value) or " " not in value:
        return False
    if regex(r"(?i)pass(?:word|phrase|wd)|pwd?$|psk").search(name):
        return True
    return value.islower() and len(value.split()) >= 4 and min(map(len, value.split())) >= 4
