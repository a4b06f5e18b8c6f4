import random
import re
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from atlaso.brain.accounts import logins
from atlaso.brain.memories import service, vacuuming
from atlaso.records import record_id, timestamp
from tests.support.brain import LocalBrain, item
from tests.support.sandbox import eventually
from tests.support.signin import submit


def texts(api):
    return sorted(record["text"] for record in api.everything())


def successors(api):
    return {record["text"]: record["replaced_by"] for record in api.everything()}


@pytest.fixture
def on_disk(tmp_path):
    with closing(LocalBrain(str(tmp_path / "brain.db"))) as brain:
        yield brain


def stored_bytes(brain):
    return b"".join(file.read_bytes() for file in brain.database.path.parent.iterdir())


def test_what_is_forgotten_stays_forgotten(ada):
    sent, repeat = item("The canary is zebrafinch.", tags=[]), item("The canary is zebrafinch.", tags=[])
    own_id = ada.store(sent, repeat, item("Another note."))[0]["id"]
    assert ada.delete(f"/v1/memories/{own_id}").json() == {"deleted": True}
    assert ada.delete(f"/v1/memories/{own_id}").json()["error"] == "not_found"
    replayed = ada.store(sent, repeat, {**sent, "revision": 5}, {**sent, "restored": True})
    assert [result["status"] for result in replayed] == ["rejected"] * 4
    assert texts(ada) == ["Another note."] and not ada.recall("canary")
    assert own_id in [tombstone["id"] for tombstone in ada.read("/v1/memories/sync")["tombstones"]]


@pytest.mark.parametrize("edited_to", [None, "The canary is gone."])
def test_a_notes_subject_and_triggers_leave_the_disk_with_its_text(on_disk, edited_to):
    ada = on_disk.user("ada")
    id_ = ada.add("The canary is zebrafinch.", subject="quillfeather", triggers=["wombatcall"])
    assert b"quillfeather" in stored_bytes(on_disk)
    if edited_to:
        ada.patch(f"/v1/memories/{id_}", json={"text": edited_to}).raise_for_status()
    else:
        ada.delete(f"/v1/memories/{id_}").raise_for_status()
    assert not re.search(b"quillfeather|wombatcall", stored_bytes(on_disk))


def test_a_late_note_that_quotes_a_forgotten_one_loses_its_labels_too(ada):
    said = "The canary host is called zebrafinch."
    ada.delete(f"/v1/memories/{ada.add(said)}").raise_for_status()
    labels = {"subject": "zebrafinch", "triggers": ["zebrafinch", "deploys"]}
    ada.store(item(f"Deploys wait for an hour. {said}", writer="session", captured_at="2026-01-01", **labels))
    (note,) = ada.everything()
    assert "zebrafinch" not in str(note) and note["triggers"] == ["deploys"]


def test_the_id_of_a_folded_repeat_forgets_the_note_that_holds_its_text(ada):
    sent, repeat = item("The canary is zebrafinch.", tags=[]), item("The canary is zebrafinch.", tags=[])
    own_id = ada.store(sent, repeat)[0]["id"]
    assert ada.ask("/v1/memories/forget", ids=[record_id(repeat["client_id"]), "unknown"])["forgotten"] == [own_id]


def test_a_note_can_be_forgotten_after_an_item_with_a_forgotten_id_confirmed_it(ada):
    note = ada.add("The canary is zebrafinch.")
    again = item("The canary is zebrafinch.", confirms=note)
    ada.ask("/v1/memories/forget", ids=[record_id(again["client_id"])], even_unknown=True)
    ada.store(again)
    assert ada.ask("/v1/memories/forget", ids=[note])["forgotten"] == [note]


def test_forgetting_a_place_touches_nothing_outside_it(ada, monkeypatch):
    monkeypatch.setattr(service, "CHUNK", 2)
    inside = ada.store(*(item(f"old {n}", "shop", captured_at="2026-01-01") for n in range(5)))
    ada.store(
        item("later", "shop", captured_at="2026-02-01", session="s"),
        item("other bank", "shop", captured_at="2026-01-01", bank="b", session="s"),
        item("other project", "blog", captured_at="2026-01-01"),
        item("personal", captured_at="2026-01-01", session="t"),
    )
    gone = ada.ask("/v1/memories/forget", project="shop", until="2026-01-15")["forgotten"]
    assert sorted(gone) == sorted(result["id"] for result in inside)
    assert texts(ada) == ["later", "other bank", "other project", "personal"]
    ada.ask("/v1/memories/forget", session="s", bank="*")
    assert texts(ada) == ["other project", "personal"]


def test_a_forget_must_name_exactly_one_target(ada):
    ada.add("Kept.", project="shop", session="s")
    for body in ({}, {"project": " "}, {"bank": "*"}, {"ids": None}, {"session": "s", "project": "shop"}):
        assert ada.post("/v1/memories/forget", json=body).status_code == 400
    assert ada.ask("/v1/memories/forget", ids=[]) == {"forgotten": [], "derived": []}
    assert texts(ada) == ["Kept."]


def test_a_forgotten_session_gets_no_summary_again(ada):
    ada.add("The mascot is a quokka.", session="t")
    ada.ask("/v1/memories/forget", session="t")
    assert ada.store(item("Goal: a mascot.", kind="summary", session="t"))[0]["status"] == "rejected"


def test_forgetting_a_successor_mends_the_chain(ada):
    third = ada.add("third")
    second = ada.add("second", replaced_by=third)
    ada.add("first", replaced_by=second)
    cursor = ada.read("/v1/memories/sync")["next_cursor"]
    ada.delete(f"/v1/memories/{second}")
    assert successors(ada) == {"first": third, "third": None}
    assert [record["text"] for record in ada.read("/v1/memories/sync", since=cursor)["deposits"]] == ["first"]
    ada.delete(f"/v1/memories/{third}")
    ada.add("imported late", replaced_by=third)
    assert successors(ada) == {"first": None, "imported late": None}


def test_an_imported_loop_of_successors_is_broken(ada):
    ada.store(*(item(name, client_id=name, replaced_by=record_id(to)) for name, to in ("ab", "bc", "cb")))
    ada.ask("/v1/memories/forget", ids=[record_id("b"), record_id("c")])
    assert successors(ada) == {"a": None}


def test_an_edit_changes_text_kind_and_place(ada):
    path = f"/v1/memories/{ada.add('We lint with flake8.', project='shop', replaced_by='somewhere')}"
    record = ada.patch(path, json={"text": "We lint with ruff.", "scope": "personal"}).json()
    assert (record["kind"], record["project"], record["tags"]) == ("note", None, ["manual", "scope:personal"])
    assert record["retracted"] and ada.recall("ruff") and not ada.recall("flake8", project="shop")
    for refused in ({}, {"text": " "}, {"scope": "project"}, {"replaced_by": "other"}, {"kind": "rule"}):
        assert ada.patch(path, json=refused).status_code == 400
    record = ada.patch(path, json={"project": "blog", "replaced_by": None, "kind": "rule"}).json()
    assert (record["kind"], record["project"], record["replaced_by"]) == ("rule", "blog", None)
    assert ada.recall("ruff", project="blog") and not ada.recall("ruff")


def test_cleanup_drops_only_old_observations(ada):
    old = ada.add("Ran make.", kind="observation", session="s", captured_at="2026-01-01", bank="b")
    ada.add("Ran pytest.", kind="observation", captured_at="2026-03-01")
    ada.add("Goal: build.", kind="summary", session="s", captured_at="2026-01-01")
    assert ada.ask("/v1/cleanup", observations_before="2026-02-01", dry_run=True)["removed"] == 1
    assert len(texts(ada)) == 3
    assert ada.ask("/v1/cleanup", observations_before="2026-02-01")["removed"] == 1
    assert texts(ada) == ["Goal: build.", "Ran pytest."]
    assert [tombstone["id"] for tombstone in ada.read("/v1/memories/sync")["tombstones"]] == [old]


def test_an_episode_expires_unless_a_note_cites_it_and_only_an_import_brings_it_back(ada):
    old, cited = (item(f"User: task {n}", kind="episode", captured_at="2026-01-01") for n in range(2))
    ada.add("A note.", sources=[ada.store(old, cited)[1]["id"]])
    assert ada.ask("/v1/cleanup", episodes_before="2026-02-01")["removed"] == 1
    assert [tombstone["expired"] for tombstone in ada.read("/v1/memories/sync")["tombstones"]] == [True]
    assert ada.store(old)[0]["reason"] == "expired" and texts(ada) == ["A note.", "User: task 1"]
    assert ada.store(old | {"restored": True})[0]["status"] == "added"


@pytest.mark.parametrize("years", [-20, 3])
def test_a_wrong_clock_neither_misdates_nor_expires_anything(ada, years):
    def clock(days_ago):
        return timestamp(time.time() + (years * 365 - days_ago) * 86_400)

    ada.ask("/v1/memories/batch", items=[item("Ran make.", kind="observation", captured_at=clock(2))], sent_at=clock(0))
    assert ada.everything()[0]["stated_at"][:10] == timestamp(time.time() - 2 * 86_400)[:10]
    assert ada.ask("/v1/cleanup", observations_before=clock(3), sent_at=clock(0))["removed"] == 0
    assert ada.ask("/v1/cleanup", observations_before=clock(1), sent_at=clock(0))["removed"] == 1


def test_nothing_is_dated_or_expired_in_the_future_for_a_client_that_does_not_say_its_time(ada):
    ada.add("Ran make.", kind="observation", captured_at="2999-01-01")
    assert ada.post("/v1/cleanup", json={"observations_before": "2999-01-01"}).status_code == 400
    assert ada.everything()[0]["stated_at"] <= timestamp(time.time())


def test_amending_details_is_not_an_edit_by_the_user(ada):
    note = item("The cart is in cart.py.", writer="gate", files=["cart.py"], branch="vat")
    path = f"/v1/memories/{ada.store(note)[0]['id'][:6]}"
    record = ada.patch(path, json={"details": {"files": ["shop/cart.py"], "branch": "", "writer": "user"}}).json()
    assert (record["files"], record["writer"]) == (["shop/cart.py"], "gate") and "branch" not in record
    assert ada.store(note | {"revision": 1})[0]["status"] == "added"
    assert ada.patch(path, json={"details": {"files": "cart.py"}}).status_code == 400


def test_cleanup_gives_disk_back(on_disk):
    ada = on_disk.user("ada")
    ada.store(*(item(f"Ran {n} {'make all ' * 500}", kind="observation", captured_at="2026-01-01") for n in range(100)))
    on_disk.database.compact()
    before = len(stored_bytes(on_disk))
    freed = ada.ask("/v1/cleanup", observations_before="2026-02-01")["freed_bytes"]
    assert freed > 400_000 and before - len(stored_bytes(on_disk)) > 400_000


def test_no_file_keeps_a_word_of_what_was_forgotten_or_edited_away(on_disk):
    """As pages empty, SQLite moves rows between them. With this seed, secure_delete alone leaves copies behind."""
    ada, draw = on_disk.user("ada"), random.Random(5)
    words = [f"zq{number:010d}" for number in range(400)]
    ids = {}  # no word may serve as a client_id, which an edited record keeps
    for first in range(0, len(words), 100):
        batch = words[first : first + 100]
        stored = ada.store(*(item(f"{word} " * draw.randrange(1, 30), client_id=word[2:]) for word in batch))
        ids |= {word: result["id"] for word, result in zip(batch, stored, strict=True)}

    def on_file():
        return {word.decode() for word in re.findall(rb"zq\d{10}", stored_bytes(on_disk))} & set(words)

    living = set(words)
    for _ in range(5):
        forgotten = draw.sample(sorted(living), 70)
        ada.ask("/v1/memories/forget", ids=[ids[word] for word in forgotten])
        living -= set(forgotten)
        assert on_file() == living
    ada.patch(f"/v1/memories/{ids[min(living)]}", json={"text": "Something else."})
    assert on_file() == living - {min(living)}


def test_a_large_served_brain_answers_first_and_rewrites_its_file_once_for_several_forgets(on_disk, monkeypatch):
    ada, compact, rewrites, answered = on_disk.user("ada"), on_disk.database.compact, [], threading.Event()
    monkeypatch.setattr(vacuuming, "QUICK_BYTES", 0)
    monkeypatch.setattr(vacuuming, "GATHER_SECONDS", 0)
    monkeypatch.setattr(on_disk.database, "compact", lambda: answered.wait(30) and rewrites.append(compact()))
    for id_ in [ada.add(f"The canary is zebrafinch{number}.") for number in range(6)]:
        assert ada.delete(f"/v1/memories/{id_}").json() == {"deleted": True}
    assert not rewrites
    answered.set()
    eventually(lambda: not on_disk.app.state.memories.has_traces())
    assert len(rewrites) <= 2 and b"zebrafinch" not in stored_bytes(on_disk)


def test_the_viewers_edit_and_forget_clear_the_disk_too(on_disk):
    ada, browser = on_disk.user("ada"), on_disk.client()
    browser.get("/open", params={"key": logins.new_link(on_disk.database, ada.user_id)})
    path = f"/memories/{ada.add('The canary is zebrafinch.')}"
    submit(browser, f"{path}/edit", text="The canary is a quokka.", scope="personal")
    eventually(lambda: b"zebrafinch" not in stored_bytes(on_disk))
    assert texts(ada) == ["The canary is a quokka."]
    submit(browser, f"{path}/forget")
    eventually(lambda: b"quokka" not in stored_bytes(on_disk))


def test_recalls_and_stores_under_way_keep_no_forgotten_word_on_file(on_disk, monkeypatch):
    monkeypatch.setattr("atlaso.brain.db.database.READERS_WAIT_SECONDS", 60)
    ada, done = on_disk.user("ada"), threading.Event()

    def keep_busy():
        while not done.is_set():
            ada.add("The canary sings.")
            assert ada.recall("canary")

    with ThreadPoolExecutor(2) as pool:
        others = [pool.submit(keep_busy) for _ in range(2)]
        try:
            for number in range(8):
                ada.delete(f"/v1/memories/{ada.add(f'The canary is zebrafinch{number}.')}")
                assert b"zebrafinch" not in stored_bytes(on_disk)
        finally:
            done.set()
    for other in others:
        other.result()


def test_a_vacuum_that_another_programs_read_holds_up_is_finished_when_that_ends(on_disk, monkeypatch, caplog):
    monkeypatch.setattr("atlaso.brain.db.database.READERS_WAIT_SECONDS", 0)
    monkeypatch.setattr(vacuuming, "RETRY_SECONDS", 0.01)
    ada = on_disk.user("ada")
    canary, mascot = ada.add("The canary is zebrafinch."), ada.add("The mascot is a quokka.")
    on_disk.database.compact()
    with closing(sqlite3.connect(on_disk.database.path)) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM memories").fetchall()
        assert ada.delete(f"/v1/memories/{canary}").json() == {"deleted": True}
        assert b"zebrafinch" in stored_bytes(on_disk) and "a long read" in caplog.text
        ada.delete(f"/v1/memories/{mascot}")
    eventually(lambda: not re.search(b"zebrafinch|quokka", stored_bytes(on_disk)))


def test_a_vacuum_that_a_crash_cut_short_is_finished_at_the_next_start(on_disk, monkeypatch):
    ada = on_disk.user("ada")
    monkeypatch.setattr(on_disk.app.state.memories.vacuum, "run", lambda: None)
    ada.delete(f"/v1/memories/{ada.add('The canary is zebrafinch.')}")
    assert b"zebrafinch" in stored_bytes(on_disk)
    with closing(LocalBrain(str(on_disk.database.path))) as restarted:
        assert b"zebrafinch" not in stored_bytes(restarted)


def test_a_removed_user_leaves_nothing_behind(on_disk):
    ada, bo = on_disk.user("ada"), on_disk.user("bo")
    ada.add("The canary is zebrafinch.", project="quokkashop")
    bo.add("The canary is a wren.")
    on_disk.app.state.memories.erase(ada.user_id)
    assert not re.search(b"zebrafinch|quokkashop", stored_bytes(on_disk))
    assert texts(bo) == ["The canary is a wren."]
