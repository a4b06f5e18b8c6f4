"""`formats/` holds a database of each released schema, as SQL text. Add one with formats/record.py; never edit one."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, inspect

from atlaso.brain.accounts import users
from atlaso.brain.db import migrations
from atlaso.brain.db.database import Database, open_database
from atlaso.brain.db.schema import metadata
from atlaso.errors import StorageError
from tests.brain.formats.record import SHOP, TOKEN
from tests.support.brain import LocalBrain, item
from tests.support.postgres import shared_server

FORMATS = sorted((Path(__file__).parent / "formats").glob("*.sql"))


@pytest.fixture(params=["sqlite", "postgres"])
def empty_url(request, tmp_path):
    return str(tmp_path / "brain.db") if request.param == "sqlite" else shared_server().empty()


def differences_from_the_code(database):
    def is_declared(name, kind, _):  # the keyword and vector tables differ by database, and are written as SQL
        return kind != "table" or not name.startswith(("index_terms", "index_vectors"))

    with database.read() as conn:
        return compare_metadata(MigrationContext.configure(conn, opts={"include_name": is_declared}), metadata)


def contents(database):
    with database.read() as conn:
        return migrations.revision_of(conn), inspect(conn).get_table_names()


def test_an_interrupted_migration_leaves_the_old_schema_and_the_next_start_ends_it(empty_url):
    with closing(Database(empty_url)) as database:
        with database.write() as conn:
            migrations.upgrade(conn, database.name, migrations.REVISIONS[0])
        users.add(database, "ada", None)
        before = contents(database)

        @event.listens_for(database.engine, "before_cursor_execute")
        def interrupt(conn, cursor, statement, *_):
            if statement.startswith("UPDATE alembic_version") and f"'{migrations.REVISIONS[-1]}'" in statement:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            database.migrate()
        assert contents(database) == before
    with closing(open_database(empty_url)) as database:
        assert users.named(database, "ada") and differences_from_the_code(database) == []


def test_a_newer_database_is_refused_unchanged_and_a_running_brain_turns_unhealthy(brain, ada, database_url):
    with brain.database.write() as conn:
        conn.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    before = contents(brain.database)
    with pytest.raises(StorageError, match=r"newer atlaso .* upgrade atlaso"):
        open_database(database_url)
    assert contents(brain.database) == before
    assert ada.get("/v1/health").status_code == 503


def test_not_a_byte_of_a_newer_sqlite_file_changes(tmp_path):
    path = tmp_path / "brain.db"
    with closing(sqlite3.connect(path)) as newer:
        newer.executescript("CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('9999')")
    before = path.read_bytes()
    with pytest.raises(StorageError, match="newer atlaso"):
        open_database(str(path))
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


def test_another_programs_database_is_refused_unchanged(empty_url):
    with closing(Database(empty_url)) as database:
        with database.write() as conn:
            conn.exec_driver_sql("CREATE TABLE users (email TEXT)")
        with pytest.raises(StorageError, match="another program"):
            database.migrate()
        assert contents(database) == (None, ["users"])


@pytest.mark.parametrize("dump", FORMATS, ids=lambda dump: dump.stem)
def test_a_stored_format_opens_with_all_that_it_held(dump, tmp_path):
    if dump.stem.endswith("sqlite"):
        url = str(tmp_path / "brain.db")
        with closing(sqlite3.connect(url)) as old:
            old.executescript(dump.read_text())
    else:
        url = shared_server().empty()
        shared_server().execute(dump.read_text(), url)
    with closing(LocalBrain(url)) as brain:
        assert differences_from_the_code(brain.database) == []
        ada = brain.client(TOKEN)
        feed = ada.get("/v1/memories/sync?bank=*").json()
        assert {record["text"]: record["retracted"] for record in feed["deposits"]} == {
            "We install with npm.": True,
            "We moved from npm to pnpm.": False,
            "Never force-push.": False,
            "Goal: 修复 the rounding bug.": False,
        }
        found = ada.post("/v1/recall", json={"q": "pnpm", "project": SHOP}).json()["results"]
        assert found[0]["text"] == "We moved from npm to pnpm."
        resent = [item("Again.", client_id=name) for name in ("pnpm", "repeat", "forgotten", "new")]
        results = ada.post("/v1/memories/batch", json={"items": resent}).json()["results"]
        assert [result["status"] for result in results] == ["duplicate", "duplicate", "rejected", "added"]
        assert len(ada.get(f"/v1/memories/sync?since={feed['next_cursor']}").json()["deposits"]) == 1


def test_the_present_schema_has_its_stored_formats():
    assert {f"{migrations.REVISIONS[-1]}-sqlite", f"{migrations.REVISIONS[-1]}-postgres"} <= {d.stem for d in FORMATS}
