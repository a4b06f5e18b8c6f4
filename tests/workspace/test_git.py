"""What is read from `.git` agrees with git, and running git starts no program that a repository names."""

import shutil

import pytest

from atlaso.workspace.commits import GitFailed, run_git
from atlaso.workspace.git import repository_at
from atlaso.workspace.project import package_of, project_key
from tests.support.repository import GitRepository


@pytest.fixture
def repo(tmp_path):
    return GitRepository(tmp_path / "shop")


def test_a_branch_is_a_side_branch_only_beside_a_trunk(repo):
    repo.git("checkout", "-q", "-b", "only/one")
    repo.commit("Start", {"a": "1"})
    read = repository_at(str(repo.root))
    assert read.branch() == "only/one" and not read.is_side_branch("only/one")
    repo.git("branch", "main")
    repo.git("pack-refs", "--all")
    assert read.is_side_branch("only/one")
    repo.git("checkout", "-q", "main")
    assert read.branch() == "main" and not read.is_side_branch("main")
    repo.git("checkout", "-q", "--detach")
    assert read.branch() is None


def test_a_deleted_branchs_last_commit_is_still_known(repo):
    start = repo.commit("Start", {"a": "1"})
    repo.git("checkout", "-q", "-b", "spike")
    tip = repo.commit("Try", {"a": "2"})
    read = repository_at(str(repo.root))
    assert read.branch_start("spike") == start and read.branch_start("absent") is None
    repo.git("checkout", "-q", "main")
    repo.git("branch", "-qD", "spike")
    assert read.last_left_at("spike") == tip


def test_a_moved_clone_is_the_same_and_a_copy_is_not(repo, tmp_path):
    before = repository_at(str(repo.root)).identity()
    shutil.copytree(repo.root, tmp_path / "copy")
    repo.root.rename(tmp_path / "moved")
    assert repository_at(str(tmp_path / "moved")).identity() == before
    assert repository_at(str(tmp_path / "copy")).identity() != before


@pytest.mark.parametrize(
    ("config", "url", "host"),
    [
        ("Host work\n  HostName github.com", "git@work:acme/shop.git", "github.com"),
        ("host=gh-* !gh-x\r\nHOSTNAME = ssh.github.com\r\n", "ssh://git@gh-me/acme/shop", "github.com"),
        ("Host github.com-me\n HostName github.com", "git@github.com-me:acme/shop", "github.com"),
        ("Include conf.d/*", "included:acme/shop", "gitlab.com"),
        ("Host git.corp.test\n HostName 192.0.2.4", "git@git.corp.test:acme/shop", "git.corp.test"),
        ("Host git.corp.test\n HostName bastion.corp.test", "git@git.corp.test:acme/shop", "git.corp.test"),
        ("Host work\n  HostName github.com", "https://work/acme/shop", "work"),
    ],
)
def test_an_ssh_alias_names_the_host_behind_it(repo, tmp_path, monkeypatch, config, url, host):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh/conf.d").mkdir(parents=True)
    (tmp_path / ".ssh/config").write_text(config)
    (tmp_path / ".ssh/conf.d/more").write_text("Host included\nHostName gitlab.com")
    repo.git("remote", "add", "origin", url)
    assert project_key(str(repo.root)) == f"{host}/acme/shop"


def test_a_package_is_the_nearest_manifest_below_the_root(repo):
    repo.commit("Start", {"package.json": "{}", "apps/web/package.json": "{}", "apps/web/src/a.ts": "", "docs/a": ""})
    root = str(repo.root)
    assert package_of(root, "apps/web/src/a.ts") == package_of(root, f"{root}/apps/web") == "apps/web"
    assert [package_of(root, path) for path in ("docs/a", ".", "../other")] == [None] * 3


def test_a_repositorys_config_runs_no_program(repo, tmp_path):
    trap = tmp_path / "trap"
    trap.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    trap.chmod(0o755)
    first = repo.commit("Start", {"a": "1\n", ".gitattributes": "* diff=x filter=x\n"})
    repo.commit("More", {"a": "2\n"})
    for name in (
        "core.fsmonitor",
        "core.pager",
        "diff.external",
        "diff.x.textconv",
        "diff.x.command",
        "filter.x.clean",
    ):
        repo.git("config", name, str(trap))
    root = str(repo.root)
    assert "+2" in run_git(root, "log", "-p") and "+2" in run_git(root, "diff-tree", "-p", first, "HEAD")
    assert run_git(root, "grep", "-l", "2", "HEAD") == "HEAD:a\n"
    assert not (tmp_path / "ran").exists()
    repo.git("log", "-p")
    assert (tmp_path / "ran").exists(), "plain git does run it"


def test_a_failure_names_its_cause(tmp_path):
    with pytest.raises(GitFailed, match="not a git repository"):
        run_git(str(tmp_path), "log")
