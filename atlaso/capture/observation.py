"""One thing that an agent did, as a line of text."""

import os
import re
from typing import NamedTuple

from atlaso.hosts.base.events import Action
from atlaso.language import failures
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.scrubbing.echoes import Echoes
from atlaso.scrubbing.scrubber import scrub_to
from atlaso.store.sessions import CaptureSettings
from atlaso.system import paths

_VERBS = {"command": "Ran", "edit": "Edited", "mcp": "Called"}
_SUBJECT_CHARACTERS, _OUTPUT_CHARACTERS = 200, 8_000
_SPANS_LINES = r"<[Pp][Rr][Ii]|-----|PuTTY"  # a private passage or a key may begin far above the line that is kept
_COMMIT = r"(?m)^\[[^\]\n]+ ([\da-f]{7,40})\] (.+)"


class Observation(NamedTuple):
    kind: str
    subject: str
    failed: bool = False
    error: str = ""
    commit: str = ""  # its hash and message
    folder: str = ""  # where a command ran, from the root

    @property
    def text(self) -> str:
        subject = f"`{self.subject}`" if self.kind == "command" else self.subject
        outcome = (f", which failed: {self.error}" if self.error else ", which failed") if self.failed else ""
        return f"{_VERBS[self.kind]} {subject}{outcome}" + f"; committed {self.commit}" * bool(self.commit)


def path_from_root(path: str, folder: str | None, root: str) -> str | None:
    """None for a file outside the project. `folder` is where a relative path starts."""
    path = valid_unicode(path)[:4_000]
    return paths.relative(os.path.join(folder or root, paths.native(path)), root) if root else None


def observe(action: Action, folder: str | None, settings: CaptureSettings, echoes: Echoes) -> Observation:
    def cleaned(text: str, limit: int) -> str:
        return echoes.hide(scrub_to(valid_unicode(text), limit, settings.patterns))

    subject = action.subject
    if action.kind == "command" and (moved := re.match(r"""cd ("[^"$]+"|'[^']+'|/\S+) *&& *""", subject)):
        target = paths.real(os.path.join(folder or "", valid_unicode(moved[1].strip("\"'"))))
        if settings.root and (target == settings.root or paths.is_inside(target, settings.root)):
            folder, subject = target, subject[moved.end() :]  # another clone has another path
    if action.kind == "edit":
        subject = path_from_root(subject, folder, settings.root) or subject
    # Later lines of a command are mostly a here-document or an inline script: a file's contents.
    first, *rest = cleaned(subject, 4_000).replace("\\\n", " ").strip().splitlines() or [""]
    subject = " ".join(first.split())
    if rest or len(subject) > _SUBJECT_CHARACTERS:
        subject = subject[:_SUBJECT_CHARACTERS] + " …"
    failed = action.failed
    if action.kind == "command":
        failed = failures.has_failed(subject, failed, action.exit_code, action.output)
    output = action.output if failed else ""
    if not (settings.patterns or re.search(_SPANS_LINES, output)):
        output = failures.around_explanation(output)
    error = failures.explanation(cleaned(output, _OUTPUT_CHARACTERS)) if output else ""
    if action.kind != "command":
        return Observation(action.kind, subject, failed, error)
    made = re.search(_COMMIT, action.output) if re.search(r"\bgit\b.* commit\b", action.subject[:4_000]) else None
    commit = f"{made[1][:12]} {cleaned(made[2], 4_000)[: failures.MAX_LINE]}" if made else ""
    return Observation("command", subject, failed, error, commit, path_from_root(".", folder, settings.root) or "")
