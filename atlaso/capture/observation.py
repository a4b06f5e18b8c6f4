"""One thing that an agent did, as a line of text."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from atlaso.scrubbing.scrubber import scrub_to

_VERBS = {"command": "Ran", "edit": "Edited", "mcp": "Called"}
_SUBJECT_CHARACTERS, _ERROR_CHARACTERS = 200, 160


class Observation(NamedTuple):
    kind: str
    subject: str
    failed: bool
    error: str

    @property
    def text(self) -> str:
        subject = f"`{self.subject}`" if self.kind == "command" else self.subject
        outcome = (f", which failed: {self.error}" if self.error else ", which failed") if self.failed else ""
        return f"{_VERBS[self.kind]} {subject}{outcome}"


def observe(
    kind: str, subject: str, failed: bool, error: str, root: str | None, patterns: Sequence[str]
) -> Observation:
    if kind == "edit" and root and subject.startswith(root.rstrip("/") + "/"):
        subject = os.path.relpath(subject, root)
    # Later lines of a command are mostly a here-document or an inline script: a file's contents.
    first, *rest = scrub_to(subject, 4_000, patterns).replace("\\\n", " ").strip().splitlines() or [""]
    subject = " ".join(first.split())
    if rest or len(subject) > _SUBJECT_CHARACTERS:
        subject = subject[:_SUBJECT_CHARACTERS] + " …"
    lines = [line for line in scrub_to(error, 4_000, patterns).splitlines() if any(map(str.isalpha, line))]
    last_words = " ".join(lines[-1].split())[:_ERROR_CHARACTERS] if failed and lines else ""
    return Observation(kind, subject, failed, last_words)
