"""The schema's history: an append-only chain of Alembic revisions, each in a file that starts with its number."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect

from atlaso.errors import StorageError

FOLDER = Path(__file__).parent
REVISIONS = sorted(file.name[:4] for file in (FOLDER / "versions").glob("[0-9][0-9][0-9][0-9]_*.py"))

_ADVISORY_LOCK = 0x61746C61736F  # "atlaso"
_alembic_in_use = threading.Lock()  # its `op` and `context` are globals


def revision_of(conn: Connection) -> str | None:
    if not inspect(conn).has_table("alembic_version"):
        return None
    return conn.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def is_current(conn: Connection, name: str) -> bool:
    """Answers without Alembic, whose import would slow every start."""
    found = revision_of(conn)
    require_known(found, name)
    return found == REVISIONS[-1]


def require_known(revision: str | None, name: str) -> None:
    if revision is not None and revision not in REVISIONS:
        raise StorageError(f"{name} is from a newer atlaso (schema {revision}) and was left as it is; upgrade atlaso")


def upgrade(conn: Connection, name: str, revision: str = "head") -> None:
    """Runs inside the caller's transaction, so an interruption leaves the old schema whole."""
    from alembic import command
    from alembic.config import Config

    if conn.dialect.name == "postgresql":  # brains that start together take turns, however long a migration runs
        conn.exec_driver_sql("SET LOCAL lock_timeout = 0")
        conn.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
    if is_current(conn, name):
        return
    tables = inspect(conn).get_table_names()
    if tables and revision_of(conn) is None:
        raise StorageError(
            f"{name} holds another program's tables, such as {tables[0]}; give the brain its own database"
        )
    config = Config(attributes={"connection": conn})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    with _alembic_in_use:
        command.upgrade(config, revision)
