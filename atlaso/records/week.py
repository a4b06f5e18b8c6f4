"""The counts that say what the memory did this week, as devices, the brain, `stats` and the viewer name them."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

Day = dict[str, Any]  # `day`, as 2026-01-31, and counts by name

DAYS = 7
LABELS = {
    "learned": "Notes learned",
    "given": "Memories given",
    "fetched": "Memories fetched",
    "blocked": "Calls stopped",
    "repeated": "You had to repeat",
    "context_tokens": "Context tokens (estimate)",
    "writer_tokens": "Writer tokens",
}
ON_A_DEVICE = ("given", "fetched", "blocked", "context_tokens", "writer_tokens")  # the brain counts the others


def dates(number: int = DAYS) -> list[str]:
    """Gives the latest days of UTC, with today last."""
    now = time.time()
    return [time.strftime("%Y-%m-%d", time.gmtime(now - back * 86_400)) for back in reversed(range(number))]


def totals(days: Sequence[Day], names: Iterable[str] = LABELS) -> dict[str, int]:
    return {name: sum(day[name] for day in days) for name in names}
