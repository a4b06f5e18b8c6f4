"""A command given as a list of strings, as in a traceback, a Dockerfile or a manifest, read as if it were typed."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator

from atlaso.scrubbing.detectors import Span, regex

_WORD = r"""[^\s"'\\]{1,500}+"""
_QUOTED = rf"""\\?["']{_WORD}\\?["']"""
_LISTS = rf"""{_QUOTED}(?:,\s{{0,40}}+\[?{_QUOTED})++|(?m:(?:^ {{0,40}}+- ["']?{_WORD}["']? *+\r?(?:\n|\Z)){{2,}}+)"""


def find(text: str, find_in_command: Callable[[str], Iterable[Span]]) -> Iterator[Span]:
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
        for start, end in find_in_command(" ".join(found[1] for found in arguments)):
            place = bisect_right(starts, start) - 1
            shift = arguments[place].start(1) - starts[place]
            yield start + shift, min(end + shift, arguments[place].end(1))
