"""A short run of benchmarks/kills.py."""

import sqlite3
from contextlib import closing

from benchmarks import kills


def test_kills_lose_no_acknowledged_turn_and_damage_nothing(tmp_path):
    result = kills.run(tmp_path, kills=3, seed=1)
    assert result.sound and result.acknowledged, result
    assert result.kills == {"hook": 1, "daemon": 1, "brain": 1}


def test_damage_would_be_seen(tmp_path):
    with closing(sqlite3.connect(tmp_path / "index.db")) as db:
        db.executescript("CREATE VIRTUAL TABLE words USING fts5(text); INSERT INTO words VALUES ('kumquat');")
        assert not kills.damage_in(tmp_path)
        db.executescript("UPDATE words_content SET c0 = 'quince';")
    (tmp_path / "outbox.db").write_bytes(b"not a database" * 100)
    assert len(kills.damage_in(tmp_path)) == 2
