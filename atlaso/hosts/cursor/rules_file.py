"""The opt-in rules file, which carries the briefing in Cursor releases that drop a hook's context."""

import os
from contextlib import suppress

from atlaso.errors import StorageError
from atlaso.system import files
from atlaso.workspace.project import project_root, repository_of

RULES_FILE = ".cursor/rules/atlaso-session.mdc"
HEADER = (
    "---\ndescription: Notes from the user's earlier sessions\nalwaysApply: true\n---\n"
    "<!-- atlaso rewrites this file at each session start. Do not edit or commit it. -->\n\n"
)
_EXCLUDED = f"**/{RULES_FILE}"
_REGISTER = "cursor-rules-files.v1"  # in the data folder: one workspace a line


def refresh(workspace: str, block: str | None, data_folder: str | None = None) -> None:
    """Writes the file, or with no block removes it. Another's file, or one outside the workspace, is left alone."""
    path = os.path.join(workspace, RULES_FILE)
    with suppress(OSError, ValueError, StorageError):  # a read-only workspace still has the hook's own channel
        if not (block or os.path.lexists(path)) or not _is_ours_to_change(workspace, path):
            return
        if not block:
            os.remove(path)
        elif _keep_out_of_git(workspace):
            if data_folder and "\n" not in workspace:
                _add_line(os.path.join(data_folder, _REGISTER), workspace, 0o600)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            files.write(path, f"{HEADER}{block}\n".encode(errors="replace"))


def remove_all(data_folder: str) -> None:
    """Removes every file written so far, for when the notes in them must no longer reach Cursor."""
    register = os.path.join(data_folder, _REGISTER)
    with suppress(FileNotFoundError):
        for workspace in _lines(register):
            refresh(workspace, None)
        os.remove(register)


def _is_ours_to_change(workspace: str, path: str) -> bool:
    inside = os.path.join(os.path.realpath(workspace), "")
    if not os.path.isdir(workspace) or os.path.islink(path) or not os.path.realpath(path).startswith(inside):
        return False
    if not os.path.isfile(path):
        return not os.path.exists(path)
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(len(HEADER)) == HEADER


def _keep_out_of_git(workspace: str) -> bool:
    """Lists the file in the repository's private ignore list. False if git would see it all the same."""
    repository = repository_of(workspace)
    if not repository:
        return not os.path.exists(os.path.join(project_root(workspace), ".git"))
    if repository.may_track(os.path.basename(RULES_FILE)):  # an ignore list does not hide changes to such a file
        return False
    os.makedirs(os.path.dirname(repository.ignore_list()), exist_ok=True)
    _add_line(repository.ignore_list(), _EXCLUDED, 0o666)
    return True


def _lines(path: str) -> list[str]:
    with open(path, "rb") as file:
        return [os.fsdecode(line) for line in file.read().splitlines()]


def _add_line(path: str, line: str, mode: int) -> None:
    with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, mode), "r+b") as file:
        before = file.read()
        if os.fsencode(line) not in before.splitlines():
            file.write((b"\n" if before and not before.endswith(b"\n") else b"") + os.fsencode(line) + b"\n")
