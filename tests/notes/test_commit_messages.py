import pytest

from atlaso.notes.commits import note_of

WHY = "The gateway needs TLS 1.1,\nso the pin must stay."


@pytest.mark.parametrize(
    ("subject", "body", "note"),
    [
        ("Pin urllib3 (#12)", f"{WHY}\n\nCloses #7\nSigned-off-by: A <a@example.test>", f"Pin urllib3. {WHY}"),
        ("chore: pin urllib3", WHY, f"chore: pin urllib3. {WHY}"),
        ('Revert "Cache the cart"', "This reverts commit 0123456789ab.", "Tried and reverted: Cache the cart"),
        ("Keep SQLite because each install has one user", "", "Keep SQLite because each install has one user"),
        ("Add the cart", "", ""),
        ("Add the cart", "- add a route because it must\n- add a page", ""),
        ("Add the cart", "It has a page and a route, with tests for both.", ""),
        ("Bump ruff from 0.6.1 to 0.6.2", WHY, ""),
        ("docs: explain the pin", WHY, ""),
        ("Fix a typo", WHY, ""),
        ('Revert "Revert "Cache the cart""', "", ""),
    ],
)
def test_only_a_reason_or_a_revert_is_a_note(subject, body, note):
    assert note_of(subject, body) == note.replace("\n", " ")


def test_a_decision_of_many_parts_is_kept_whole():
    parts = [f"Orders of kind {number} are never merged, because each has a ledger of its own." for number in range(12)]
    assert note_of("Group orders by kind", " ".join(parts)).endswith(" ".join(parts))
