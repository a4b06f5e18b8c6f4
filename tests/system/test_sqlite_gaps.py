import random
import re
import sqlite3
from contextlib import closing

import pytest

from atlaso.system import sqlite_gaps
from atlaso.system.sqlite_gaps import Gaps


def connect(path, *pragmas):
    link = sqlite3.connect(path, isolation_level=None, timeout=0)
    for pragma in (*pragmas, "journal_mode = WAL", "secure_delete = ON", "synchronous = OFF"):
        link.execute(f"PRAGMA {pragma}").fetchall()
    return link


def on_file(folder):
    return {int(n) for path in folder.iterdir() for n in re.findall(rb"zq(\d{6})", path.read_bytes())}


@pytest.fixture
def pages_read(monkeypatch):
    counts, read = [], sqlite_gaps._used_gaps
    monkeypatch.setattr(sqlite_gaps, "_used_gaps", lambda *given: counts.append(given[-1]) or read(*given))
    return counts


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


@pytest.mark.parametrize("restarts", [0, 0.01], ids=["only wipes begin the log anew", "others do too"])
def test_wiping_as_the_log_grows_misses_no_page_and_reads_few(tmp_path, pages_read, restarts):
    path, dice, living, kept_up, searches = tmp_path / "a.db", random.Random(7), set(), 0, []
    with closing(Gaps(str(path))) as gaps, closing(connect(path)) as one, closing(connect(path)) as other:
        one.execute("CREATE TABLE notes (pk INTEGER PRIMARY KEY, text UNIQUE)")
        assert gaps.wipe(one)
        for turn in range(6):
            pages_read.clear()
            numbers = dice.sample(range(turn * 400, turn * 400 + 400), 400)
            for number in numbers + dice.sample(sorted(living.union(numbers)), 250):
                if number in living:
                    change = "DELETE FROM notes WHERE pk = ?", [number]
                else:
                    change = "INSERT INTO notes VALUES (?, ?)", [number, f"zq{number:06d} " * dice.choice([1, 9, 30])]
                living ^= {number}
                dice.choice([one, other]).execute(*change)
                if dice.random() < restarts:
                    other.execute(f"PRAGMA wal_checkpoint({dice.choice(['PASSIVE', 'TRUNCATE'])})").fetchall()
                if gaps.is_due():
                    kept_up += gaps.wipe(one)
            assert gaps.wipe(one) and on_file(tmp_path) == living
            searches.append(max(pages_read) > 1)
        assert other.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert all(searches) if restarts else kept_up > 6 and not any(searches)


def test_a_write_by_another_program_during_a_wipe_is_not_missed(tmp_path, pages_read, monkeypatch):
    path, empty_log = tmp_path / "a.db", sqlite_gaps._empty_log
    with closing(Gaps(str(path))) as gaps, closing(connect(path)) as one, closing(connect(path)) as other:
        one.execute("CREATE TABLE notes (text)")
        assert gaps.wipe(one)
        slip_in = lambda link: other.execute("INSERT INTO notes VALUES ('late')") and empty_log(link)  # noqa: E731
        for emptying, searches in ((slip_in, True), (empty_log, True), (empty_log, False)):
            monkeypatch.setattr(sqlite_gaps, "_empty_log", emptying)
            pages_read.clear()
            assert gaps.wipe(one) and bool(pages_read) == searches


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
