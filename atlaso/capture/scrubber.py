"""Removes secrets and private passages from text."""

import re
from collections.abc import Sequence

_PATTERNS = (
    r"(?is)<private>.*?(?:</private>|\Z)",
    r"\b(?:gh[pousr]_|sk-|sk_live_|AKIA|xox[bp]-|glpat-)[\w-]{16,}",
    r"(?i)(?<=password=)\S+",
)


def scrub(text: str, extra: Sequence[str] = ()) -> str:
    for pattern in (*_PATTERNS, *extra):
        text = re.sub(pattern, "[REDACTED]", text)
    return text


def scrub_to(text: str, limit: int, extra: Sequence[str] = ()) -> str:
    return scrub(text, extra)[:limit]
