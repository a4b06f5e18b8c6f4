"""Each detector finds secrets in its own way and yields their spans.

They run on every prompt, often in a new process. So patterns stay strings until a cheap test for a literal has passed,
and every repetition that can be retried is bounded or possessive, which keeps time linear.
"""

import re
from functools import cache

Span = tuple[int, int]

MARK = "[REDACTED]"


@cache
def regex(pattern: str) -> re.Pattern[str]:
    """Compiled on first use. ASCII classes, so that a word ends where Chinese or Japanese text begins."""
    return re.compile(pattern, re.ASCII)


def lower_case(text: str) -> str:
    return text.replace("İ", "I").lower()  # the one letter that grows in lower case, which would shift positions


def words(spaced: str) -> frozenset[str]:
    return frozenset(spaced.split())
