import random

import pytest
from sqlalchemy import exc, insert, select, text

from atlaso.brain.db.prepared import Among, Prepared, fetch
from atlaso.brain.db.schema import users
from tests.support.postgres import shared_server

BY_NAME = Prepared(select(users.c.name).where(Among(users.c.name, "names")))
PIECES = ['"', "\\", ",", "{", "}", " ", "'", "NULL", "%s", "%(a)s", "$1", "?", "\n", "é", "库", "🙂", "a"]


def test_any_text_in_a_list_stays_text(database):
    dice = random.Random(1)
    names = sorted({"".join(dice.choices(PIECES, k=dice.randrange(4))) for _ in range(300)})
    with database.write() as conn:
        conn.execute(insert(users), [{"id": str(n), "name": name, "created_at": ""} for n, name in enumerate(names)])
        for length in (0, 1, 2, 5, 30) * 8:
            wanted = dice.sample(names, length)
            assert sorted(name for (name,) in BY_NAME.rows(conn, names=wanted)) == sorted(wanted)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_list_is_looked_up_by_index(database):
    with database.read() as conn:
        sql = select(users).where(Among(users.c.name, "names")).compile(conn)
        plan = [step for *_, step in fetch(conn, f"EXPLAIN QUERY PLAN {sql}", ["[]"])]
    assert plan[0].startswith("SEARCH users USING INDEX")


def test_an_error_is_sqlalchemys_and_holds_no_value(database):
    with pytest.raises(exc.DBAPIError) as raised, database.read() as conn:
        Prepared(text("SELECT nothing_such FROM users WHERE name = :name")).rows(conn, name="zebrafinch")
    assert "zebrafinch" not in str(raised.value)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_connection_that_the_server_has_ended_is_replaced_unnoticed(database):
    with database.read() as conn:
        ((pid,),) = fetch(conn, "SELECT pg_backend_pid()")
    shared_server().execute(f"SELECT pg_terminate_backend({pid}, 60000)")
    with database.read() as conn:
        assert fetch(conn, "SELECT pg_backend_pid()") != [(pid,)]
