"""The episodes that a slow note writer has yet to read. It holds ids and no text."""

import json
import sqlite3
import time
from collections.abc import Sequence
from typing import NamedTuple

from atlaso.store.database import DeviceDatabase
from atlaso.store.sessions import CaptureSettings, Origin

QUIET_SECONDS = 300  # a session is read once it has been quiet for this long
MAX_WAITING = 50_000
RECENT_SECONDS = 7 * 86_400
_MOST_AT_ONCE = 40
_LONGEST_PAUSE = 86_400


class Unread(NamedTuple):
    """Episodes of one session, oldest first."""

    origin: Origin
    ids: list[str]
    due: float
    attempts: int


class Backlog:
    """One account's share of the queue."""

    def __init__(self, db: DeviceDatabase, account: str) -> None:
        self._db, self._account = db, account

    def add(self, origin: Origin, id_: str, at: float, quiet_from: float | None = None) -> None:
        """Also puts off the rest of the session, which is not quiet yet."""
        due, chat = (quiet_from or at) + QUIET_SECONDS, (self._account, origin.tool, origin.session)
        with self._db.transaction():
            pk = self._db.value(
                """REPLACE INTO backlog (account, tool, session, id, labels, at, due)
                VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING pk""",
                *(*chat, id_, origin.settings.dump(), at, due),
            )
            self._db.run(f"UPDATE backlog SET due = ?4 WHERE {_CHAT} AND due < ?4", *chat, due)
            self._db.run("DELETE FROM backlog WHERE pk <= ?", pk - MAX_WAITING)

    def next(self, tools: Sequence[str], since: float = 0) -> Unread | None:
        """Recent sessions come before history, and each in the order of events. What has failed goes last."""
        first = self._db.row(
            f"SELECT * FROM backlog WHERE {_OF_TOOLS} AND due <= ? AND at >= ? ORDER BY attempts, at < ?, at LIMIT 1",
            *(self._account, json.dumps(tools), time.time(), since, time.time() - RECENT_SECONDS),
        )
        if not first:
            return None
        rows = self._db.rows(
            f"""SELECT id, due FROM backlog WHERE {_CHAT} AND labels = ? AND attempts = ? AND due <= ?
            ORDER BY at LIMIT ?""",
            *(self._account, first["tool"], first["session"], first["labels"], first["attempts"], time.time()),
            max(1, _MOST_AT_ONCE >> 2 * first["attempts"]),  # fewer after each failure, down to the one that fails
        )
        return Unread(_origin(first), [row["id"] for row in rows], max(row["due"] for row in rows), first["attempts"])

    def gone_quiet(self, tools: Sequence[str], after: float, until: float) -> list[Origin]:
        sql = f"SELECT *, max(at) FROM backlog WHERE {_OF_TOOLS} AND due > ? AND due <= ? GROUP BY tool, session"
        return [_origin(row) for row in self._db.rows(sql, self._account, json.dumps(tools), after, until)]

    def hurry(self, tools: Sequence[str]) -> None:
        sql = f"UPDATE backlog SET due = ?3 WHERE {_OF_TOOLS} AND due > ?3"
        self._db.run(sql, self._account, json.dumps(tools), time.time())

    def done(self, unread: Unread) -> None:
        """An episode that was revised while it was being read stays."""
        self._db.run(f"DELETE FROM backlog WHERE {_NAMED} AND due <= ?", *self._named(unread), unread.due)

    def postpone(self, unread: Unread, seconds: float) -> None:
        self._db.run(f"UPDATE backlog SET due = ?3 WHERE {_NAMED}", *self._named(unread), time.time() + seconds)

    def count_failure(self, unread: Unread) -> None:
        """For a failure that these very episodes may have caused."""
        self._db.run(f"UPDATE backlog SET attempts = attempts + 1 WHERE {_NAMED}", *self._named(unread))
        self.postpone(unread, min(_LONGEST_PAUSE, 300 * 4 ** min(unread.attempts, 9)))

    def counts(self) -> dict[str, int]:
        """By tool."""
        return self._db.pairs("SELECT tool, count(*) FROM backlog WHERE account = ? GROUP BY tool", self._account)

    def _named(self, unread: Unread) -> tuple[str, str]:
        return self._account, json.dumps(unread.ids)


def _origin(row: sqlite3.Row) -> Origin:
    return Origin(row["tool"], row["session"], CaptureSettings.load(row["labels"]))


_OF_TOOLS = "account = ?1 AND tool IN (SELECT value FROM json_each(?2))"
_CHAT = "account = ?1 AND tool = ?2 AND session = ?3"
_NAMED = "account = ?1 AND id IN (SELECT value FROM json_each(?2))"
