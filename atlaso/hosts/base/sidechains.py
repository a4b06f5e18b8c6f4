"""What subagents left in their chat's transcript, or in the folder that is named after it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from atlaso.hosts.base import shown, transcripts

_SIDECHAIN = rb'"isSidechain": ?true'


def shown_to_subagents(path: str, start: int = 0, since: float = 0) -> Iterator[str]:
    """Gives the parts of their messages that may hold a secret. A file last written before `since` is skipped."""
    return (shown.text_of(row.get("message")) for row in rows(path, start, since))


def rows(path: str, start: int, since: float) -> Iterator[dict[str, Any]]:
    if not path.endswith(".jsonl"):
        return
    with suppress(OSError):
        yield from transcripts.rows(path, start, lambda line: bool(re.search(_SIDECHAIN, line)))
    for own in transcripts.find(path.removesuffix(".jsonl"), "subagents/**/*.jsonl"):
        with suppress(OSError):
            if os.path.getmtime(own) >= since:
                yield from transcripts.rows(own)
