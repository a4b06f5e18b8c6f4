import runpy
import sqlite3
from pathlib import Path

import pytest

from atlaso.brain.db.database import Database
from atlaso.errors import StorageError
from atlaso.store import Store
from atlaso.system import sqlite


def test_an_old_sqlite_is_named_with_a_remedy_before_any_file_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    sqlite.require.cache_clear()
    for use in (Store(str(tmp_path)).journal.marks, lambda: Database(str(tmp_path / "brain.db"))):
        with pytest.raises(StorageError, match=r"3\.35 or later.*scripts/install"):
            use()
    assert list(tmp_path.iterdir()) == []


def test_the_installer_and_doctor_agree_on_which_versions_have_the_fix_to_the_log(monkeypatch):
    test = runpy.run_path(str(Path(__file__).parents[2] / "scripts/install.py"))["HAS_LOG_FIX"]
    for fixed, last_without in (((3, 44, 6), (3, 44, 5)), ((3, 50, 7), (3, 45, 0)), ((3, 51, 3), (3, 51, 2))):
        for version in (fixed, last_without):
            monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
            with pytest.raises(SystemExit) as ended:
                exec(test)
            assert sqlite.has_log_fix(version) == (not ended.value.code) == (version == fixed)
