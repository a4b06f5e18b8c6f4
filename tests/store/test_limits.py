"""Nothing in the data folder grows without end."""

import time

import pytest

from atlaso.hooks import debug_log
from atlaso.records import EMBEDDED, Item
from atlaso.store import Store, journal, outbox, sessions
from atlaso.store.account import Account
from atlaso.store.sessions import CaptureSettings

ACCOUNT = Account(EMBEDDED)


@pytest.fixture
def store(box):
    with Store(str(box.data)) as store:
        yield store


def test_a_full_outbox_drops_observations_before_notes_and_status_counts_them(box, store, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_WAITING", 250)
    queue = store.outbox(ACCOUNT)
    for number in range(400):
        queue.add(Item(client_id=str(number), text="x", tags=[], kind="observation" if number % 2 else "note"), None)
    assert [record["kind"] for record in queue.records()].count("note") == 200
    assert "250 waiting, 150 dropped past its cap" in box.run("status").stdout


def test_refused_items_have_a_cap_of_their_own(store, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_SET_ASIDE", 3)
    queue = store.outbox(ACCOUNT)
    for number in range(5):
        queue.add(item := Item(client_id=str(number), text="x", tags=[]), None)
        queue.set_aside(item, f"reason {number}")
    assert [refusal["reason"] for refusal in queue.refusals()] == ["reason 2", "reason 3", "reason 4"]


def test_only_the_last_injections_are_kept(store):
    for number in range(journal.KEPT_INJECTIONS + 5):
        store.journal.note_injection(ACCOUNT.key, {"prompt": str(number)})
    assert len(store.journal.injections(ACCOUNT.key)) == journal.KEPT_INJECTIONS


def test_old_sessions_go_unless_a_turn_of_theirs_is_still_open(store, monkeypatch):
    for name in ("closed", "open"):
        session = store.sessions.touch(ACCOUNT.key, "cursor", name, CaptureSettings("shop", None, (), False, ()))
        turn = store.turns.add(session, name, None, "a prompt")
        if name == "closed":
            store.turns.close(turn)
    later = time.time() + (sessions.KEPT_DAYS + 1) * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    store.sessions.prune()
    assert store.db.pairs("SELECT session, key FROM sessions LEFT JOIN turns ON session_pk = sessions.pk") == {
        "open": "open"
    }


def test_a_log_keeps_one_older_file(tmp_path, monkeypatch):
    monkeypatch.setattr(debug_log, "MAX_BYTES", 1000)
    for _ in range(100):
        debug_log.append(str(tmp_path), "cursor", "a line of some length " * 3)
    sizes = {path.name: path.stat().st_size for path in (tmp_path / "logs").iterdir()}
    assert set(sizes) == {"cursor.log", "cursor.log.1"} and max(sizes.values()) < 1100
