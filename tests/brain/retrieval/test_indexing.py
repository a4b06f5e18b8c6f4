import json
import shutil
import threading
from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import select, update

from atlaso.brain.download import fetch_model
from atlaso.brain.retrieval import encoder
from atlaso.brain.retrieval.index import Embedded, IndexedTerms, sqlite
from atlaso.brain.retrieval.index.postgres import PostgresIndex, index_large_spaces
from atlaso.brain.retrieval.tables import entries, state
from atlaso.errors import BadInput
from atlaso.settings.table import DEFAULT_MODEL
from tests.brain.retrieval.support import PROJECT, Reader, loaded_brain, wait_until
from tests.support.brain import LocalBrain

NOTE = "the puppy sleeps in the kitchen"
BY_WORD, BY_MEANING = "kitchen", "where does our dog nap"
postgres_only = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


def vectors(brain):
    with brain.database.read() as conn:
        return conn.exec_driver_sql("SELECT entry, vector FROM index_vectors ORDER BY entry").all()


def test_without_the_model_it_works_by_keyword_and_catches_up(database_url, tmp_path):
    with loaded_brain(database_url, tmp_path / "models") as brain:
        me = Reader(brain, "ada")
        me.say(NOTE)
        assert brain.retrieval.state()["state"] == "missing"
        assert (me.found(BY_WORD), me.found(BY_MEANING)) == ([NOTE], [])

        fetch_model(DEFAULT_MODEL, tmp_path / "models")
        brain.retrieval.set_model(DEFAULT_MODEL)
        me.wait_for_indexing()
        assert brain.retrieval.state()["state"] == "ready"
        assert me.found(BY_MEANING) == [NOTE]


def test_changing_the_model_indexes_again_in_the_background(database_url, models_folder, tmp_path, monkeypatch):
    other = shutil.copytree(next(models_folder.iterdir()), tmp_path / "other")
    (other / "1_Pooling").mkdir(exist_ok=True)
    (other / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    with loaded_brain(database_url, models_folder) as brain:
        me = Reader(brain, "ada")
        me.say(NOTE)
        before, embedding, go_on = vectors(brain), threading.Event(), threading.Event()
        embed = encoder.Encoder.note

        def held(self, text):
            embedding.set()
            go_on.wait(60)
            return embed(self, text)

        monkeypatch.setattr(encoder.Encoder, "note", held)
        brain.retrieval.set_model(str(other))
        try:
            assert embedding.wait(60)
            assert (me.found(BY_WORD), brain.retrieval.pending(me.api.user_id)) == ([NOTE], 1)
        finally:
            go_on.set()
        me.wait_for_indexing()
        assert len(vectors(brain)) == 1
        assert vectors(brain) != before
        assert me.found(BY_MEANING) == [NOTE]


def test_a_damaged_model_leaves_keyword_recall(tmp_path, caplog):
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("cut short")
    with loaded_brain(str(tmp_path / "brain.db"), tmp_path, str(tmp_path)) as brain:
        me = Reader(brain, "ada")
        me.say(NOTE)
        assert (brain.retrieval.state()["state"], me.found(BY_WORD)) == ("missing", [NOTE])
    assert "does not load" in caplog.text


def test_a_name_that_is_no_model_is_explained(tmp_path):
    with pytest.raises(BadInput, match="embedding_model"):
        fetch_model("minilm", tmp_path)


def test_terms_from_another_release_are_made_again(database_url):
    with closing(LocalBrain(database_url)) as brain:
        me = Reader(brain, "ada")
        me.say(NOTE)
        with brain.database.write() as conn:
            conn.execute(update(state).values(terms_version="0.0"))
            conn.execute(update(entries).values(terms="obsolete"))
        LocalBrain(database_url).close()
        assert me.given("is the puppy in the kitchen") == [NOTE]


def test_vectors_are_found_as_they_are_added(database_url):
    stored = np.random.default_rng(0).integers(-127, 127, (50, 2, 384), np.int8)  # two passages each
    with closing(LocalBrain(database_url)) as brain:
        index = PostgresIndex() if brain.database.is_postgres else sqlite.SqliteIndex()
        Reader(brain, "ada").say(*["filler"] * 50, tags=["manual"])
        with brain.database.write() as conn:
            rows = conn.execute(select(entries.c.id, entries.c.space).order_by(entries.c.id)).all()
            items, spaces = [Embedded(*row, pair) for row, pair in zip(rows, stored, strict=True)], [rows[0].space]
            assert index.nearest(conn, spaces, stored[0][0], 1, None) == []
            for added in (items[:30], items[30:]):
                index.add_vectors(conn, added)
                for item in added[::7]:
                    assert index.nearest(conn, spaces, item.vectors[1], 1, None) == [item.entry]
            evens = [item.entry for item in items[::2]]
            assert set() < set(index.nearest(conn, spaces, stored[1][0], 3, evens)) < set(evens)
            assert index.nearest(conn, spaces, stored[1][0], 3, []) == []
            for passage in stored[0]:
                found = index.cosines(conn, [*evens[:2], 10**6], [passage])
                assert found.keys() == set(evens[:2])
                assert found[evens[0]] == pytest.approx(1, abs=1e-4)
                assert found[evens[1]] < 0.3


@postgres_only
def test_a_small_user_is_not_starved_in_a_large_table(database_url, models_folder):
    with loaded_brain(database_url, models_folder) as brain:
        small, large = Reader(brain, "small"), Reader(brain, "large")
        small.say(NOTE)
        large.say(BY_MEANING)
        with brain.database.write() as conn:  # each is nearer to the query than anything of the small user's
            newest = "SELECT * FROM index_vectors ORDER BY entry DESC LIMIT 1"
            conn.exec_driver_sql(f"INSERT INTO index_vectors SELECT v.* FROM ({newest}) v, generate_series(1, 20000)")
            conn.exec_driver_sql("ANALYZE index_vectors")
        assert small.found(BY_MEANING) == [NOTE]


@postgres_only
def test_a_large_space_gets_an_index_of_its_own_until_it_is_gone(database_url):
    stored, index = np.random.default_rng(0).integers(-127, 127, (101, 384), np.int8), PostgresIndex()
    scans = "SELECT indexrelname FROM pg_stat_user_indexes WHERE starts_with(indexrelname, 'index_vectors_near')"
    with closing(LocalBrain(database_url)) as brain, brain.database.read() as conn:
        large = Reader(brain, "large")
        large.say(*["filler"] * 100, tags=["manual"])
        Reader(brain, "small").say(NOTE)
        rows = conn.execute(select(entries.c.id, entries.c.space).order_by(entries.c.id)).all()
        index.add_vectors(conn, [Embedded(*row, vector[None]) for row, vector in zip(rows, stored, strict=True)])
        index_large_spaces(conn, 384, large=100)
        (name,) = conn.exec_driver_sql(scans).scalars()
        conn.exec_driver_sql("BEGIN; SET LOCAL enable_sort = off")
        assert index.nearest(conn, [rows[0].space], stored[7], 1, None) == [rows[7].id]
        assert index.nearest(conn, [rows[100].space], stored[7], 5, None) == [rows[100].id]
        assert conn.exec_driver_sql(f"SELECT pg_stat_get_xact_numscans('{name}'::regclass)").scalar() == 1
        assert len(index.nearest(conn, [rows[0].space], stored[7], 60, None)) == 60  # pgvector's default stops at 40
        conn.exec_driver_sql("COMMIT")
        large.api.ask("/v1/memories/forget", project=PROJECT)
        index_large_spaces(conn, 384, large=100)
        assert not conn.exec_driver_sql(scans).all()


@postgres_only
def test_a_space_is_claimed_by_one_brain_at_a_time(database_url):
    with closing(LocalBrain(database_url)) as brain, brain.database.read() as waiting:
        with brain.database.read() as working, brain.database.read() as other:
            assert PostgresIndex().claim(working, 1)
            assert not PostgresIndex().claim(other, 1)
        assert PostgresIndex().claim(waiting, 1)


def test_several_brains_index_each_note_once(database_url, models_folder):
    with loaded_brain(database_url, models_folder) as one, loaded_brain(database_url, models_folder) as other:
        me = Reader(one, "ada")
        me.api.store(*(me.note(f"widget {n} is blue", tags=["manual"]) for n in range(70)))
        me.api.store(me.note("we use npm"), me.note("we moved from npm to pnpm"))
        wait_until(lambda: not other.retrieval.pending(me.api.user_id) + one.retrieval.pending(me.api.user_id))
        indexed = [entry for entry, _ in vectors(one)]
        assert len(indexed) == len(set(indexed)) == 72
        assert me.replaced() == {"we use npm": "we moved from npm to pnpm"}


@postgres_only
def test_a_brain_takes_over_what_another_left(database_url, models_folder, monkeypatch):
    monkeypatch.setattr("atlaso.brain.retrieval.indexer.POLL_SECONDS", 0.05)
    with loaded_brain(database_url, models_folder) as survivor:
        with closing(LocalBrain(database_url)) as gone:
            Reader(gone, "ada").say(NOTE)
        wait_until(lambda: vectors(survivor))


def test_a_word_that_was_common_is_looked_up_afresh_once_its_holders_are_gone(database_url):
    with closing(LocalBrain(database_url)) as brain:
        index = PostgresIndex() if brain.database.is_postgres else sqlite.SqliteIndex()
        Reader(brain, "ada").say(*["filler"] * 5, "filler and more", tags=["manual"])
        with brain.database.write() as conn:
            rows = conn.execute(select(entries.c.id, entries.c.space).order_by(entries.c.id)).all()
            for _ in range(2):
                common, absent = index.postings(conn, [rows[0].space], ["filler", "absent"], 3)
                assert (len(set(common) & {row.id for row in rows}), absent) == (3, [])
            assert len(index.postings(conn, [rows[0].space], ["filler"], 10)[0]) == 6
            index.remove_terms(conn, [IndexedTerms(*row, ["filler"]) for row in rows[:5]])
            assert index.postings(conn, [rows[0].space], ["filler"], 3) == [[rows[5].id]]
