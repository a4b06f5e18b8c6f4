"""What the agent did in one turn, gathered action by action, and the details that its episode gets from that."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from atlaso.hosts.base.events import Action, PastTurn, Todo
from atlaso.language import commands, failures
from atlaso.recall import summary
from atlaso.records import MAX_DETAIL_ENTRIES, MAX_NAME, Details, details_of
from atlaso.scrubbing.cleaning import MAX_TURN_TEXT, clean, valid_unicode
from atlaso.scrubbing.echoes import Echoes
from atlaso.scrubbing.scrubber import scrub_to
from atlaso.store.sessions import CaptureSettings
from atlaso.store.turns import Work
from atlaso.system import paths

T = TypeVar("T")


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


def after(previous: Work) -> Work:
    """A turn starts with the failures and the to-do list that the one before it left."""
    return Work(failing=dict(previous.get("failing", {})), todos=previous.get("todos", []))


def of_past(turn: PastTurn, previous: Work, settings: CaptureSettings, echoes: Echoes) -> Work:
    """What hooks would have gathered of a turn in a transcript."""
    work = after(previous)
    work["branch"] = valid_unicode(turn.branch or settings.branch)
    if settings.observations:
        for action in turn.actions:
            if (seen := observe(action, turn.workspace, settings, echoes)).subject:
                add_observation(work, seen)
        add_plan(work, turn.plan, turn.todos, settings.patterns, echoes)
    return work


def add_plan(work: Work, plan: str, todos: Sequence[Todo] | None, patterns: Sequence[str], echoes: Echoes) -> None:
    """Adds the agent's plan and its to-do list."""
    if plan := clean(plan, MAX_TURN_TEXT, patterns):
        work["plan"] = echoes.hide(plan).splitlines()
    if todos is not None:
        work["planned"] = True
        work["todos"] = [
            [echoes.hide(clean(text, 4_000, patterns))[:MAX_NAME], status, valid_unicode(id_)[:MAX_NAME]]
            for text, status, id_ in todos[:MAX_DETAIL_ENTRIES]
        ]


def add_observation(work: Work, seen: Observation) -> None:
    if seen.commit:
        work["commits"] = _with(work.get("commits", []), seen.commit)
    if seen.kind == "edit" and not seen.failed and not os.path.isabs(seen.subject):  # else a scratch file
        work["files"] = _with(work.get("files", []), seen.subject)
    if seen.kind != "command" or commands.is_lookup(seen.subject):
        return
    place = f"cd {seen.folder} && " if seen.folder and not seen.subject.startswith("cd ") else ""
    command, failing = place + commands.core(seen.subject), work.setdefault("failing", {})
    work["ran"] = _with(work.get("ran", []), command)
    if seen.failed:
        failing.pop(command, None)
        work["failing"] = dict(_with(list(failing.items()), (command, seen.error)))
        return
    for failed in [failed for failed in failing if commands.covers(command, failed)]:
        work["mended"] = _with(work.get("mended", []), [failed, failing.pop(failed), command])


def todos(work: Work) -> list[Todo]:
    return [Todo._make(fields) for fields in work.get("todos", [])]


def passed(work: Work) -> list[str]:
    """The commands whose last run in the turn succeeded."""
    given_up = {failed for failed, _, by in work.get("mended", []) if failed != by}
    return [command for command in work.get("ran", []) if command not in {*work.get("failing", {}), *given_up}]


def details(work: Work) -> Details:
    failing = work.get("failing", {})
    # An error that went away under another program was stepped around, and the turn holds no fix for it.
    fixed = [error for failed, error, by in work.get("mended", []) if commands.way(failed) == commands.way(by)]
    lists = {
        "files": work.get("files", []),
        "commands": passed(work),
        "failures": [summary.failure(ran, failing[ran]) for ran in work.get("ran", []) if ran in failing],
        "errors": list(dict.fromkeys(filter(None, map(failures.signature, fixed)))),
        "commits": work.get("commits", []),
        "todo": [summary.task(todo.text, todo.status) for todo in todos(work)] if work.get("planned") else [],
    }
    return details_of({name: [entry[:MAX_NAME] for entry in entries] for name, entries in lists.items()})


def _with(entries: list[T], entry: T) -> list[T]:
    return [*(other for other in entries if other != entry), entry][-MAX_DETAIL_ENTRIES:]
