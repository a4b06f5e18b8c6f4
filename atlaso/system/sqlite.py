"""Whether the SQLite that came with this Python will do."""

import sqlite3
from contextlib import closing
from functools import cache

from atlaso.errors import StorageError

OLDEST = (3, 35)  # for RETURNING; scripts/install.py asks for the same
LACKS_LOG_FIX = (
    f"this Python's SQLite, {sqlite3.sqlite_version}, has a rare race that can damage a database with several writers, "
    "unless its vendor has patched it. atlaso works with it. To be rid of the race, install a Python with SQLite "
    "3.51.3 or later, such as a current one of uv's or conda-forge's, and run scripts/install again"
)


def has_log_fix(version: tuple[int, int, int] = sqlite3.sqlite_version_info) -> bool:
    """Says whether the race in resetting the write-ahead log is mended. scripts/install.py asks the same."""
    return version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)


@cache
def require() -> None:
    with closing(sqlite3.connect(":memory:")) as link:
        searches = link.execute("SELECT sqlite_compileoption_used('ENABLE_FTS5')").fetchone()[0]
    if sqlite3.sqlite_version_info < OLDEST or not searches:
        raise StorageError(
            f"this Python has SQLite {sqlite3.sqlite_version}{'' if searches else ' without FTS5'}, and atlaso needs "
            f"{OLDEST[0]}.{OLDEST[1]} or later with FTS5; run scripts/install again, which finds a Python that has it"
        )
