"""What the session writer has spent, what was refused of its answers, and what it tidied. It holds no chat."""

import json
import time
from typing import NamedTuple, TypedDict

from atlaso.records import timestamp
from atlaso.records.visibility import View
from atlaso.store.database import DeviceDatabase
from atlaso.store.journal import Journal

_KEPT_SECONDS = 30 * 86_400
_REFUSALS_SHOWN_SECONDS, _MOST_REFUSALS = 7 * 86_400, 20
_DROPPED = "dropped-note:"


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
        row = self._db.row("SELECT calls, tokens FROM writer_use WHERE day = ?", _today())
        return WriterUse(*row) if row else WriterUse(0, 0)

    def count_call(self, tokens: int) -> None:
        sql = """INSERT INTO writer_use VALUES (?, 1, ?)
            ON CONFLICT DO UPDATE SET calls = calls + 1, tokens = tokens + ?2"""
        self._db.run(sql, _today(), tokens)

    def count_tokens(self, tokens: int) -> None:
        """Adds an answer that came later than its call was counted."""
        sql = "INSERT INTO writer_use VALUES (?, 0, ?) ON CONFLICT DO UPDATE SET tokens = tokens + ?2"
        self._db.run(sql, _today(), tokens)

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
        self._db.run("DELETE FROM tidyings WHERE at < ?", time.time() - _KEPT_SECONDS)
        self._db.run(
            "INSERT INTO tidyings (account, labels, at, made, removed) VALUES (?, ?, ?, ?, ?)",
            *(self._account, json.dumps({"project": view.project, "bank": view.bank}), time.time()),
            *(json.dumps(made), json.dumps(removed)),
        )

    def last_tidying(self, view: View) -> Tidied | None:
        row = self._db.row(
            """SELECT pk, at, made, removed FROM tidyings WHERE account = ?
            AND json_extract(labels, '$.project') = ? AND json_extract(labels, '$.bank') IS ? ORDER BY pk DESC""",
            *(self._account, view.project, view.bank),
        )
        return Tidied(row["pk"], row["at"], json.loads(row["made"]), json.loads(row["removed"])) if row else None

    def remove_tidying(self, tidied: Tidied) -> None:
        self._db.run("DELETE FROM tidyings WHERE pk = ?", tidied.pk)

    def _mark(self, view: View) -> str:
        return f"tidied:{self._account}:{view.bank or ''}:{view.project}"


def _today() -> str:
    return time.strftime("%Y-%m-%d")
