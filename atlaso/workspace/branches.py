"""What became of a branch: whether its work has reached a trunk, by a merge, a rebase or a squash."""

import time
from typing import Literal, NamedTuple

from atlaso.workspace.git import Repository
from atlaso.workspace.git_program import run_git

Fate = Literal["open", "merged", "abandoned"]

IDLE_DAYS = 60  # a branch with no commit and no note for this long is abandoned, deleted or not
_MOST_COMMITS = 2_000  # of a trunk, searched for a squash
_MOST_PATHS = 200


class Branch(NamedTuple):
    name: str
    start: str | None = None  # the commit at which it was made
    tip: str | None = None  # its last known commit


class Branches:
    def __init__(self, repository: Repository) -> None:
        self._repository, self._root = repository, repository.root
        listing = self._git(
            "for-each-ref", "--format=%(refname) %(objectname) %(committerdate:unix)", "refs/heads", "refs/remotes"
        )
        self.refs = {
            ref: (commit, int(at or 0)) for ref, commit, at in (line.split(" ") for line in listing.splitlines())
        }
        self._trunks = [commit for trunk in repository.trunks() for commit, _ in self._refs_of(trunk)]

    def trunk(self) -> str | None:
        """The last commit of the main one."""
        return next(iter(self._trunks), None)

    def updated(self, known: Branch) -> Branch:
        """`known` is what was last seen of it. Git forgets all of that when the branch is deleted."""
        live = self._refs_of(known.name)
        tips: list[str | None] = [commit for commit, _ in live[:1]] or [
            self._repository.last_left_at(known.name),
            known.tip,
        ]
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
        if not (base := self._git("merge-base", tip, trunk).strip()):
            return False
        return base == tip or self._was_squashed(base, tip, trunk) or self._was_rebased(tip, trunk)

    def _was_squashed(self, base: str, tip: str, trunk: str) -> bool:
        """Some commit of the trunk makes the whole branch's change."""
        paths = self._git("diff-tree", "-r", "-z", "--name-only", base, tip).split("\0")[:-1][:_MOST_PATHS]
        if not paths:
            return False
        patch = ("-p", "--unified=0", "--no-renames")  # with no context, since the trunk may have changed that
        whole = self._git("diff-tree", *patch, base, tip, "--", *paths)
        commits = self._git("rev-list", "--no-merges", f"--max-count={_MOST_COMMITS}", f"{base}..{trunk}", "--", *paths)
        each = run_git(self._root, "diff-tree", "--stdin", *patch, "--", *paths, stdin=commits)
        return bool(self._patch_ids(whole) & self._patch_ids(each))

    def _was_rebased(self, tip: str, trunk: str) -> bool:
        marks = [line[0] for line in self._git("cherry", trunk, tip).splitlines()]
        return bool(marks) and "+" not in marks

    def _patch_ids(self, patches: str) -> set[str]:
        return {line.split()[0] for line in run_git(self._root, "patch-id", "--stable", stdin=patches).splitlines()}

    def _refs_of(self, name: str) -> list[tuple[str, int]]:
        """The local one first."""
        return [
            found for ref, found in self.refs.items() if name == ref.split("/", 2 + ref.startswith("refs/remotes"))[-1]
        ]

    def _exists(self, commit: str) -> bool:
        return commit.isalnum() and bool(self._git("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}"))

    def _git(self, command: str, *arguments: str) -> str:
        return run_git(self._root, command, *arguments)
