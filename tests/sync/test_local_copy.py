"""The local copy follows the brain, answers when the brain cannot, and lets go of what is forgotten."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from atlaso.brain.run import backups
from atlaso.errors import Unavailable
from atlaso.store import erasing, revocations
from atlaso.store.outbox import Outbox
from tests.support.brain import LocalBrain, item
from tests.sync.rig import (
    BATCH,
    MARKED,
    OFFLINE,
    PORT_NOTE,
    PORT_QUESTION,
    PROJECT,
    answer,
    only,
    texts,
)


def copied(device):
    return sorted(record["text"] for record in device.copy.records())


def test_offline_recall_finds_copied_and_unsent_notes_of_this_project_only(device, network, ada):
    ada.add(PORT_NOTE, project=PROJECT)
    ada.add("The staging database listens on port 7000.", project="another/project")
    device.sync()
    network.fault = OFFLINE
    note = {"text": "The staging database is backed up nightly.", "personal": False, "rule": False, "tags": []}
    assert not device.ask("remember", **note)["sent"]
    found = device.ask("recall", query="staging database", limit=5)
    assert found["offline"] and {record["text"] for record in found["records"]} == {PORT_NOTE, note["text"]}
    context = device.chat().ask(PORT_QUESTION)
    assert "6543" in context and "port 7000" not in context
    assert not device.chat().ask("write a haiku about autumn")


def test_a_pull_cut_short_goes_on_where_it_stopped(device, network, ada, monkeypatch):
    monkeypatch.setattr("atlaso.sync.pull.PAGE", 4)
    ada.store(*(item(f"Note {number}") for number in range(10)))
    network.fault = lambda asked, forward: forward(asked) if asked.url.params["since"] == "0" else OFFLINE(asked, None)
    with pytest.raises(Unavailable):
        device.sync()
    assert len(copied(device)) == 4
    network.fault = None
    network.seen.clear()
    device.sync()
    assert copied(device) == texts(ada) and [request.url.params["since"] for request in network.seen] == ["4", "8"]


def test_an_edit_elsewhere_replaces_the_text_here(device, ada):
    id_ = ada.add("The door code is kumquat")
    device.sync()
    ada.patch(f"/v1/memories/{id_}", json={"text": "The door has no code"}).raise_for_status()
    device.sync()
    assert copied(device) == ["The door has no code"] and not device.files_holding("kumquat")


def test_forgetting_offline_works_at_once_and_then_reaches_the_other_device(device, new_device, network, ada, bo):
    said, other = "We decided that the release is always called kumquat.", new_device().connect(ada)
    other.chat().turn(said)
    other.sync()
    kept, theirs = ada.add("Stays"), bo.add(said)
    device.sync()
    (id_,) = [record["id"] for record in ada.everything() if record["kind"] == "note" and record["id"] != kept]
    network.fault = OFFLINE
    result = device.forget(id_, "nosuchmemory")
    assert (result["ids"], result["unknown"], result["sent"]) == ([id_], ["nosuchmemory"], False)
    assert not device.files_holding("kumquat") and other.files_holding("kumquat")
    device.restart()
    network.fault = None
    device.sync()
    other.sync()
    assert [record["id"] for record in ada.everything()] == [kept]
    assert not device.files_holding("kumquat") and not other.files_holding("kumquat")
    assert copied(device) == copied(other) == ["Stays"] and bo.everything()[0]["id"] == theirs


def test_a_note_forgotten_before_it_was_sent_never_leaves(device, network):
    network.fault = OFFLINE
    device.forget(device.queue("The word is kumquat"))
    device.restart()
    network.fault = None
    network.seen.clear()
    device.sync()
    assert not network.to(BATCH) and not device.files_holding("kumquat")


def test_a_replayed_queue_does_not_bring_a_forgotten_note_back(device, new_device, ada):
    note, other = item("The word is kumquat"), new_device().connect(ada)
    for each in (device, other):
        each.outbox.add(note, "cursor")
    device.sync()
    device.forget(ada.everything()[0]["id"])
    other.sync()
    assert not ada.everything() and not other.outbox.backlog() and not other.files_holding("kumquat")


def test_forgetting_a_project_offline_takes_what_this_device_never_saw_and_nothing_else(device, network, ada):
    network.fault = OFFLINE
    ada.add("Never pulled", project=PROJECT)
    ada.add("Of another project", project="another/project")
    device.ask("forget", ids=[], session=None, project=PROJECT)
    ada.add("Said afterwards", project=PROJECT)
    network.fault = None
    device.ask("sync")
    assert texts(ada) == copied(device) == ["Of another project", "Said afterwards"]


def test_a_forget_that_the_brain_calls_invalid_is_reported_and_holds_nothing_up(device, ada):
    device.outbox.request_forget({"session": "x" * 5000})
    device.queue("Goes all the same")
    device.sync()
    assert texts(ada) and "refused to forget" in device.notice()


def test_a_forget_stays_queued_until_the_brain_says_that_it_is_done(device, network, ada):
    id_ = ada.add("The word is kumquat")
    network.fault = only("/v1/memories/forget", answer(200, MARKED, json={}))
    device.sync()
    assert not device.forget(id_)["sent"]
    assert not device.ask("recall", query="kumquat", limit=5)["records"]
    network.fault = None
    device.ask("sync")
    assert not ada.everything()


@pytest.mark.parametrize("restore", [backups.restore, shutil.copy], ids=["by admin restore", "by copying the file"])
def test_a_restored_brain_gets_back_what_was_added_edited_forgotten_or_revoked_since(
    new_device, network, tmp_path, restore
):
    path, backup = tmp_path / "brain.db", tmp_path / "backup.db"
    with closing(LocalBrain(str(path))) as network.brain:
        ada = network.brain.user("ada")
        secret, edited = ada.add("The word is kumquat"), ada.add("The code is medlar")
        device = new_device().connect(ada)
        backups.back_up(path, backup)
        ada.store(*(item(f"After the backup {number}") for number in range(3)))
        ada.patch(f"/v1/memories/{edited}", json={"text": "Edited"})
        ada.delete(f"/v1/memories/{secret}")
        revocations.record(str(device.folder), "codex", None)
        device.sync()
        device.restart()
    restore(backup, path)
    with closing(LocalBrain(str(path))) as network.brain:
        for number in range(9):  # the feed is longer than it ever was
            device.queue(f"Unsent {number}")
        device.sync()
        held = network.brain.client(ada.token).get("/v1/memories").json()["deposits"]
        as_codex = network.brain.client(device.token()).get("/v1/health", headers={"X-Atlaso-Tool": "codex"})
    assert as_codex.status_code == 403
    expected = [*(f"After the backup {n}" for n in range(3)), "Edited", *(f"Unsent {n}" for n in range(9))]
    assert sorted(record["text"] for record in held) == copied(device) == expected
    assert not device.files_holding("kumquat") and not device.files_holding("medlar")
    assert "gives back" in device.notice()


@pytest.mark.parametrize("first", [0, 1], ids=["the one that forgot is first", "the stale one is first"])
def test_a_brain_set_up_anew_is_refilled_and_a_stale_device_brings_nothing_back(new_device, network, tmp_path, first):
    with closing(LocalBrain(str(tmp_path / "lost.db"))) as network.brain:
        ada = network.brain.user("ada")
        secret, _ = ada.add("The word is kumquat"), ada.add("Stays")
        devices = [new_device().connect(ada) for _ in range(2)]
        devices[1].sync()
        devices[0].forget(secret)
        devices[0].restart()
    with closing(LocalBrain(str(tmp_path / "new.db"))) as network.brain:
        ada = network.brain.user("ada")
        for device in (devices[first], devices[1 - first]):
            device.connect(ada).sync()
        for device in devices:
            device.sync()
            assert texts(ada) == copied(device) == ["Stays"] and not device.files_holding("kumquat")


def test_expiry_elsewhere_is_no_forget(device, ada):
    chat = device.chat()
    chat.turn("Add VAT to the cart total", "VAT is added in cart.py.")
    old = ada.add("Ran make.", kind="observation", tool="claude-code", session=chat.session, captured_at="2026-01-01")
    device.sync()
    ada.ask("/v1/cleanup", observations_before="2026-02-01")
    device.sync()
    assert not device.copy.get([old]) and not device.outbox.was_forgotten(old)
    assert device.store.turns.all_with_text() and device.store.journal.injections(device.account.key)[0]["prompt"]


def test_after_the_clock_jumps_nothing_expires_until_it_has_held(device, network):
    def expires_after(days):
        device.store.db.run("UPDATE marks SET value = value - ?", days * 86_400)
        network.seen.clear()
        device.sync_loop.step()
        return bool(network.to("/v1/cleanup"))

    assert list(map(expires_after, [0, 0.5, 1, 365, 2, 2])) == [True, False, True, False, False, True]


def damage_whole(path):
    path.write_bytes(b"kumquat " * 1000)


def damage_index(path):
    """A page that no pull reads."""
    with closing(sqlite3.connect(path)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'records_by_date'").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 100)


@pytest.mark.parametrize("damage", [damage_whole, damage_index])
def test_a_damaged_copy_is_set_aside_and_rebuilt_and_the_outbox_is_kept(device, network, ada, damage):
    ada.add(PORT_NOTE)
    secret = ada.add("The word is kumquat")
    device.sync()
    path = Path(device.copy.db.path)
    device.restart()
    damage(path)
    if damage is damage_whole:
        device.chat().turn("We decided that emails always go through Postmark.")
        device.runtime.close_due(everything=True)
    while device.sync_loop.step() == 0:
        pass
    assert path.with_suffix(".db.old").exists() and texts(ada) == [r for r in copied(device) if r in texts(ada)]
    assert ("Postmark" in str(texts(ada))) == (damage is damage_whole)
    network.fault = OFFLINE
    assert "6543" in device.chat().ask(PORT_QUESTION)
    network.fault = None
    ada.delete(f"/v1/memories/{secret}")
    device.sync()
    assert not device.files_holding("kumquat")


def test_what_was_forgotten_elsewhere_while_the_copy_was_damaged_leaves_the_damaged_file_too(device, ada):
    secret = ada.add("The word is kumquat")
    device.sync()
    path = Path(device.copy.db.path)
    device.restart()
    damage_whole(path)
    ada.delete(f"/v1/memories/{secret}")
    while device.sync_loop.step() == 0:
        pass
    assert not device.files_holding("kumquat")


def test_a_pull_that_waits_for_the_outbox_does_not_hold_the_copy(device, ada, monkeypatch):
    """Making a summary holds the outbox and then reads the copy, so each would wait for the other for good."""
    ada.add(PORT_NOTE)
    was_forgotten, reads = Outbox.was_forgotten, []
    with ThreadPoolExecutor(1) as other_thread:

        def after_reading_the_copy(outbox, id_):
            reads.append(other_thread.submit(device.copy.count).result(timeout=10))
            return was_forgotten(outbox, id_)

        monkeypatch.setattr(Outbox, "was_forgotten", after_reading_the_copy)
        device.sync()
    assert reads and device.copy.count() == 1


def test_a_note_that_is_forgotten_while_it_is_pulled_does_not_stay_in_the_copy(device, ada, monkeypatch):
    ada.add("The staging database is called kumquat.")
    put = device.copy.put

    def forget_first(records):
        erasing.remove(device.store, device.account, records)
        put(records)

    monkeypatch.setattr(device.copy, "put", forget_first)
    device.sync()
    assert device.copy.count() == 0 and not device.files_holding("kumquat")


def test_a_hook_gives_the_very_block_that_the_brain_renders(device, ada):
    ada.add(PORT_NOTE)
    device.sync()
    chat = device.chat(ATLASO_AGENT_NOTES="0")
    asked = {"q": PORT_QUESTION, "project": PROJECT, "mode": "inject"}
    assert "6543" in (block := ada.post("/v1/recall", json=asked).json()["additional_context"])
    assert chat.ask(PORT_QUESTION) == block
    briefing = ada.get("/v1/ambient", params={"project": PROJECT}).json()["block"]
    assert device.chat(ATLASO_AGENT_NOTES="0").start() == briefing
