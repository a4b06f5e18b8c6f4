import subprocess

import pytest

from atlaso.hosts.cursor.rules_file import HEADER, RULES_FILE, refresh, remove_all


def git(folder, *args):
    command = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.test", *args]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repo(tmp_path):
    (folder := tmp_path / "repo").mkdir()
    git(folder, "init", "-q")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Begin")
    return folder


@pytest.mark.parametrize("where", ["root", "subfolder", "worktree"])
def test_the_file_is_rewritten_and_git_never_sees_it(repo, where):
    workspace = {"root": repo, "subfolder": repo / "web", "worktree": repo.with_name("tree")}[where]
    if where == "worktree":
        git(repo, "worktree", "add", "-q", str(workspace))
    workspace.mkdir(exist_ok=True)
    (repo / ".git/info/exclude").write_text("theirs")
    refresh(str(workspace), "first")
    refresh(str(workspace), "second")
    assert (workspace / RULES_FILE).read_text() == f"{HEADER}second\n"
    assert git(workspace, "status", "--porcelain") == ""
    assert (repo / ".git/info/exclude").read_text() == f"theirs\n**/{RULES_FILE}\n"


def test_with_the_setting_off_a_stale_file_goes_and_nothing_is_made(repo):
    refresh(str(repo), None)
    assert [path.name for path in repo.iterdir()] == [".git"]
    refresh(str(repo), "notes")
    refresh(str(repo), None)
    assert not (repo / RULES_FILE).exists()


@pytest.mark.parametrize("block", ["notes", None])
def test_a_file_without_our_header_is_left_alone(repo, block):
    (repo / ".cursor/rules").mkdir(parents=True)
    (repo / RULES_FILE).write_text("mine")
    refresh(str(repo), block)
    assert (repo / RULES_FILE).read_text() == "mine"


@pytest.mark.parametrize("block", ["notes", None])
@pytest.mark.parametrize("link", [".cursor", ".cursor/rules", RULES_FILE])
def test_a_file_behind_a_link_that_leaves_the_workspace_is_left_alone(repo, tmp_path, link, block):
    (outside := tmp_path / "outside").mkdir()
    refresh(str(outside), "outside")
    (repo / link).parent.mkdir(parents=True, exist_ok=True)
    (repo / link).symlink_to(outside / link)
    refresh(str(repo), block)
    assert (outside / RULES_FILE).read_text() == f"{HEADER}outside\n"


def test_notes_are_not_written_to_a_file_that_someone_committed(repo):
    refresh(str(repo), "old")
    git(repo, "add", "--force", RULES_FILE)
    git(repo, "commit", "-q", "-m", "By mistake")
    refresh(str(repo), "private")
    assert git(repo, "status", "--porcelain") == ""


def test_every_file_written_can_be_removed_at_once(tmp_path):
    workspaces = [tmp_path / name for name in ("one", "twö")]
    for workspace in workspaces:
        workspace.mkdir()
        refresh(str(workspace), "notes", str(tmp_path))
    assert len(list(tmp_path.rglob("*.mdc"))) == 2
    remove_all(str(tmp_path))
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
