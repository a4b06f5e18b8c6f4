import time

import pytest

from atlaso.workspace.commits import IDLE_DAYS, Branches
from atlaso.workspace.git import Branch, repository_at
from tests.support.repository import GitRepository

LINES = "".join(f"line {number}\n" for number in range(9))


@pytest.fixture
def repo(tmp_path):
    """On main, which has moved on since a branch of two commits left it."""
    repo = GitRepository(tmp_path / "shop")
    repo.commit("Start", {"a": LINES})
    repo.git("checkout", "-q", "-b", "feat/spike")
    repo.commit("One", {"a": LINES + "more\n"})
    repo.commit("Two", {"b": "new\n"})
    repo.git("checkout", "-q", "main")
    repo.commit("Meanwhile", {"a": LINES.replace("line 1", "changed")})
    return repo


def fate(repo, known=Branch("feat/spike")):  # noqa: B008
    branches = Branches(repository_at(str(repo.root)))
    return branches.fate(branches.updated(known), last_note_at=0)


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize(
    "command", ["merge --no-edit feat/spike", "merge --squash feat/spike", "cherry-pick feat/spike~ feat/spike"]
)
def test_a_merge_a_squash_and_a_rebase_all_count(repo, command, deleted):
    assert fate(repo) == "open"
    repo.git(*command.split())
    repo.commit("Land")
    repo.commit("Later", {"b": "changed again\n"})
    if deleted:
        repo.git("branch", "-qD", "feat/spike")
    assert fate(repo) == "merged"


def test_half_a_branch_is_not_merged_and_deleting_it_abandons_it(repo):
    repo.git("cherry-pick", "feat/spike")
    assert fate(repo) == "open"
    repo.git("branch", "-qD", "feat/spike")
    assert fate(repo) == "abandoned"


def test_a_branch_with_no_commit_of_its_own_is_not_merged(repo):
    repo.git("checkout", "-q", "-b", "idea")
    seen = Branches(repository_at(str(repo.root))).updated(Branch("idea"))
    assert fate(repo, seen) == "open"
    repo.git("checkout", "-q", "main")
    repo.git("branch", "-qD", "idea")
    assert fate(repo, seen) == "abandoned"


def test_a_branch_of_another_clone_is_left_alone_and_an_idle_one_is_abandoned(repo, monkeypatch):
    later = time.time() + (IDLE_DAYS + 1) * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert (fate(repo, Branch("elsewhere")), fate(repo)) == ("open", "abandoned")
