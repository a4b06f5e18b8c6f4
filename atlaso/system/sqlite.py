"""Whether the SQLite that came with this Python will do."""

import sqlite3
from contextlib import closing
from functools import cache

from atlaso.errors import StorageError

OLDEST = (3, 35)  # for RETURNING; scripts/install.py asks for the same


@cache
def require() -> None:
    with closing(sqlite3.connect(":memory:")) as link:
        searches = link.execute("SELECT sqlite_compileoption_used('ENABLE_FTS5')").fetchone()[0]
    if sqlite3.sqlite_version_info < OLDEST or not searches:
        raise StorageError(
            f"this Python has SQLite {sqlite3.sqlite_version}{'' if searches else ' without FTS5'}, and atlaso needs "
            f"{OLDEST[0]}.{OLDEST[1]} or later with FTS5; run scripts/install again, which finds a Python that has it"
        )
