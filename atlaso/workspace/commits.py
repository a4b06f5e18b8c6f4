"""A repository's commits and branches, as git itself tells them.

Git is never run from a hook, and never so that a repository runs a program. Its config can name programs for diffs,
filters, signatures, paging, watching and fetching. So only commands that read history are allowed, none of which
touches the working tree, and each of those settings is overridden.
"""

import os
import re
import subprocess
import time
from collections.abc import Iterable
from functools import partial
from typing import Literal, NamedTuple

from atlaso.errors import Unavailable
from atlaso.system.processes import NO_WINDOW
from atlaso.workspace.git import Branch, Repository

Fate = Literal["open", "merged", "abandoned"]

IDLE_DAYS = 60  # a branch with no commit and no note for this long is abandoned, deleted or not
_MOST_COMMITS = 2_000  # of a trunk, searched for a squash
_MOST_PATHS = 200
_SECONDS = 120
_NO_DIFF_PROGRAMS = ("--no-ext-diff", "--no-textconv")
_COMMANDS: dict[str, tuple[str, ...]] = {
    "log": (*_NO_DIFF_PROGRAMS, "--no-show-signature", "--no-color", "--no-notes", "--encoding=UTF-8"),
    "diff-tree": _NO_DIFF_PROGRAMS,
    "grep": ("--no-textconv", "--no-color", "--no-recurse-submodules"),
    **dict.fromkeys(("cherry", "for-each-ref", "ls-tree", "merge-base", "patch-id", "rev-list", "rev-parse"), ()),
}
_OVERRIDES = (
    *("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "core.quotePath=false", "protocol.allow=never"),
    *("format.pretty=medium", "log.showSignature=false", "log.diffMerges=separate", "log.follow=false"),
    "core.bigFileThreshold=256k",  # a larger file counts as binary, so that its patch is not read into memory
)
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "none",  # a partial clone would fetch what it lacks, through a program that its config names
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}


class GitFailed(Unavailable):
    """Git is missing, took too long, or refused."""


def run_git(root: str, command: str, *arguments: str, stdin: str = "", timeout: float = 20) -> str:
    """Gives its output. Status 1 is how `grep` and `merge-base` say "none", so it is no failure."""
    overrides = [word for setting in _OVERRIDES for word in ("-c", setting)]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", "--no-pager", "-C", root, *overrides, command, *_COMMANDS[command], *arguments],
            input=stdin.encode(),
            capture_output=True,
            env=inherited | _ENVIRONMENT,
            timeout=timeout,
            creationflags=NO_WINDOW,
        )
    except FileNotFoundError:
        raise GitFailed("git is not on PATH; install it") from None
    except subprocess.TimeoutExpired:
        raise GitFailed(f"git {command} took more than {timeout:g} seconds in {root}") from None
    if done.returncode not in (0, 1):
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise GitFailed(f"git {command} failed in {root}: {cause}")
    return done.stdout.decode(errors="replace")


class Commit(NamedTuple):
    hash: str
    at: float  # when it was written, which a rebase leaves alone
    author: str
    subject: str
    body: str


def trunk_of(repository: Repository) -> str:
    """Gives its last commit, or "" if it has none. What is on another branch may never be merged."""
    return Branches(repository).trunk() or run_git(repository.root, "rev-parse", "-q", "--verify", "HEAD").strip()


def latest(root: str, tip: str, most: int, *, merges: bool = False) -> list[Commit]:
    """Lists them newest first: either the merges, or all others."""
    which = "--merges" if merges else "--no-merges"
    options = (which, "--topo-order", f"--max-count={most}", "-z", "--format=%H%n%at%n%an%n%s%n%b")
    entries = run_git(root, "log", *options, tip, "--", timeout=_SECONDS).split("\0")
    rows = (entry.replace("\r", "").split("\n", 4) for entry in entries if entry)
    return [Commit(hash_, float(at or 0), author, subject, body) for hash_, at, author, subject, body in rows]


def merged_by(root: str, merge: str) -> list[str]:
    """Gives the hashes of the commits that a merge brought in, oldest first."""
    return run_git(root, "rev-list", "--no-merges", "--reverse", f"{merge}^..{merge}", "--").split()


def added_at(folder: str, file: str) -> float | None:
    times = run_git(folder, "log", "--diff-filter=A", "--max-count=1", "--format=%at", "--", file)
    return float(times) if times.strip() else None


def count(root: str, tip: str) -> int:
    return int(run_git(root, "rev-list", "--count", "--no-merges", tip, "--", timeout=_SECONDS))


def files_of(root: str, hashes: Iterable[str]) -> dict[str, list[str]]:
    """Says what each commit added or changed."""
    asked = "".join(f"{hash_}\n" for hash_ in hashes)
    if not asked:
        return {}
    options = ("--no-walk", "--stdin", "--no-renames", "--name-only", "--diff-filter=d", "-z", "--format=%x01%H")
    listed = run_git(root, "log", *options, stdin=asked, timeout=_SECONDS)
    entries = ([name.strip("\n") for name in entry.split("\0")] for entry in listed.split("\x01")[1:])
    return {hash_: list(filter(None, names)) for hash_, *names in entries}


def files_at(root: str, tip: str) -> set[str]:
    return set(run_git(root, "ls-tree", "-r", "-z", "--name-only", "--full-tree", tip, timeout=_SECONDS).split("\0"))


class Branches:
    """Says whether a branch's work has reached a trunk, by a merge, a rebase or a squash."""

    def __init__(self, repository: Repository) -> None:
        self._repository, self._git = repository, partial(run_git, repository.root)
        columns = "--format=%(refname) %(objectname) %(committerdate:unix)"
        listing = self._git("for-each-ref", columns, "refs/heads", "refs/remotes")
        rows = (line.split(" ") for line in listing.splitlines())
        self.refs = {ref: (commit, int(at or 0)) for ref, commit, at in rows}
        self._trunks = [commit for trunk in repository.trunks() for commit, _ in self._refs_of(trunk)]

    def trunk(self) -> str | None:
        """Gives the last commit of the main one."""
        return next(iter(self._trunks), None)

    def updated(self, known: Branch) -> Branch:
        """`known` is what was last seen of it. Git forgets all of that when the branch is deleted."""
        live = self._refs_of(known.name)
        tips = (live[0][0],) if live else (self._repository.last_left_at(known.name), known.tip)
        tip = next((commit for commit in tips if commit and self._exists(commit)), None)
        return Branch(known.name, self._repository.branch_start(known.name) or known.start, tip)

    def fate(self, branch: Branch, last_note_at: float) -> Fate:
        if not branch.tip:
            return "open"  # never seen in this clone, so another must say
        if branch.tip != branch.start and any(self._has_reached(branch.tip, trunk) for trunk in set(self._trunks)):
            return "merged"
        live = self._refs_of(branch.name)
        active_at = max([last_note_at, *(at for _, at in live)])
        return "open" if live and time.time() - active_at < IDLE_DAYS * 86_400 else "abandoned"

    def _has_reached(self, tip: str, trunk: str) -> bool:
        base = self._git("merge-base", tip, trunk).strip()
        if not base:
            return False
        return base == tip or self._was_squashed(base, tip, trunk) or self._was_rebased(tip, trunk)

    def _was_squashed(self, base: str, tip: str, trunk: str) -> bool:
        """Says whether some commit of the trunk makes the whole branch's change."""
        paths = self._git("diff-tree", "-r", "-z", "--name-only", base, tip).split("\0")[:-1][:_MOST_PATHS]
        if not paths:
            return False
        patch = ("-p", "--unified=0", "--no-renames")  # with no context, since the trunk may have changed that
        whole = self._git("diff-tree", *patch, base, tip, "--", *paths)
        commits = self._git("rev-list", "--no-merges", f"--max-count={_MOST_COMMITS}", f"{base}..{trunk}", "--", *paths)
        each = self._git("diff-tree", "--stdin", *patch, "--", *paths, stdin=commits)
        return bool(self._patch_ids(whole) & self._patch_ids(each))

    def _was_rebased(self, tip: str, trunk: str) -> bool:
        marks = [line[0] for line in self._git("cherry", trunk, tip).splitlines()]
        return bool(marks) and "+" not in marks

    def _patch_ids(self, patches: str) -> set[str]:
        return {line.split()[0] for line in self._git("patch-id", "--stable", stdin=patches).splitlines()}

    def _refs_of(self, name: str) -> list[tuple[str, int]]:
        """Gives the local one first."""
        return [found for ref, found in self.refs.items() if name == re.sub("^refs/(heads|remotes/[^/]+)/", "", ref)]

    def _exists(self, commit: str) -> bool:
        return commit.isalnum() and bool(self._git("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}"))
