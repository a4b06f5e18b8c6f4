"""A repository's history, as messages and the files that they touched."""

from collections.abc import Iterable
from typing import NamedTuple

from atlaso.workspace.branches import Branches
from atlaso.workspace.git import Repository
from atlaso.workspace.git_program import run_git

_SECONDS = 120


class Commit(NamedTuple):
    hash: str
    at: float  # when it was written, which a rebase leaves alone
    author: str
    subject: str
    body: str


def trunk_of(repository: Repository) -> str:
    """Its last commit, or "" if it has none. What is on another branch may never be merged."""
    return Branches(repository).trunk() or run_git(repository.root, "rev-parse", "-q", "--verify", "HEAD").strip()


def latest(root: str, tip: str, most: int) -> list[Commit]:
    """Newest first, without merges."""
    options = ("--no-merges", "--topo-order", f"--max-count={most}", "-z", "--format=%H%n%at%n%an%n%s%n%b")
    entries = run_git(root, "log", *options, tip, "--", timeout=_SECONDS).split("\0")
    rows = (entry.replace("\r", "").split("\n", 4) for entry in entries if entry)
    return [Commit(hash_, float(at or 0), author, subject, body) for hash_, at, author, subject, body in rows]


def count(root: str, tip: str) -> int:
    return int(run_git(root, "rev-list", "--count", "--no-merges", tip, "--", timeout=_SECONDS))


def files_of(root: str, hashes: Iterable[str]) -> dict[str, list[str]]:
    """What each commit added or changed."""
    if not (asked := "".join(f"{hash_}\n" for hash_ in hashes)):
        return {}
    options = ("--no-walk", "--stdin", "--no-renames", "--name-only", "--diff-filter=d", "-z", "--format=%x01%H")
    listed = run_git(root, "log", *options, stdin=asked, timeout=_SECONDS)
    entries = ([name.strip("\n") for name in entry.split("\0")] for entry in listed.split("\x01")[1:])
    return {hash_: list(filter(None, names)) for hash_, *names in entries}


def files_at(root: str, tip: str) -> set[str]:
    return set(run_git(root, "ls-tree", "-r", "-z", "--name-only", "--full-tree", tip, timeout=_SECONDS).split("\0"))
