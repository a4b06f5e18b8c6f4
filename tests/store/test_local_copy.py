import sqlite3

from atlaso.records import record_of
from atlaso.records.visibility import View
from atlaso.store import Store, erasing
from atlaso.store.account import Account


def note(number, session, **fields):
    item = {"client_id": str(number), "text": f"Note {number}.", "tags": ["scope:personal"], "session": session}
    return record_of(item) | fields


def test_a_handoff_finds_its_chats_replaced_notes_without_reading_the_other_chats(tmp_path, monkeypatch):
    links, connect = [], sqlite3.connect

    def connect_and_keep(*arguments, **options):
        links.append(connect(*arguments, **options))
        return links[-1]

    monkeypatch.setattr(sqlite3, "connect", connect_and_keep)
    with Store(str(tmp_path)) as store:
        copy, replaced = (
            store.local_copy(Account("https://brain.example.test", "ada")),
            note(0, "ours", replaced_by="new"),
        )
        copy.put([replaced, note(1, "ours"), *(note(number, "other") for number in range(2, 2_000))])
        steps = []
        (link,) = [link for link in links if link.row_factory]
        link.set_progress_handler(lambda: steps.append(1), 1)
        assert [record["id"] for record in copy.replaced_in(View(None, "shop"), ["ours"])] == [replaced["id"]]
        assert 0 < len(steps) < 1_000


def test_what_is_forgotten_while_traces_are_being_erased_is_still_owed(tmp_path, monkeypatch):
    account = Account("a")
    note = record_of({"client_id": "one", "text": "The vault code is quillfeather.", "tags": []})
    with Store(str(tmp_path)) as store:
        database = store.local_copy(account).db
        store.local_copy(account).put([note])
        erasing.schedule_erasure(store, account)
        erase = database.erase_traces
        with monkeypatch.context() as patch:
            patch.setattr(database, "erase_traces", lambda: erase() and not erasing.remove(store, account, [note]))
            erasing.erase_traces(store, account)
        assert erasing.erase_traces(store, account)
        assert not [path for path in tmp_path.rglob("*.db*") if b"quillfeather" in path.read_bytes()]
