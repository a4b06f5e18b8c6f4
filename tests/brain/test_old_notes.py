"""What a brain gives of the notes that an earlier release's rules picked from chats."""

from atlaso.recall.eligibility import GUESS
from tests.support.brain import item
from tests.support.old_notes import QUESTION, guesses, old_item, still_given


def occasions(ada):
    """Gives the occasions on which a model hears of the note."""
    given = {
        "briefing": ada.read("/v1/ambient", project="shop")["results"],
        "prompt": ada.recall(QUESTION, project="shop", mode="inject"),
    }
    return [occasion for occasion, records in given.items() if records]


@guesses
def test_a_guess_is_never_given_unasked_and_is_still_found(ada, old):
    ada.store(old_item(old, "shop"))
    assert occasions(ada) == []
    assert [record["text"] for record in ada.recall(QUESTION, project="shop")] == [old[0]]
    held_back = ada.ask("/v1/recall", q=QUESTION, project="shop", mode="inject", explain=True)["held_back"]
    assert [entry["reason"] for entry in held_back] == [GUESS]


@guesses
def test_a_guess_is_given_once_the_user_keeps_it(ada, old):
    (stored,) = ada.store(old_item(old, "shop"))
    ada.store(item("Kept.", "shop" if old[1] == "project" else None, tags=(), writer="user", confirms=stored["id"]))
    assert occasions(ada) == ["briefing", "prompt"]


@guesses
def test_a_guess_is_given_once_the_user_edits_it(ada, old):
    (stored,) = ada.store(old_item(old, "shop"))
    ada.patch(f"/v1/memories/{stored['id']}", json={"text": "The ledger export is CSV."}).raise_for_status()
    assert occasions(ada) == ["briefing", "prompt"]


@still_given
def test_an_old_note_that_is_no_guess_is_given(ada, old):
    ada.store(old_item(old, "shop"))
    assert occasions(ada) == ["briefing", "prompt"]
