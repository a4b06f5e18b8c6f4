"""The episodes that a slow note writer has yet to read. It holds ids and no text."""

import json
import time
from collections.abc import Sequence
from typing import NamedTuple

from atlaso.store.database import Database
from atlaso.store.sessions import CaptureSettings, Origin

QUIET_SECONDS = 120  # a session is read once it has been quiet for this long
MAX_WAITING = 50_000
_LONGEST_PAUSE = 86_400


class Unread(NamedTuple):
    """Episodes of one session, oldest first."""

    origin: Origin
    ids: list[str]
    due: float
    attempts: int


class Backlog:
    """One account's share of the queue."""

    def __init__(self, db: Database, account: str) -> None:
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

    def next(self, now: float, limit: int, tools: Sequence[str]) -> Unread | None:
        """From the latest session that is due. What has failed goes last and alone, so it holds up nothing else."""
        first = self._db.row(
            """SELECT * FROM backlog WHERE account = ? AND due <= ? AND tool IN (SELECT value FROM json_each(?))
            ORDER BY attempts, due DESC, at LIMIT 1""",
            *(self._account, now, json.dumps(tools)),
        )
        if not first:
            return None
        rows = self._db.rows(
            f"""SELECT id, due FROM backlog WHERE {_CHAT} AND labels = ? AND attempts = ? AND due <= ?
            ORDER BY at LIMIT ?""",
            *(self._account, first["tool"], first["session"], first["labels"], first["attempts"], now),
            1 if first["attempts"] > 1 else limit,  # one failure is more often the writer's than an episode's
        )
        origin = Origin(first["tool"], first["session"], CaptureSettings.load(first["labels"]))
        return Unread(origin, [row["id"] for row in rows], max(row["due"] for row in rows), first["attempts"])

    def done(self, unread: Unread) -> None:
        """An episode that was revised while it was being read stays."""
        self._db.run(f"DELETE FROM backlog WHERE {_NAMED} AND due <= ?", *self._named(unread), unread.due)

    def postpone(self, unread: Unread) -> None:
        due = time.time() + min(_LONGEST_PAUSE, 60 * 4**unread.attempts)
        self._db.run(f"UPDATE backlog SET attempts = attempts + 1, due = ?3 WHERE {_NAMED}", *self._named(unread), due)

    def next_due(self, tools: Sequence[str]) -> float | None:
        sql = "SELECT min(due) FROM backlog WHERE account = ? AND tool IN (SELECT value FROM json_each(?))"
        due: float | None = self._db.value(sql, self._account, json.dumps(tools))
        return due

    def counts(self) -> dict[str, int]:
        """By tool."""
        return self._db.pairs("SELECT tool, count(*) FROM backlog WHERE account = ? GROUP BY tool", self._account)

    def _named(self, unread: Unread) -> tuple[str, str]:
        return self._account, json.dumps(unread.ids)


_CHAT = "account = ?1 AND tool = ?2 AND session = ?3"
_NAMED = "account = ?1 AND id IN (SELECT value FROM json_each(?2))"
