"""Finding the secrets in what a tool was given and what it printed, at a cost that does not grow with the output."""

from collections.abc import Iterator, Sequence
from itertools import islice

from atlaso.scrubbing.detectors import MARK, lower_case, regex
from atlaso.scrubbing.detectors.values import is_words
from atlaso.scrubbing.scrubber import redacted, scrub, secret_spans

_WHOLE, _END = 4_000, 1_000  # characters of a text that is searched whole, and of each end of a longer one
_MOST_READ, _MOST_SEARCHED = 2_000_000, 16_000
_MOST_HINTS = 2_000  # of each kind
_BEFORE, _AFTER = 120, 400
_SHORTEST_WORD = 6
_ODD_VALUE = r"""[\w-]{0,30}+[\\"']{0,2} ?[:=] ?[\\"']{0,2}(?=[^\s"']{6})[a-z]{0,40}+[\d!@#%^*+-][^\s"']{0,60}+"""
_ANY_VALUE = r"""[\w-]{0,30}+[\\"']{0,2}\s{0,3}(?:[:=>|]|is\b)[^\n]{0,60}+"""
# The likeliest first, so that a log which speaks of tokens on every line cannot crowd out its one password. Each starts
# with a literal, which is found at the speed of `str.find`.
_HINTS = (
    r"://[^\s:/@]{0,80}+:[^\s@]{1,200}+@",
    *(stem + _ODD_VALUE for stem in ("pass", "pw", "secret")),
    *(stem + _ANY_VALUE for stem in ("pass", "pw", "secret")),
    *(stem + _ODD_VALUE for stem in ("key", "token", "auth", "cred")),
    *(stem + r"[^\n]{0,60}+" for stem in ("<private>", "bearer ", "authorization", "identified by", "passw", " -p")),
)


def likely_parts(text: str) -> str:
    """Gives a short text whole. Of a long one, it gives the two ends and the lines that hint at a secret."""
    if len(text) <= _WHOLE:
        return text
    if len(text) > _MOST_READ:
        text = f"{text[: _MOST_READ // 2]}\n{text[-_MOST_READ // 2 :]}"
    parts = [_around(text, 0, _END), _around(text, len(text) - _END, len(text))]
    room = _MOST_SEARCHED
    for part in _hinted_parts(text):
        if part not in parts:
            parts.append(part)
            room -= len(part)
            if room <= 0:
                break
    return "\n\n".join(parts)


def _hinted_parts(text: str) -> Iterator[str]:
    lowered = lower_case(text)
    known = set()
    for hint in _HINTS:
        for found in islice(regex(hint).finditer(lowered), _MOST_HINTS):
            if found[0] not in known:
                known.add(found[0])
                yield _around(text, *found.span())


def _around(text: str, start: int, end: int) -> str:
    """Widens a stretch to whole lines, as far as they are short, and to the next line if this one ends in a label."""
    first = max(0, start - _BEFORE)
    rest = regex(r"[^\n]*+(?:(?<=[:|dD])\n[^\n]*+)?").match(text, end, end + _AFTER)
    return text[max(first, text.rfind("\n", first, start) + 1) : rest.end() if rest else end]


def secrets_in(text: str, patterns: Sequence[str]) -> Iterator[str]:
    """Gives the secrets that would not be known again without the words around them."""
    spans = list(secret_spans(text, patterns))
    rest = redacted(text, spans) if spans else ""
    for secret in dict.fromkeys(line.strip() for start, end in spans for line in text[start:end].splitlines()):
        # In `POSTGRES_USER=shop POSTGRES_PASSWORD=shop`, the chat still needs the word.
        is_a_name = is_words(secret) and (len(secret) < _SHORTEST_WORD or secret in rest)
        has_a_vendors_shape = len(secret) >= 20 and scrub(f"id {secret}") == f"id {MARK}"
        if not (is_a_name or has_a_vendors_shape or MARK in secret or secret.startswith("-----")):
            yield secret


def passages_in(text: str) -> list[str]:
    """Gives the private passages. Source code has tags too, so only closed ones in lower case count."""
    return regex(r"<private>([^<]{1,2000}+)</private>").findall(text) if "</private>" in text else []
