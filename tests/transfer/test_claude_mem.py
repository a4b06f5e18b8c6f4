"""The rows are invented, in the layout that claude-mem's source shows."""

import json
import sqlite3
from contextlib import closing

import pytest

from atlaso.errors import BadInput
from atlaso.store import Store, pauses
from atlaso.transfer import claude_mem


def test_decisions_and_traps_are_read_for_folders_that_are_known_and_not_paused(tmp_path):
    shop, ledger = tmp_path / "shop", tmp_path / "ledger"
    rows = [
        ("shop", "decision", "Chose SQS", ["Nobody runs brokers."], [], [str(shop / "queue.py"), "/etc/hosts"]),
        ("shop/spike", "bugfix", "Retries double charge", ["Send a key."], ["gotcha"], []),
        ("shop", "change", "Renamed a file", [], ["what-changed", "gotcha"], []),
        ("shop", "discovery", "Listed the files", [], ["why-it-exists", "problem-solution", "trade-off"], []),
        ("shop", "sensitive", "A salary", [], ["gotcha"], []),
        ("shop", "decision", "Copied the ledger's way", [], [], [str(ledger / "a.py")]),
        ("ledger", "decision", "Hid an account", [], [], []),
        ("blog", "decision", "Chose Hugo", [], [], []),
    ]
    with closing(sqlite3.connect(tmp_path / "mem.db")) as db, db:
        db.execute(
            "CREATE TABLE observations (project, type, title, facts, concepts, files_modified, created_at_epoch)"
        )
        values = [(*row[:3], *map(json.dumps, row[3:])) for row in rows]
        db.executemany("INSERT INTO observations VALUES (?, ?, ?, ?, ?, ?, 1760000000000)", values)
        db.execute("ALTER TABLE observations ADD files_read")
        db.execute(
            "INSERT INTO observations VALUES ('shop', 'decision', 'Read it', '', '', '', 1, ?)", ['["../ledger/a"]']
        )
    shop.mkdir()
    ledger.mkdir()
    skipped = []
    with Store(str(tmp_path / "data")) as store:
        store.projects.of_folder(str(ledger))
        pauses.change(store.folder, adding=str(ledger))
        env = {"HOME": str(tmp_path)}
        found = list(claude_mem.facts_in(str(tmp_path / "mem.db"), store.projects, str(shop), env, skipped.append))
    assert [(fact.text, fact.at, fact.details["files"]) for fact in found] == [
        ("Chose SQS; Nobody runs brokers.", 1760000000, ["queue.py"]),
        ("Retries double charge; Send a key.", 1760000000, []),
    ]
    assert len(skipped) == 1 and "blog" in skipped[0]


@pytest.mark.parametrize("settings", [{"CLAUDE_MEM_DATA_DIR": "~/mem"}, {"env": {"CLAUDE_MEM_DATA_DIR": "~/mem"}}])
def test_its_settings_move_its_database(tmp_path, settings):
    (tmp_path / ".claude-mem").mkdir()
    (tmp_path / ".claude-mem/settings.json").write_text(json.dumps(settings), encoding="utf-8-sig")
    assert claude_mem.usual_database({"HOME": str(tmp_path)}) == str(tmp_path / "mem/claude-mem.db")


def test_another_file_is_no_claude_mem_database(tmp_path):
    (tmp_path / "mem.db").write_text("text")
    with pytest.raises(BadInput, match="claude-mem database"):
        list(claude_mem.lessons(str(tmp_path / "mem.db")))
