from atlaso.domain.records import record_of
from atlaso.domain.visibility import View
from atlaso.store import Store
from atlaso.store.account import Account


def note(number, session, **fields):
    item = {"client_id": str(number), "text": f"Note {number}.", "tags": ["scope:personal"], "session": session}
    return record_of(item) | fields


def test_a_handoff_finds_its_chats_replaced_notes_without_reading_the_other_chats(tmp_path):
    with Store(str(tmp_path)) as store:
        copy, replaced = store.copy(Account("https://brain.example.test", "ada")), note(0, "ours", replaced_by="new")
        copy.put([replaced, note(1, "ours"), *(note(number, "other") for number in range(2, 2_000))])
        steps = []
        copy.db._link.set_progress_handler(lambda: steps.append(1), 1)
        assert [record["id"] for record in copy.replaced_in(View(None, "shop"), ["ours"])] == [replaced["id"]]
        assert 0 < len(steps) < 1_000
