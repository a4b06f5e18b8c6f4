"""Which project a folder belongs to as its remote and its path change."""

import shutil

import pytest

from atlaso.store import Store, pauses
from tests.support.repository import GitRepository

SHOP, RENAMED = "git.test/acme/shop", "git.test/newco/shop"


@pytest.fixture
def store(tmp_path):
    with Store(str(tmp_path / "data")) as store:
        yield store


@pytest.fixture
def shop(tmp_path, store):
    repo = GitRepository(tmp_path / "shop", f"https://{SHOP}")
    repo.commit("Start")
    assert project(store, repo.root) == SHOP
    return repo


def project(store, folder, remote=None):
    return store.projects.of_folder(str(folder), remote).project


def moved(store, source, target, at="2999", lasting=False):
    store.projects.follow([{"source": source, "target": target, "at": at, "lasting": lasting}])


def test_a_renamed_remote_keeps_its_project_until_the_brain_has_moved_it_and_its_pause(store, shop):
    pauses.change(store.folder, adding=SHOP)
    shop.git("remote", "set-url", "origin", f"https://{RENAMED}")
    assert project(store, shop.root) == store.projects.of_key(RENAMED) == SHOP
    assert store.projects.pending_moves() == {SHOP: RENAMED}
    moved(store, SHOP, RENAMED)
    assert project(store, shop.root) == RENAMED and pauses.read(store.folder).projects == (RENAMED,)


def test_a_templates_clone_with_a_remote_of_its_own_takes_nothing_but_the_pause(store, shop, tmp_path):
    client = GitRepository(tmp_path / "client", f"https://{SHOP}")
    assert project(store, client.root) == SHOP
    pauses.change(store.folder, adding=SHOP)
    client.git("remote", "set-url", "origin", "https://git.test/other/client")
    assert project(store, client.root) == "git.test/other/client" and not store.projects.pending_moves()
    assert store.projects.paused().cover("git.test/other/client")


def test_another_repository_at_the_same_path_is_another_project(store, shop):
    shutil.rmtree(shop.root)
    GitRepository(shop.root, f"https://{RENAMED}")
    assert project(store, shop.root) == RENAMED and not store.projects.pending_moves()


def test_only_a_clone_from_before_a_rename_follows_it_but_all_follow_a_merge(store, shop):
    moved(store, SHOP, RENAMED, at="2001")
    assert project(store, shop.root) == SHOP
    moved(store, SHOP, RENAMED, at="2001", lasting=True)
    assert project(store, shop.root) == store.projects.of_key(SHOP) == RENAMED
    moved(store, RENAMED, SHOP, lasting=True)
    assert project(store, shop.root) == store.projects.of_key(RENAMED) == store.projects.of_key(SHOP) == SHOP


def test_a_moved_repository_with_no_remote_is_followed(store, tmp_path):
    repo = GitRepository(tmp_path / "before")
    first = project(store, repo.root)
    repo.root.rename(tmp_path / "after")
    assert project(store, tmp_path / "after") == first and store.projects.pending_moves()[first].startswith("after-")


def test_a_removed_worktree_is_still_its_project(store, shop, tmp_path):
    for name in ("seen", "listed"):
        shop.git("worktree", "add", "-q", tmp_path / name)
    project(store, tmp_path / "seen")
    shop.git("worktree", "remove", tmp_path / "seen")
    shutil.rmtree(tmp_path / "listed")
    for gone in ("seen/src", "listed", ".tool/worktrees/a1b2/shop"):
        assert project(store, tmp_path / gone) == SHOP
    assert project(store, tmp_path / "named", "git@git.test:acme/shop.git") == SHOP
    assert project(store, tmp_path / "shop-admin").startswith("shop-admin-")
