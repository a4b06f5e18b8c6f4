import pytest
from sqlalchemy import exc, text

from tests.support.postgres import shared_server


def test_an_error_holds_no_value(database):
    with pytest.raises(exc.DBAPIError) as raised, database.read() as conn:
        conn.execute(text("SELECT nothing_such FROM users WHERE name = :name"), {"name": "zebrafinch"})
    assert "zebrafinch" not in str(raised.value)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_connection_that_the_server_has_ended_is_replaced_unnoticed(database):
    with database.read() as conn:
        pid = conn.scalar(text("SELECT pg_backend_pid()"))
    shared_server().execute(f"SELECT pg_terminate_backend({pid}, 60000)")
    with database.read() as conn:
        assert conn.scalar(text("SELECT pg_backend_pid()")) != pid
