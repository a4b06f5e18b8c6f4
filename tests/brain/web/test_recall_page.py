"""The Recall page gives what a hook gives."""

import pytest

from atlaso.records import EMBEDDED, STATEMENT, UNFINISHED, episodes
from atlaso.store.account import Account
from tests.support.bench import bench  # noqa: F401
from tests.support.brain import item
from tests.support.repository import GitRepository

SHOP = "git.example.test/acme/shop"


@pytest.mark.parametrize("branch", ["main", "spike"])
@pytest.mark.parametrize(
    "prompt", ["", "are request handlers async?", "which port does staging use?", "carry on where Codex stopped"]
)
def test_the_page_shows_the_block_of_a_new_chat_on_the_chosen_branch(site, page, bench, branch, prompt):  # noqa: F811
    said = ["source:user", STATEMENT]
    remark = episodes.join("staging listens on port 6543", "Changed the URL.")
    old = site.ada.store(item("Request handlers are never async.", SHOP, said))[0]["id"]
    site.ada.store(
        item("Never push to the release branch.", SHOP, kind="rule"),
        item("Request handlers are always async.", SHOP, said, branch="spike", replaces=[old]),
        item("Scans are tiled first.", SHOP, writer="session", applies="when", subject="Large scans"),
        item(remark, SHOP, kind="episode", session="one", tool="codex"),
        *(
            item(f"Goal: Work on {name}.", SHOP, [UNFINISHED], kind="summary", session=name, tool="codex", branch=name)
            for name in ("main", "spike")
        ),
    )
    bench.store.local_copy(Account(EMBEDDED)).put(site.ada.everything())
    repository = GitRepository(bench.root / "shop", "git@git.example.test:acme/shop.git")
    repository.commit("Start", {"a.py": ""})
    repository.git("checkout", "-qB", branch)
    chat = bench.chat(project=repository.root)
    by_the_hook = chat.ask(prompt) if prompt else chat.start()

    page.goto(f"{site.url}/recall")
    page.get_by_label("Prompt").fill(prompt)
    page.get_by_label("On branch").fill(branch)
    page.get_by_role("button", name="Try it").click()
    assert by_the_hook and page.locator("pre").text_content() == by_the_hook
