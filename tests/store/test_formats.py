"""What any release stored opens whole, and the hooks that it installed go on working."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from atlaso.credentials import llm_key
from atlaso.credentials.vault import Vault
from atlaso.records.visibility import View
from atlaso.settings import Settings
from atlaso.store import Store, erasing, schema
from atlaso.store.account import saved_account
from atlaso.store.database import DeviceDatabase
from atlaso.store.sessions import CaptureSettings
from tests.store.formats.record import CURSOR_HOOKS, SENT, UNANSWERED, UNSENT, lay_out
from tests.support.sandbox import notes

SAMPLES = sorted(Path(__file__).with_name("formats").glob("*.txt"), key=lambda path: int(path.stem))


@pytest.fixture(params=SAMPLES, ids=lambda path: path.stem)
def released(box, request):
    lay_out(request.param, box)
    return box


def schemas(folder, account):
    found = []
    with Store(str(folder)) as store:
        for database in (store.db, store.local_copy(account).db):
            database.value("SELECT 1")
            with closing(sqlite3.connect(database.path)) as link:
                names = link.execute("SELECT type, name FROM sqlite_schema ORDER BY name").fetchall()
                found += [(name, link.execute(f"PRAGMA {kind}_xinfo({name})").fetchall()) for kind, name in names]
    return found


def test_the_databases_end_up_as_new_ones_are_made(released, tmp_path):
    account = saved_account(str(released.data))
    assert schemas(released.data, account) == schemas(tmp_path / "new", account)


def test_the_copy_is_searched_at_once_and_a_forget_leaves_none_of_its_words(released):
    account = saved_account(str(released.data))
    with Store(str(released.data)) as store:
        copy = store.local_copy(account)
        found = copy.matching(View(None, all_projects=True), ["installing"], 5, 5)
        assert SENT in [record["text"] for record in found]
        erasing.remove(store, account, list(copy.records()))
        erasing.erase_traces(store, account)
    assert not [path for path in (released.data / "copies").iterdir() if b"pnpm" in path.read_bytes()]


def test_the_installed_hook_recalls_from_the_copy_and_all_that_waited_is_sent(released):
    entries = json.loads((released.home / ".cursor/hooks.json").read_text().replace("// mine", ""))
    [hook] = entries["hooks"]["sessionStart"]
    payload = released.chat("cursor").payload("sessionStart")
    briefing = subprocess.run(hook["command"], shell=True, env=released.env, input=payload, capture_output=True).stdout
    assert SENT in briefing.decode() and UNSENT in briefing.decode()

    released.run("import", "export.jsonl")  # the sample has no brain of its own
    assert {note["text"] for note in notes(released.memories())} == {SENT, UNSENT, UNANSWERED}
    status = released.json("status")
    assert status["tools"]["codex"]["credential"] == "revoked" and [
        key.rpartition("/")[2] for key in status["paused"]["projects"]
    ] == ["secret-project"]
    settings = Settings(released.env)
    assert (settings.recall_limit, llm_key.read(settings, Vault())) == (7, "a key")

    released.run("uninstall", "--yes")
    assert (released.home / ".cursor/hooks.json").read_text() == CURSOR_HOOKS


def test_the_settings_of_a_capture_that_were_stored_by_place_are_read_by_name(tmp_path):
    old = DeviceDatabase(str(tmp_path / "outbox.db"), schema.OUTBOX[:1], 1)
    labels = json.dumps(["shop", None, ["team", "café"], True, [r"EMP-\d{6}"]])
    old.run("INSERT INTO sessions (account, tool, session, seen_at, labels) VALUES ('a', 'codex', 's', 0, ?)", labels)
    old.close()
    with Store(str(tmp_path)) as store:
        settings = store.sessions.find("a", "codex", "s").settings
    assert settings == CaptureSettings("shop", None, ("team", "café"), True, (r"EMP-\d{6}",))
