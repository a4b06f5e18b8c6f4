import random
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from atlaso.errors import StorageError
from atlaso.records import EMBEDDED, Item, record_of
from atlaso.store import Store, erasing
from atlaso.store.account import Account
from atlaso.store.database import Busy, DeviceDatabase

STEPS = [
    ["CREATE TABLE notes (text TEXT)"],
    ["ALTER TABLE notes ADD COLUMN kind TEXT DEFAULT 'note'"],
    ["CREATE INDEX by_kind ON notes (kind)", "CREATE TABLE tags (name TEXT)"],
]


def opened(path, steps, lock_timeout=1):
    return closing(DeviceDatabase(str(path), steps, lock_timeout))


def dump(path):
    with closing(sqlite3.connect(path)) as link:
        return [*link.iterdump(), link.execute("PRAGMA user_version").fetchone()]


@pytest.fixture
def old(tmp_path):
    with opened(tmp_path / "old.db", STEPS[:1]) as database:
        database.run("INSERT INTO notes VALUES ('kept')")
    return tmp_path / "old.db"


def test_a_file_several_versions_old_is_migrated_before_its_first_query_and_matches_a_new_one(old, tmp_path):
    with opened(old, STEPS) as database, opened(tmp_path / "new.db", STEPS) as new:
        assert database.value("SELECT kind FROM notes") == "note"
        new.run("INSERT INTO notes (text) VALUES ('kept')")
    assert dump(old) == dump(tmp_path / "new.db")


@pytest.mark.parametrize("texts", [["kept", "ü"], {"kept"}, {"kept": 1}.keys(), iter(["kept"])])
def test_a_statement_takes_any_collection_after_in(old, texts):
    with opened(old, STEPS[:1]) as database:
        sql = "SELECT text FROM notes WHERE text NOT IN ? AND text IN ?2 AND text != ?"
        assert database.column(sql, (), texts, "text") == ["kept"]


def test_a_migration_that_is_cut_short_changes_nothing_and_can_run_again(old):
    before = dump(old)
    with opened(old, [*STEPS, ["INSERT INTO nowhere VALUES (1)"]]) as database, pytest.raises(StorageError):
        database.value("SELECT 1")
    assert dump(old) == before
    with opened(old, STEPS) as database:
        assert database.value("SELECT text FROM notes") == "kept"


def test_a_file_from_a_newer_release_is_refused_unchanged(tmp_path):
    path = tmp_path / "newer.db"
    with opened(path, STEPS) as database:
        database.run("INSERT INTO tags VALUES ('kept')")
    before = path.read_bytes()
    with opened(path, STEPS[:2]) as database, pytest.raises(StorageError, match="from a newer atlaso"):
        database.set_aside_if_damaged()
    assert path.read_bytes() == before


def test_no_file_keeps_a_word_of_what_was_forgotten_however_its_row_had_moved(tmp_path):
    draw, account = random.Random(5), Account(EMBEDDED)
    words = [f"zq{number:010d}" for number in range(400)]
    items = {word: Item(client_id=word[::-1], text=f"{word} " * draw.randrange(1, 30), tags=[]) for word in words}
    with Store(str(tmp_path)) as store:
        for item in items.values():
            store.outbox(account).add(item, None)
            store.local_copy(account).put([record_of(item)])
        for _ in range(5):
            doomed = [record_of(items.pop(word)) for word in draw.sample(sorted(items), 70)]
            erasing.remove(store, account, doomed)
            erasing.erase_traces(store, account)
            stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*.db*"))
            assert {word.decode() for word in re.findall(rb"zq\d{10}", stored)} & set(words) == set(items)


def test_traces_count_as_erased_only_once_a_long_read_has_ended(old):
    with closing(DeviceDatabase(str(old), STEPS[:1], 0.05)) as database, closing(sqlite3.connect(old)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM notes").fetchall()
        database.run("DELETE FROM notes")
        assert not database.erase_traces()
        reader.rollback()
        assert database.erase_traces()
        assert not any(b"kept" in path.read_bytes() for path in old.parent.iterdir())


def test_threads_that_take_the_two_databases_in_opposite_orders_both_finish(tmp_path):
    def write(outer, inner):
        for _ in range(50):
            with outer.transaction(), inner.transaction():
                store.journal.add("writes", 1)

    with Store(str(tmp_path)) as store, ThreadPoolExecutor(2) as pool:
        both = store.db, store.local_copy(Account(EMBEDDED)).db
        list(pool.map(write, both, both[::-1]))
        assert store.journal.mark("writes") == 100


def test_a_thread_that_keeps_the_store_is_stuck_and_others_give_up(tmp_path):
    with Store(str(tmp_path), 0.05) as store, ThreadPoolExecutor(1) as pool:
        with store.local_copy(Account(EMBEDDED)).db.transaction():
            assert pool.submit(store.lock.is_stuck, 0.05).result()
            assert isinstance(pool.submit(store.journal.marks).exception(), Busy)
        assert not pool.submit(store.lock.is_stuck, 0.05).result()


def test_reads_go_on_while_a_thread_waits_for_another_processes_write(old):
    with opened(old, STEPS[:1], 30) as database, ThreadPoolExecutor(1) as pool, closing(sqlite3.connect(old)) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting = pool.submit(database.run, "DELETE FROM notes")
        assert database.is_held(0.1) and database.value("SELECT text FROM notes") == "kept"
        other.rollback()
        assert waiting.result() == 1
