"""What the agent did in one turn: a line of text for each action, and the details that its episode gets."""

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
_SUBJECT_CHARACTERS, _OUTPUT_CHARACTERS, _MOST_READ = 200, 8_000, 4_000
_SPANS_LINES = r"<[Pp][Rr][Ii]|-----|PuTTY"  # a private passage or a key may begin far above the line that is kept
_COMMIT = r"(?m)^\[[^\]\n]+ ([\da-f]{7,40})\] (.+)"


class Observation(NamedTuple):
    text: str
    failed: bool


class WorkLog:
    """Adds to a turn's `work`, and scrubs all that it adds."""

    def __init__(self, work: Work, settings: CaptureSettings, echoes: Echoes) -> None:
        self._work, self._root, self._patterns, self._echoes = work, settings.root, settings.patterns, echoes

    def add_plan(self, plan: str, todos: Sequence[Todo] | None) -> None:
        if plan := clean(plan, MAX_TURN_TEXT, self._patterns):
            self._work["plan"] = self._echoes.hide(plan).splitlines()
        if todos is not None:
            self._work["planned"] = True
            self._work["todos"] = []
            for text, status, id_ in todos[:MAX_DETAIL_ENTRIES]:
                words = self._echoes.hide(clean(text, _MOST_READ, self._patterns))
                self._work["todos"].append([words[:MAX_NAME], status, valid_unicode(id_)[:MAX_NAME]])

    def add_action(self, action: Action, folder: str | None) -> Observation | None:
        """`folder` is where the action took place. Gives None if nothing of its subject may be kept."""
        subject, failed = action.subject, action.failed
        if action.kind == "command":
            folder, subject = self._without_cd(folder, subject)
        elif action.kind == "edit":
            subject = path_from_root(subject, folder, self._root) or subject
        if not (subject := self._first_line(subject)):
            return None
        if action.kind == "command":
            failed = failures.has_failed(subject, failed, action.exit_code, action.output)
        error = self._error_in(action.output) if failed else ""

        verb = "Deleted" if action.deletes else _VERBS[action.kind]
        text = f"{verb} `{subject}`" if action.kind == "command" else f"{verb} {subject}"
        if failed:
            text += f", which failed: {error}" if error else ", which failed"
        if commit := self._commit_made_by(action):
            text += f"; committed {commit}"
            self._work["commits"] = _with(self._work.get("commits", []), commit)
        if action.deletes and not failed:  # a note must not be tied to a file that is gone
            self._work["files"] = [file for file in self._work.get("files", []) if file != subject]
        elif action.kind == "edit" and not failed and not os.path.isabs(subject):  # else a scratch file
            self._work["files"] = _with(self._work.get("files", []), subject)
        if action.kind == "command" and not commands.is_lookup(subject):
            below_root = path_from_root(".", folder, self._root)
            change_folder = f"cd {below_root} && " if below_root and not subject.startswith("cd ") else ""
            self._add_run(change_folder + commands.core(subject), failed, error)
        return Observation(text, failed)

    def _add_run(self, command: str, failed: bool, error: str) -> None:
        work = self._work
        work["ran"] = _with(work.get("ran", []), command)
        failing = work.setdefault("failing", {})
        if failed:
            failing.pop(command, None)
            work["failing"] = dict(_with(list(failing.items()), (command, error)))
            return
        for earlier in list(failing):
            if commands.covers(command, earlier):
                work["mended"] = _with(work.get("mended", []), [earlier, failing.pop(earlier), command])

    def _without_cd(self, folder: str | None, command: str) -> tuple[str | None, str]:
        """Follows an opening `cd` within the project, since another clone has another path."""
        if self._root and (moved := re.match(r"""cd ("[^"$]+"|'[^']+'|/\S+) *&& *""", command)):
            target = paths.real(os.path.join(folder or "", valid_unicode(moved[1].strip("\"'"))))
            if target == self._root or paths.is_inside(target, self._root):
                return target, command[moved.end() :]
        return folder, command

    def _first_line(self, subject: str) -> str:
        """Later lines of a command are mostly a here-document or an inline script: a file's contents."""
        first, *rest = self._scrubbed(subject).replace("\\\n", " ").strip().splitlines() or [""]
        line = " ".join(first.split())
        return line[:_SUBJECT_CHARACTERS] + " …" if rest or len(line) > _SUBJECT_CHARACTERS else line

    def _error_in(self, output: str) -> str:
        if not (self._patterns or re.search(_SPANS_LINES, output)):
            output = failures.around_explanation(output)
        return failures.explanation(self._scrubbed(output, _OUTPUT_CHARACTERS))

    def _commit_made_by(self, action: Action) -> str:
        is_commit = action.kind == "command" and re.search(r"\bgit\b.* commit\b", action.subject[:_MOST_READ])
        made = re.search(_COMMIT, action.output) if is_commit else None
        return f"{made[1][:12]} {self._scrubbed(made[2])[: failures.MAX_LINE]}" if made else ""

    def _scrubbed(self, text: str, limit: int = _MOST_READ) -> str:
        return self._echoes.hide(scrub_to(valid_unicode(text), limit, self._patterns))


def path_from_root(path: str, folder: str | None, root: str) -> str | None:
    """Gives None for a file outside the project. `folder` is where a relative path starts."""
    path = valid_unicode(path)[:_MOST_READ]
    return paths.relative(os.path.join(folder or root, paths.native(path)), root) if root else None


def after(previous: Work) -> Work:
    """A turn starts with the failures and the to-do list that the one before it left."""
    return Work(failing=dict(previous.get("failing", {})), todos=previous.get("todos", []))


def of_past(turn: PastTurn, previous: Work, settings: CaptureSettings, echoes: Echoes) -> Work:
    """Gives what hooks would have gathered of a turn in a transcript."""
    work = after(previous)
    work["branch"] = valid_unicode(turn.branch or settings.branch)
    if settings.observations:
        log = WorkLog(work, settings, echoes)
        for action in turn.actions:
            log.add_action(action, turn.workspace)
        log.add_plan(turn.plan, turn.todos)
    return work


def todos(work: Work) -> list[Todo]:
    return [Todo._make(fields) for fields in work.get("todos", [])]


def details(work: Work) -> Details:
    ran, failing, mended = work.get("ran", []), work.get("failing", {}), work.get("mended", [])
    given_up = {failed for failed, _, passed in mended if failed != passed}
    # An error that went away under another program was stepped around, and the turn holds no fix for it.
    fixed = [error for failed, error, passed in mended if commands.way(failed) == commands.way(passed)]
    lists = {
        "files": work.get("files", []),
        "commands": [command for command in ran if command not in failing and command not in given_up],
        "failures": [summary.failure(command, failing[command]) for command in ran if command in failing],
        "errors": list(dict.fromkeys(failures.signatures(fixed))),
        "commits": work.get("commits", []),
        "todo": [summary.task(todo.text, todo.status) for todo in todos(work)] if work.get("planned") else [],
    }
    return details_of({name: [entry[:MAX_NAME] for entry in entries] for name, entries in lists.items()})


def _with(entries: list[T], entry: T) -> list[T]:
    return [*(other for other in entries if other != entry), entry][-MAX_DETAIL_ENTRIES:]
