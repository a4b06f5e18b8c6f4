"""Removes secrets and private passages from text."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from atlaso.errors import BadInput
from atlaso.scrubbing.detectors import (
    MARK,
    Span,
    key_blocks,
    layouts,
    logins,
    lower_case,
    mentions,
    passphrases,
    places,
    regex,
    tokens,
)

_CUT = "\n[…]\n"
_CONTEXT = 4_500  # read past a cut, so that a secret which lies across it is still seen whole
_SEARCHED = 12_500
_MOST_ROUNDS = 12  # real text settles in two or three; one built to unfold for ever is dropped whole
_PRIVATE_TAG = r"(?i)<(/?)private(?:\s[^<>]{0,200}+(?<!/))?>"
_WORD = r"""[^\s"'\\]{1,500}+"""
_QUOTED = rf"""\\?["']{_WORD}\\?["']"""
_LISTS = rf"""{_QUOTED}(?:,\s{{0,40}}+\[?{_QUOTED})++|(?m:(?:^ {{0,40}}+- ["']?{_WORD}["']? *+\r?(?:\n|\Z)){{2,}}+)"""


def scrub(text: str, extra: Sequence[str] = ()) -> str:
    """Gives `text` without its `<private>` passages, and with `[REDACTED]` for each secret and match of `extra`."""
    # A removal can bring together what was apart, so go on until nothing changes. Then a second call changes nothing.
    for _ in range(_MOST_ROUNDS):
        public = _without_private(text)
        scrubbed = redacted(public, secret_spans(public, extra))
        if scrubbed == text:
            return text
        text = scrubbed
    return MARK


scrub_stored = lru_cache(maxsize=512)(scrub)  # for records, of which the same few answer most prompts


def scrub_to(text: str, limit: int, extra: Sequence[str] = ()) -> str:
    """Scrubs, then cuts in the middle to `limit` characters. Of a huge text only the two ends are searched."""
    text = _without_private(text)
    if len(text) > limit + 2 * _CONTEXT:
        text = _head(text, limit // 2, extra) + _CUT + _tail(text, limit // 2, extra)
    text = scrub(text, extra)
    if len(text) <= limit:
        return text
    half = (limit - len(_CUT)) // 2
    return text[:half] + _CUT + text[-half:] if half > 0 else text[:limit]


def _head(text: str, size: int, extra: Sequence[str]) -> str:
    spans = secret_spans(text[: size + _CONTEXT], extra)
    return redacted(text[:size], (span for span in spans if span[0] < size))


def _tail(text: str, size: int, extra: Sequence[str]) -> str:
    start = len(text) - size - _CONTEXT
    window = f"{key_blocks.open_fence(text, start)}\n{text[start:]}"
    cut = len(window) - size
    spans = [(max(0, first - cut), last - cut) for first, last in secret_spans(window, extra) if last > cut]
    # A token longer than the context has lost the prefix by which it is known.
    if (run := regex(r"[\w+/=.%-]++").match(text, start)) and run.end() > start + _CONTEXT:
        spans.append((0, run.end() - start - _CONTEXT))
    return redacted(window[cut:], spans)


def removed(text: str, extra: Sequence[str] = ()) -> tuple[list[str], list[str]]:
    """Gives the secrets and the private passages that scrubbing takes out. Of a huge text it searches the ends."""
    public, passages = _split_private(text)
    whole = "\n".join([public, *passages])
    whole = whole if len(whole) <= 2 * _SEARCHED else whole[:_SEARCHED] + _CUT + whole[-_SEARCHED:]
    return [whole[start:end] for start, end in secret_spans(whole, extra) if MARK not in whole[start:end]], passages


def _without_private(text: str) -> str:
    return _split_private(text)[0] if "<" in text else text


def _split_private(text: str) -> tuple[str, list[str]]:
    kept, passages = [], []
    position = depth = 0
    for tag in regex(_PRIVATE_TAG).finditer(text):
        if not tag[1]:
            if not depth:
                kept.append(text[position : tag.start()])
                position = tag.end()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                passages.append(text[position : tag.start()])
                position = tag.end()
    (passages if depth else kept).append(text[position:])
    return "".join(kept), passages


def secret_spans(text: str, extra: Sequence[str]) -> Iterator[Span]:
    lowered = lower_case(text)
    named = mentions.find(text, lowered)
    yield from tokens.find(text)
    yield from key_blocks.find(text)
    yield from places.find(text, lowered)
    yield from logins.find(text, lowered)
    yield from passphrases.find(text, lowered, named)
    if named:
        from atlaso.scrubbing.detectors import assignments, prose  # most prompts need neither

        yield from assignments.find(text, named)
        yield from prose.find(text, lowered, named)
    yield from layouts.find(text, lowered, named)
    yield from _in_argument_lists(text)
    for pattern in extra:
        yield from _matches(pattern, text)


def _in_argument_lists(text: str) -> Iterator[Span]:
    """Reads a command that is a list of strings, as in a traceback or a manifest, as if it were typed."""
    if "-" not in text or not ("'," in text or '",' in text or "- -" in text or '- "-' in text):
        return
    for listed in regex(_LISTS).finditer(text):
        argument = rf"""- ["']?({_WORD})""" if listed[0].lstrip().startswith("- ") else rf"""["']({_WORD})\\?["']"""
        arguments = list(regex(argument).finditer(text, *listed.span()))
        if not any(found[1].startswith("-") for found in arguments):
            continue
        starts = [0]
        for found in arguments:
            starts.append(starts[-1] + len(found[1]) + 1)
        for start, end in secret_spans(" ".join(found[1] for found in arguments), ()):
            place = bisect_right(starts, start) - 1
            shift = arguments[place].start(1) - starts[place]
            yield start + shift, min(end + shift, arguments[place].end(1))


def _matches(pattern: str, text: str) -> Iterator[Span]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise BadInput(f"A scrub pattern is not a regular expression ({error}); correct scrub_patterns.") from None
    group = "secret" if "secret" in compiled.groupindex else 0
    # Between the marks, so that a pattern never feeds on what it left behind.
    start = 0
    for piece in text.split(MARK):
        yield from (found.span(group) for found in compiled.finditer(text, start, start + len(piece)) if found[group])
        start += len(piece) + len(MARK)


def redacted(text: str, spans: Iterable[Span]) -> str:
    found = list(spans)
    if not found:
        return text
    # A span that overlaps an earlier mark takes all of it in.
    found += (mark.span() for mark in regex(re.escape(MARK)).finditer(text))
    pieces: list[str] = []
    position = 0
    for start, end in sorted(found):
        if start > position or not pieces:
            pieces += text[position:start], MARK
        position = max(position, end)
    return "".join([*pieces, text[position:]])
