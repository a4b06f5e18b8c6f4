import random
import re
import sqlite3
from contextlib import closing

import pytest

from atlaso.system.sqlite_gaps import Gaps


def connect(path, *pragmas):
    link = sqlite3.connect(path, isolation_level=None, timeout=0)
    for pragma in (*pragmas, "journal_mode = WAL", "secure_delete = ON", "synchronous = OFF"):
        link.execute(f"PRAGMA {pragma}").fetchall()
    return link


def on_file(folder):
    return {int(n) for path in folder.iterdir() for n in re.findall(rb"zq(\d{6})", path.read_bytes())}


@pytest.mark.parametrize("layout", ["page_size = 512", "page_size = 4096", "page_size = 65536", "auto_vacuum = FULL"])
def test_deleted_rows_leave_the_file_and_living_ones_stay_whole(tmp_path, layout):
    path, dice, living, leftovers = tmp_path / "a.db", random.Random(5), {}, 0
    with closing(Gaps(str(path))) as gaps, closing(connect(path, layout)) as one, closing(connect(path)) as other:
        one.execute("CREATE TABLE notes (pk INTEGER PRIMARY KEY, text UNIQUE)")
        for turn in range(8):
            for number in dice.sample(range(turn * 300, turn * 300 + 300), 300):
                living[number] = f"zq{number:06d} " * dice.choice([1, 9, 30, 700])
                dice.choice([one, other]).execute("INSERT INTO notes VALUES (?, ?)", (number, living[number]))
            gone = dice.sample(sorted(living), 200)
            for number in gone:
                del living[number]
                dice.choice([one, other]).execute("DELETE FROM notes WHERE pk = ?", (number,))
            one.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            leftovers += len(on_file(tmp_path) - living.keys())
            assert on_file(tmp_path) - living.keys() <= set(gone), "a cached page brought an old gap back"
            assert gaps.wipe(one) and on_file(tmp_path) <= living.keys()
        assert other.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert dict(other.execute("SELECT * FROM notes")) == living
    assert leftovers, "secure_delete was enough, so this test shows nothing"


def test_nothing_is_touched_while_another_connection_reads_or_writes(tmp_path):
    path = tmp_path / "a.db"
    with closing(Gaps(str(path))) as gaps, closing(connect(path)) as one, closing(connect(path)) as other:
        one.execute("CREATE TABLE notes (text)")
        other.execute("BEGIN").execute("SELECT * FROM notes").fetchall()
        one.execute("INSERT INTO notes VALUES ('kept')")
        assert not gaps.wipe(one)
        other.execute("COMMIT").execute("BEGIN IMMEDIATE")
        assert not gaps.wipe(one)
        other.execute("COMMIT")
        assert gaps.wipe(one)
