import sqlite3
import stat
from contextlib import closing

import pytest

from atlaso.brain.accounts import devices
from atlaso.brain.run import backups
from atlaso.cli import admin
from atlaso.errors import BadInput, NotFound, StorageError, Unavailable
from tests.support.brain import LocalBrain, item
from tests.support.postgres import shared_server


@pytest.fixture
def running(tmp_path):
    with closing(LocalBrain(str(tmp_path / "server/brain.db"))) as brain:
        yield brain


def test_a_backup_of_a_running_brain_restores_with_a_new_epoch(running, tmp_path, capsys):
    ada, path, file = running.user("ada"), running.database.path, tmp_path / "backup.db"
    ada.add("The canary is zebrafinch.")
    admin.backup(file, str(path))
    assert "1 memory" in capsys.readouterr().out and stat.S_IMODE(file.stat().st_mode) == 0o600
    ada.add("Said after the backup.")
    epoch = ada.read("/v1/memories/sync")["epoch"]
    with pytest.raises(StorageError, match="stop the brain"):
        admin.restore(file, str(path), yes=True)
    running.close()
    with pytest.raises(BadInput, match="--yes"):
        admin.restore(file, str(path))
    admin.restore(file, str(path), yes=True)

    with closing(LocalBrain(str(path))) as restored:
        client = restored.client(ada.token)
        feed = client.get("/v1/memories/sync").json()
        assert [record["text"] for record in feed["deposits"]] == ["The canary is zebrafinch."]
        assert feed["epoch"] != epoch and client.post("/v1/recall", json={"q": "canary"}).json()["results"]
    (aside,) = path.parent.glob("brain.db.replaced-*")
    assert b"Said after the backup." in aside.read_bytes()
    assert sorted(found.name for found in tmp_path.iterdir()) == ["backup.db", "server"]


def test_a_bad_backup_changes_nothing_and_a_good_one_mends_a_damaged_brain(running, tmp_path):
    running.user("ada").add("The canary is zebrafinch.")
    path, good = running.database.path, tmp_path / "good.db"
    backups.back_up(path, good)
    running.close()
    sound = good.read_bytes()
    for name, content in {
        "cut": sound[: len(sound) // 2],
        "text": b"notes " * 999,
        "empty": b"",
        "newer": sound,
    }.items():
        (tmp_path / name).write_bytes(content)
    with closing(sqlite3.connect(tmp_path / "newer")) as newer, newer:
        newer.execute("UPDATE alembic_version SET version_num = '9999'")
    before = path.read_bytes()
    for name in ("cut", "text", "empty", "newer", "absent"):
        with pytest.raises((StorageError, NotFound), match=name):
            backups.restore(tmp_path / name, path)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before

    path.write_bytes(b"garbage " * 999)
    assert backups.restore(good, path).memories == 1 and b"zebrafinch" in path.read_bytes()


def test_work_that_comes_after_a_stop_does_not_take_the_file_again(running):
    ada = running.user("ada")
    device_id = ada.read("/v1/me")["device_id"]
    running.close()
    with pytest.raises(Unavailable, match="stopping"):
        devices.record_use(running.database, ada.user_id, device_id, "cursor", "last_used_at", "2026-01-01")
    backups.require_stopped(running.database.path)


def test_a_backup_overwrites_nothing_and_invents_nothing(running, tmp_path):
    with pytest.raises(BadInput, match="exists"):
        admin.backup(running.database.path, str(running.database.path))
    with pytest.raises(NotFound, match="no database"):
        admin.backup(tmp_path / "backup.db", str(tmp_path / "typo.db"))
    with pytest.raises(BadInput, match="pg_dump"):
        admin.backup(tmp_path / "backup.db", "postgresql:///brain")
    assert [found.name for found in tmp_path.iterdir()] == ["server"]


def test_a_move_to_postgresql_keeps_records_tokens_cursors_and_what_was_forgotten(running):
    ada, url, path = running.user("ada"), shared_server().empty(), str(running.database.path)
    forgotten = item("The mascot is a quokka.")
    ada.add("The canary is zebrafinch.", project="shop", bank="b", session="s", tags=["ops"])
    ada.delete(f"/v1/memories/{ada.store(forgotten)[0]['id']}")
    feed = ada.read("/v1/memories/sync", bank="*")
    with pytest.raises(StorageError, match="stop the brain"):
        admin.move(url, path)
    with running.app.state.memories.write(ada.user_id) as tx:
        tx.schedule_vacuum()  # as a crash would leave it; PostgreSQL has no file to rewrite
    running.close()
    admin.move(url, path)
    with pytest.raises(BadInput, match="already has users"):
        admin.move(url, path)

    with closing(LocalBrain(url)) as moved:
        client = moved.client(ada.token)
        assert client.get("/v1/memories/sync?bank=*").json() == feed
        assert client.post("/v1/recall", json={"q": "canary", "project": "shop", "bank": "b"}).json()["results"]
        results = client.post("/v1/memories/batch", json={"items": [forgotten, item("New.")]}).json()["results"]
        assert [result["status"] for result in results] == ["rejected", "added"]
        (new,) = client.get(f"/v1/memories/sync?since={feed['next_cursor']}").json()["deposits"]
        assert new["text"] == "New."
