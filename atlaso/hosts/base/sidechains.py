"""What subagents left in their chat's transcript, or in the folder that is named after it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from atlaso.hosts.base import shown, transcripts

_SIDECHAIN = rb'"isSidechain": ?true'


def shown_to_subagents(path: str, start: int = 0, since: float = 0) -> Iterator[str]:
    """Gives the parts of their messages that may hold a secret. A file last written before `since` is skipped."""
    if not path.endswith(".jsonl"):
        return
    with suppress(OSError):
        for row in transcripts.rows(path, start, lambda line: bool(re.search(_SIDECHAIN, line))):
            yield shown.text_of(row.get("message"))
    for own in transcripts.find(path.removesuffix(".jsonl"), "subagents/**/*.jsonl"):
        with suppress(OSError):
            if os.path.getmtime(own) >= since:
                yield from (shown.text_of(row.get("message")) for row in transcripts.rows(own))
