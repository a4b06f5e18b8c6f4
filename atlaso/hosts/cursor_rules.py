"""The opt-in rules file, which carries the briefing in Cursor releases that drop a hook's context."""

import os
from contextlib import suppress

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
    with suppress(OSError, ValueError):  # a read-only workspace still has the hook's own channel
        if not (block or os.path.lexists(path)) or not _is_ours_to_change(workspace, path):
            return
        if not block:
            os.remove(path)
        elif _keep_out_of_git(workspace):
            if data_folder and "\n" not in workspace:
                _add_line(os.path.join(data_folder, _REGISTER), workspace, 0o600)
            _write(path, f"{HEADER}{block}\n")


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
    root = os.path.realpath(workspace)
    while not os.path.exists(git := os.path.join(root, ".git")):
        if root == (root := os.path.dirname(root)):
            return True
    if os.path.isfile(git):  # a worktree or a submodule
        git = os.path.join(root, "".join(_lines(git)).removeprefix("gitdir:").strip())
    if not os.path.isfile(os.path.join(git, "HEAD")) or _is_tracked(git):
        return False
    if os.path.isfile(common := os.path.join(git, "commondir")):
        git = os.path.join(git, "".join(_lines(common)))
    os.makedirs(os.path.join(git, "info"), exist_ok=True)
    _add_line(os.path.join(git, "info", "exclude"), _EXCLUDED, 0o666)
    return True


def _is_tracked(git: str) -> bool:
    """An ignore list does not hide changes to a file that someone has committed."""
    with suppress(FileNotFoundError), open(os.path.join(git, "index"), "rb") as index:
        return os.path.basename(RULES_FILE).encode() in index.read()
    return False


def _lines(path: str) -> list[str]:
    with open(path, "rb") as file:
        return [os.fsdecode(line) for line in file.read().splitlines()]


def _add_line(path: str, line: str, mode: int) -> None:
    with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, mode), "r+b") as file:
        before = file.read()
        if os.fsencode(line) not in before.splitlines():
            file.write((b"\n" if before and not before.endswith(b"\n") else b"") + os.fsencode(line) + b"\n")


def _write(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    partial = f"{path}.{os.urandom(4).hex()}"
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(text.encode(errors="replace"))
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(partial)
