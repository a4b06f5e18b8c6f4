"""Projects, branches and packages, through real hooks, the daemon and git."""

import shutil

import pytest

from tests.support.repository import GitRepository
from tests.support.sandbox import notes

CENTS = "Money columns are always integer cents in this codebase."
HOST = "git.example.test"


@pytest.fixture
def shop(box):
    repo = GitRepository(box.root / "shop", f"git@{HOST}:acme/shop.git")
    repo.commit("Start", {"apps/web/package.json": "{}", "services/api/pyproject.toml": ""})
    return repo


def learn(box, folder, prompt):
    box.chat(project=folder).turn(prompt)
    box.run("sync")


def briefing(box, folder):
    return box.chat(project=folder).start()


def projects(box):
    return {record["project"] for record in box.memories()}


def test_notes_follow_a_first_remote_a_fork_and_a_merge(box, shop):
    shop.git("remote", "remove", "origin")
    learn(box, shop.root, CENTS)
    shop.git("remote", "add", "origin", f"git@{HOST}:acme/shop.git")
    assert CENTS in briefing(box, shop.root) and projects(box) == {f"{HOST}/acme/shop"}

    shop.git("remote", "rename", "origin", "upstream")
    shop.git("remote", "add", "origin", f"git@{HOST}:ada/shop.git")
    assert CENTS in briefing(box, shop.root) and projects(box) == {f"{HOST}/acme/shop"}

    former = GitRepository(box.root / "elsewhere", f"git@{HOST}:oldco/shop.git")
    box.run("remember", "The canary is called zebrafinch.", cwd=former.root)
    shutil.rmtree(former.root)
    box.run("remember", "Deploys go out on Tuesdays.", cwd=shop.root)
    assert f"merge {HOST}/oldco/shop {HOST}/acme/shop" in box.run("doctor", check=False).stdout
    box.run("projects", "merge", "oldco/shop", ".", cwd=shop.root)
    box.run("projects", "rename", ".", "the-shop", cwd=shop.root)
    assert projects(box) == {"the-shop"} and "zebrafinch" in briefing(box, shop.root)
    other = box.project("acme/other")
    for name, reason in (("The-Shop", "there is a project the-shop already"), (f"{HOST}/acme/shop", "was the name of")):
        assert reason in box.run("projects", "rename", ".", name, cwd=other, check=False).stderr
    assert "name two" in box.run("projects", "merge", ".", "the-shop", cwd=shop.root, check=False).stderr


def test_a_branch_replaces_a_note_there_alone_until_it_is_merged(box, shop):
    def lines(word):
        return [
            line for line in briefing(box, shop.root).splitlines() if word in line and "earlier session" not in line
        ]

    learn(box, shop.root, "We decided that we always use npm to install packages.")
    for name, prompt in {"dropped": CENTS, "spike": "We switched from npm to pnpm to install packages."}.items():
        shop.git("checkout", "-q", "-b", name, "main")
        shop.commit("Try", {name: "1"})
        learn(box, shop.root, prompt)
    assert not lines("use npm") and lines("pnpm")
    shop.git("checkout", "-q", "main")
    assert lines("use npm") and "on branch spike" in lines("pnpm")[0] and "on branch dropped" in lines("cents")[0]

    shop.git("merge", "--squash", "spike")
    shop.commit("Use pnpm")
    shop.git("branch", "-qD", "spike", "dropped")
    kept = notes(box.memories())
    assert not lines("use npm") and "branch" not in lines("pnpm")[0] and not lines("cents")
    assert CENTS in [note["text"] for note in kept]


def test_a_package_overrules_nothing_in_another_and_comes_first_in_its_own(box, shop):
    web, api = shop.root / "apps/web", shop.root / "services/api"
    learn(box, web, "We always use zod for validation.")
    learn(box, api, "We switched from zod to pydantic for validation.")
    for folder, first in ((web, "in apps/web"), (api, "in services/api")):
        lines = [line for line in briefing(box, folder).splitlines() if "(user" in line]
        assert len(lines) == 2 and first in lines[0]


def test_a_chat_stays_in_its_project_and_stores_nothing_of_a_paused_one(box, shop):
    private = GitRepository(box.root / "private", f"git@{HOST}:acme/private.git")
    box.run("pause", "--project", str(private.root))
    private.git("remote", "set-url", "origin", f"git@{HOST}:newco/private.git")
    learn(box, private.root, "We always call the customer Quillfeather.")
    chat = box.chat(project=shop.root)
    chat.start()
    for folder, prompt in ((box.home, CENTS), (private.root, "We always call the customer Quillfeather.")):
        chat.project = folder
        chat.turn(prompt)
    assert [(n["project"], n["text"]) for n in notes(box.memories())] == [(f"{HOST}/acme/shop", CENTS)]
    assert "Quillfeather" not in str(box.memories())


def test_a_search_says_that_work_was_on_a_branch_that_never_merged(box, shop):
    shop.git("checkout", "-qb", "spike")
    shop.commit("Try it", {"spike.py": "pass\n"})
    chat = box.chat(project=shop.root)
    chat.ask("Move the basket to a websocket")
    chat.edited("spike.py")
    chat.reply("The basket now uses a websocket.")
    box.run("sync")
    assert "on branch spike]" in box.run("recall", "basket websocket", cwd=shop.root).stdout
    shop.git("checkout", "-q", "-")
    shop.git("branch", "-qD", "spike")
    box.run("sync")
    found = box.run("recall", "basket websocket", cwd=shop.root).stdout.splitlines()
    assert found and all("on branch spike, which was never merged" in line for line in found if "websocket" in line)
