"""The episodes that the session writer has yet to read, and the log of its work. Neither holds a chat's text."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypedDict

from atlaso.records import timestamp
from atlaso.records.visibility import View
from atlaso.store.counts import Counts
from atlaso.store.database import DeviceDatabase
from atlaso.store.journal import Journal
from atlaso.store.sessions import IN_VIEW, PROJECT, CaptureSettings, Origin

# Seconds until a chat is read: once it is quiet, after the user has corrected the agent, and after its end.
QUIET_SECONDS, AFTER_A_CORRECTION, AFTER_THE_END = 300, 45, 5
MAX_WAITING = 50_000
RECENT_SECONDS = 7 * 86_400
_MOST_AT_ONCE = 40
_LONGEST_PAUSE = 86_400
_TIDYINGS_KEPT_SECONDS = 30 * 86_400
_REFUSALS_SHOWN_SECONDS, _MOST_REFUSALS = 7 * 86_400, 20
_AGREED_SINCE, _DROPPED = "writer-reads-since", "dropped-note:"  # marks in the journal

_OF_TOOLS = "account = ?1 AND tool IN ?2"
_CHAT = "account = ?1 AND tool = ?2 AND session = ?3"
_NAMED = "account = ?1 AND id IN ?2"


class Unread(NamedTuple):
    """Episodes of one session, oldest first."""

    origin: Origin
    ids: list[str]
    due: float
    attempts: int
    refusals: Mapping[str, str]  # by id, for those that are read a second time


class WaitingChat(NamedTuple):
    tool: str
    session: str
    project: str
    episodes: int


class Backlog:
    """One account's share of the queue."""

    def __init__(self, db: DeviceDatabase, account: str) -> None:
        self._db, self._account = db, account

    def add(self, origin: Origin, id_: str, at: float) -> None:
        """Adds a turn that has just closed, and puts off the rest of its chat, which is not quiet yet."""
        due = time.time() + QUIET_SECONDS
        with self._db.transaction():
            self._insert("REPLACE", origin, id_, at, due)
            sql = f"UPDATE backlog SET due = ?4 WHERE {_CHAT} AND +due < ?4 AND NOT urgent"
            self._db.run(sql, self._account, origin.tool, origin.session, due)

    def add_past(self, origin: Origin, id_: str, at: float) -> None:
        self._insert("INSERT OR IGNORE", origin, id_, at, at + QUIET_SECONDS)

    def read_soon(self, origin: Origin, seconds: float) -> None:
        """Has what waits of a chat read after so many seconds, however the chat goes on."""
        sql = f"UPDATE backlog SET due = iif(urgent, min(due, ?4), ?4), urgent = 1 WHERE {_CHAT} AND NOT attempts"
        self._db.run(sql, self._account, origin.tool, origin.session, time.time() + seconds)

    def read_again(self, refusals: Mapping[str, str]) -> None:
        sql = "UPDATE backlog SET refusal = ?, urgent = 1 WHERE account = ? AND id = ?"
        for id_, reason in refusals.items():
            self._db.run(sql, reason, self._account, id_)

    def read_unasked_since(self) -> float:
        """Older chats, as from an import, spend the user's quota only once the user has agreed, or runs `sync`."""
        agreed = Journal(self._db).mark(_AGREED_SINCE)
        return min(time.time() - RECENT_SECONDS, float("inf") if agreed is None else agreed)

    def agree_to_read_since(self, moment: float) -> None:
        Journal(self._db).stamp(_AGREED_SINCE, moment)

    def next(self, tools: Sequence[str], since: float = 0, view: View | None = None) -> Unread | None:
        """Recent sessions come before history, and each in the order of events. What has failed goes last."""
        now = time.time()
        first = self._db.row(
            f"""SELECT * FROM backlog WHERE {_OF_TOOLS} AND due <= ?3 AND at >= ?4 AND (? OR {IN_VIEW})
            ORDER BY attempts, at < ?, at LIMIT 1""",
            *(self._account, tools, now, since, view is None, view and view.project, view and view.bank),
            now - RECENT_SECONDS,
        )
        if not first:
            return None
        rows = self._db.rows(
            f"""SELECT id, due, refusal FROM backlog WHERE {_CHAT} AND labels = ? AND attempts = ? AND +due <= ?
            ORDER BY at LIMIT ?""",
            *(self._account, first["tool"], first["session"], first["labels"], first["attempts"], now),
            max(1, _MOST_AT_ONCE // 4 ** first["attempts"]),  # fewer after each failure, down to the one that fails
        )
        ids, due = [row["id"] for row in rows], max(row["due"] for row in rows)
        refusals = {row["id"]: row["refusal"] for row in rows if row["refusal"]}
        origin = Origin(first["tool"], first["session"], CaptureSettings.load(first["labels"]))
        return Unread(origin, ids, due, first["attempts"], refusals)

    def next_due(self) -> float | None:
        """Gives the time at which more comes due."""
        sql = "SELECT min(due) FROM backlog WHERE account = ? AND due > ?"
        return self._db.number(sql, self._account, time.time())

    def hurry(self, tools: Sequence[str]) -> None:
        sql = f"UPDATE backlog SET due = ?3 WHERE {_OF_TOOLS} AND due > ?3"
        self._db.run(sql, self._account, tools, time.time())

    def done(self, unread: Unread) -> None:
        """An episode that was revised while it was being read stays."""
        self._db.run(f"DELETE FROM backlog WHERE {_NAMED} AND due <= ?", self._account, unread.ids, unread.due)

    def postpone(self, unread: Unread, seconds: float) -> None:
        self._db.run(f"UPDATE backlog SET due = ?3 WHERE {_NAMED}", self._account, unread.ids, time.time() + seconds)

    def count_failure(self, unread: Unread) -> None:
        """Counts a failure that these very episodes may have caused."""
        self._db.run(f"UPDATE backlog SET attempts = attempts + 1 WHERE {_NAMED}", self._account, unread.ids)
        self.postpone(unread, min(_LONGEST_PAUSE, 300 * 4 ** min(unread.attempts, 9)))

    def counts(self) -> dict[str, int]:
        """Counts the waiting episodes by tool."""
        return self._db.pairs("SELECT tool, count(*) FROM backlog WHERE account = ? GROUP BY tool", self._account)

    def count_in(self, view: View, tools: Sequence[str]) -> int:
        sql = f"SELECT count(*) FROM backlog WHERE {_OF_TOOLS} AND {IN_VIEW}"
        return int(self._db.value(sql, self._account, tools, view.project, view.bank))

    def chats(self, since: float = 0, until: float = float("inf")) -> list[WaitingChat]:
        """Gives the chats of which episodes of that time wait."""
        sql = f"""SELECT tool, session, {PROJECT}, count(*) FROM backlog
            WHERE account = ? AND at >= ? AND at < ? GROUP BY tool, session"""
        return [WaitingChat(*row) for row in self._db.rows(sql, self._account, since, until)]

    def remove(self, ids: Sequence[str]) -> None:
        self._db.run(f"DELETE FROM backlog WHERE {_NAMED}", self._account, ids)

    def leave_out(self, project: str, since: float = 0, until: float = float("inf")) -> None:
        """What waits of this project, from that time, will not be read."""
        sql = f"DELETE FROM backlog WHERE account = ? AND {PROJECT} = ? AND at >= ? AND at < ?"
        self._db.run(sql, self._account, project, since, until)

    def _insert(self, verb: str, origin: Origin, id_: str, at: float, due: float) -> None:
        if origin.settings.scripted:
            return
        pk = self._db.value(
            f"""{verb} INTO backlog (account, tool, session, id, labels, at, due)
            VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING pk""",
            *(self._account, origin.tool, origin.session, id_, origin.settings.dump(), at, due),
        )
        self._db.run("DELETE FROM backlog WHERE pk <= ?", (pk or 0) - MAX_WAITING)


class WriterUse(NamedTuple):
    calls: int
    tokens: int


class LoggedRefusal(TypedDict):
    at: str
    session: str
    reason: str


class Tidied(NamedTuple):
    pk: int
    at: float
    made: list[str]  # ids
    removed: list[str]


class WriterLog:
    """One account's share. Use is counted for the whole device, since the quota is not the account's."""

    def __init__(self, db: DeviceDatabase, account: str) -> None:
        self._db, self._account = db, account

    def use_today(self) -> WriterUse:
        today = time.strftime("%Y-%m-%d")
        sql = """SELECT total(writer_calls), total(writer_tokens) FROM counts
            WHERE date(at, 'unixepoch', 'localtime') = ?"""
        return WriterUse(*map(int, self._db.rows(sql, today)[0]))

    def count_call(self, tokens: int) -> None:
        Counts(self._db, self._account).add(writer_calls=1, writer_tokens=tokens)

    def count_tokens(self, tokens: int) -> None:
        """Adds an answer that came later than its call was counted."""
        Counts(self._db, self._account).add(writer_tokens=tokens)

    def add_refusal(self, session: str, reason: str) -> None:
        sql = "INSERT INTO writer_refusals (account, at, session, reason) VALUES (?, ?, ?, ?) RETURNING pk"
        pk = self._db.value(sql, self._account, time.time(), session, reason)
        self._db.run("DELETE FROM writer_refusals WHERE pk <= ?", pk - _MOST_REFUSALS)

    def refusals(self) -> list[LoggedRefusal]:
        """Gives those of the last week, the latest first."""
        sql = "SELECT at, session, reason FROM writer_refusals WHERE account = ? AND at > ? ORDER BY pk DESC"
        rows = self._db.rows(sql, self._account, time.time() - _REFUSALS_SHOWN_SECONDS)
        return [LoggedRefusal(at=timestamp(at), session=session, reason=reason) for at, session, reason in rows]

    def add_dropped(self, id_: str) -> None:
        Journal(self._db).stamp(f"{_DROPPED}{id_}")

    def dropped(self) -> dict[str, float]:
        """Gives the ids of the notes that the user has dropped, each with the time of that."""
        marks = Journal(self._db).marks()
        return {name.removeprefix(_DROPPED): at for name, at in marks.items() if name.startswith(_DROPPED)}

    def tidied_until(self, view: View) -> float:
        """Gives the time at which the latest note that a tidying has seen was stored."""
        return Journal(self._db).mark(self._mark(view)) or 0

    def set_tidied_until(self, view: View, at: float) -> None:
        Journal(self._db).stamp(self._mark(view), at)

    def add_tidying(self, view: View, made: list[str], removed: list[str]) -> None:
        self._db.run("DELETE FROM tidyings WHERE at < ?", time.time() - _TIDYINGS_KEPT_SECONDS)
        labels = json.dumps({"project": view.project, "bank": view.bank})
        sql = "INSERT INTO tidyings (account, labels, at, made, removed) VALUES (?, ?, ?, ?, ?)"
        self._db.run(sql, self._account, labels, time.time(), made, removed)

    def last_tidying(self, view: View) -> Tidied | None:
        sql = f"SELECT * FROM tidyings WHERE account = ? AND {IN_VIEW} ORDER BY pk DESC"
        row = self._db.row(sql, self._account, view.project, view.bank)
        return Tidied(row["pk"], row["at"], json.loads(row["made"]), json.loads(row["removed"])) if row else None

    def remove_tidying(self, tidied: Tidied) -> None:
        self._db.run("DELETE FROM tidyings WHERE pk = ?", tidied.pk)

    def _mark(self, view: View) -> str:
        return f"tidied:{self._account}:{view.bank or ''}:{view.project}"
