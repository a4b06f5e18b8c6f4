"""What the local copy gives of the notes that an earlier release's rules picked from chats."""

import pytest

from atlaso.records import EMBEDDED, record_of
from atlaso.records.visibility import View
from atlaso.store.account import Account
from atlaso.store.local_recall import LocalRecall
from tests.support.old_notes import QUESTION, guesses, old_item, still_given

SHOP = "git.example.test/acme/shop"


def occasions(bench, old, **details):
    """Stores the note, and gives the occasions on which a model hears of it."""
    record = record_of(old_item(old, SHOP) | details)
    bench.store.local_copy(Account(EMBEDDED)).put([record])
    blocks = {
        "briefing": bench.chat().start(),
        "prompt": bench.chat().ask(QUESTION),
        "file": bench.chat().read("src/ledger.py"),
    }
    return [occasion for occasion, block in blocks.items() if "ledger" in block]


@guesses
def test_a_guess_is_never_given_unasked_and_is_still_found(bench, old):
    assert occasions(bench, old) == []
    found = LocalRecall(bench.store, Account(EMBEDDED), View(None, SHOP)).search(QUESTION, 5)
    assert [record["text"] for record in found] == [old[0]]


@guesses
@pytest.mark.parametrize("mark", ["kept_at", "edited_at"])
def test_a_guess_that_the_user_kept_or_edited_is_given(bench, old, mark):
    assert occasions(bench, old, **{mark: "2026-02-01T09:30:00.000Z"}) == ["briefing", "prompt", "file"]


@still_given
def test_an_old_note_that_is_no_guess_is_given(bench, old):
    on_its_file = [] if old[3].get("writer") == "session" else ["file"]  # which its text does not speak of
    assert occasions(bench, old) == ["briefing", "prompt", *on_its_file]
