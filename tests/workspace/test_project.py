import os
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from atlaso.workspace.project import MAX_KEY, project_key, project_root

REMOTE, KEY = "git@example.test:Me/App.git", "example.test/me/app"


def git(folder, *arguments):
    settings = ["user.name=Test", "user.email=test@example.test", "protocol.file.allow=always"]
    env = {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    options = [part for setting in settings for part in ("-c", setting)]
    subprocess.run(["git", *options, *map(str, arguments)], cwd=folder, env=env, check=True, capture_output=True)


def repository(folder, **remotes):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    for name, url in remotes.items():
        git(folder, "remote", "add", name, url)
    return folder


def key(folder):
    return project_key(str(folder))


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (REMOTE, KEY),
        ("https://user:token@example.test/me/app", KEY),
        ("https://user:to/k@en@example.test/me/app.git/", KEY),
        ("https://user:12/34@example.test/me/app", KEY),
        ("ssh://git@Example.test:2222/Me/App.git", KEY),
        ("https://example.test:8443/me/app?private_token=abc#main", KEY),
        ("example.test:/me/app", KEY),
        ("ssh://git@[::1]:22/me/app", "[::1]/me/app"),
        ("https://example.test/group/sub/app", "example.test/group/sub/app"),
        ("ssh://git@ssh.github.com:443/me/app", "github.com/me/app"),
        ("git@ssh.dev.azure.com:v3/org/shop/app", "dev.azure.com/org/shop/app"),
        ("https://org@dev.azure.com/org/shop/_git/app", "dev.azure.com/org/shop/app"),
    ],
)
def test_remotes_have_one_normal_form(tmp_path, url, expected):
    assert key(repository(tmp_path, origin=url)) == expected


@pytest.mark.parametrize("remotes", [{"origin": REMOTE}, {}])
def test_subfolders_worktrees_links_and_clones_share_a_key(tmp_path, remotes):
    main = repository(tmp_path / "my app", **remotes)
    (main / "web/src").mkdir(parents=True)
    (main / "web/package.json").touch()
    git(main, "worktree", "add", tmp_path / "feature")
    git(tmp_path, "clone", main, "second")
    git(tmp_path, "clone", f"file://{tmp_path}/second", "third")
    (tmp_path / "link").symlink_to(main)
    others = ["my app/web/src", "my app/deleted/since", "feature", "second", "third", "link"]
    assert {key(tmp_path / other) for other in others} == {key(main)}
    assert project_root(str(main / "web/src")) == str(main)
    assert project_root(str(tmp_path / "feature")) == str(tmp_path / "feature")


def test_worktrees_of_a_bare_repository_share_a_key(tmp_path):
    main = repository(tmp_path / "app", origin=REMOTE)
    git(tmp_path, "clone", "--bare", main, "bare.git")
    git(tmp_path / "bare.git", "worktree", "add", tmp_path / "tree")
    assert key(tmp_path / "tree") == KEY


def test_unrelated_repositories_of_one_name_differ(tmp_path):
    first, second = key(repository(tmp_path / "a/api")), key(repository(tmp_path / "b/api"))
    assert first != second
    assert re.fullmatch("api-[0-9a-f]{12}", first)


def test_a_submodule_is_its_own_project(tmp_path):
    library = repository(tmp_path / "library", origin="https://example.test/me/library")
    main = repository(tmp_path / "app", origin=REMOTE)
    git(main, "submodule", "add", library, "vendor/library")
    assert key(main / "vendor/library") == "example.test/me/library"
    assert key(main / "vendor") == KEY


@pytest.mark.parametrize("names", [("backup", "upstream", "origin"), ("backup", "upstream"), ("zeta", "alpha")])
def test_the_choice_among_remotes(tmp_path, names):
    main = repository(tmp_path, **{name: f"https://example.test/{name}" for name in names})
    assert key(main) == f"example.test/{names[-1]}"


def test_a_shorthand_is_spelled_out(tmp_path):
    main = repository(tmp_path, origin="ex:me/app")
    git(main, "config", "--global", "url.git@example.test:.insteadOf", "ex:")
    assert key(main) == KEY


def test_a_config_as_people_save_it(tmp_path):
    lines = ["\ufeff# mine", '[Remote "origin"] ; note', "  ;url = https://old.test/x", f'\tURL="{REMOTE}" # note']
    (repository(tmp_path) / ".git/config").write_bytes("\r\n".join(lines).encode())
    assert key(tmp_path) == KEY


def test_a_repository_at_home_does_not_swallow_the_folders_below(temporary_home):
    repository(temporary_home, origin=REMOTE)
    assert len({key(temporary_home), key(temporary_home / "a"), key(temporary_home / "b")}) == 3


def test_without_git_a_manifest_marks_the_root(tmp_path):
    (tmp_path / "pyproject.toml").touch()
    assert key(tmp_path / "src/shop") == key(tmp_path)


def test_broken_repositories_still_get_a_key(tmp_path):
    main = repository(tmp_path / "app")
    git(main, "worktree", "add", tmp_path / "orphan")
    shutil.rmtree(main)
    assert key(tmp_path / "orphan").startswith("orphan-")
    assert key(repository(tmp_path / "loop", origin=tmp_path / "loop")).startswith("loop-")


def test_long_keys_are_cut_and_stay_distinct(tmp_path):
    keys = {key(repository(tmp_path / end, origin=f"https://example.test/{'x' * 300}{end}")) for end in "ab"}
    assert [len(found) for found in keys] == [MAX_KEY, MAX_KEY]


@pytest.mark.parametrize("workspace", [None, "", ".", "src"])
def test_the_working_directory_is_never_used(workspace):
    assert project_key(workspace) is None


def test_a_windows_path_has_one_key():
    assert project_key("C:\\Users\\Kim\\Shop\\") == project_key("c:/Users/Kim/Shop") != project_key("c:/Users/Lee/Shop")


@given(st.text(st.characters(exclude_characters="\0/")))
def test_any_missing_folder_gives_a_key_fit_for_a_tag(name):
    assert re.fullmatch(rf"[^\s,\ud800-\udfff]{{1,{MAX_KEY}}}", project_key(f"/missing/{name}"))
