import sqlite3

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
