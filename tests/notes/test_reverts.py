import pytest

from atlaso.notes.reverts import Reverts
from atlaso.workspace import commits
from tests.support.repository import GitRepository

TITLE = "Cache the stock levels of each warehouse for an hour"
CACHE = f"{TITLE} (#41)"
REVERT = f'Revert "{CACHE}" (#42)'


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = GitRepository(tmp_path_factory.mktemp("work") / "shop")
    shop.commit(CACHE)
    shop.git("checkout", "-qb", "mail")
    shop.commit("Batch receipts")
    shop.commit("Send them at night")
    shop.git("checkout", "-q", "main")
    shop.git("merge", "--no-ff", "mail", "-m", "Merge pull request #50 from acme/mail\n\nNightly receipts")
    return shop


def undone_by(shop, *messages):
    """Gives the subjects of the changes that are out after these commits."""
    history = commits.latest(str(shop.root), "HEAD", 9)[::-1]
    for number, message in enumerate(messages):
        subject, _, body = message.partition("\n\n")
        history.append(commits.Commit(f"{number:07}", history[-1].at + 60, "Dev", subject, body))
    reverts = Reverts(str(shop.root), "HEAD", "git.example.test/acme/shop", history)
    return [change.subject for change in reverts.changes(history[-1], restored=False)]


@pytest.mark.parametrize(
    "message",
    [
        REVERT,
        f'Revert "{TITLE}"\n\nThis reverts commit abcdef0123.',
        f'Revert "{TITLE[:40]}… (#42)',
        f'Revert "{TITLE[:40]} (#42)',
        f"revert(stock)!: {TITLE.lower()} (#42)",
        "revert: the stock cache (#41) (#42)",
        "Revert #41",
        "fix(stock): revert PR #41 (#42)",
        "Stop caching\n\nReverts acme/shop#41",
        "Stop caching\n\nThis PR reverts https://git.example.test/acme/shop/pull/41 as it was stale.",
        "Stop caching\n\nThis reverts merge request !41",
    ],
)
def test_a_revert_may_name_a_pull_request_or_a_subject(shop, message):
    assert undone_by(shop, message) == [CACHE]


@pytest.mark.parametrize(
    "message",
    [
        "Stop caching\n\nReverts acme/blog#41",
        "Tune the cache\n\nWe may have to revert #41.",
        "Partially revert #41",
        "Tune the cache\n\nThis partially reverts #41",
        "Revert the footer (#41)",
        "Revert #411",
        f'Reapply "{TITLE}"',
    ],
)
def test_a_mention_undoes_nothing(shop, message):
    assert undone_by(shop, message) == []


@pytest.mark.parametrize("message", ["Revert #50", 'Revert "Nightly receipts" (#51)'])
def test_a_reverted_merge_undoes_each_of_its_commits(shop, message):
    assert undone_by(shop, message) == ["Batch receipts", "Send them at night"]


@pytest.mark.parametrize("again", [f'Revert "{REVERT}" (#43)', f'Reapply "{CACHE}" (#43)', f"Reland: {TITLE} (#43)"])
def test_a_change_can_come_back_and_go_again(shop, again):
    assert undone_by(shop, REVERT, again) == []
    assert undone_by(shop, REVERT, again, "Revert #43") == [CACHE]
