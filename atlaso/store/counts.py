"""What the memory has lately done on this device: a row of numbers for each event, and no text."""

import time

from atlaso.records import week
from atlaso.store.database import DeviceDatabase
from atlaso.store.journal import Journal

_KEPT_SECONDS = (week.DAYS + 1) * 86_400


class Counts:
    """One account's share."""

    def __init__(self, db: DeviceDatabase, account: str) -> None:
        self._db, self._account, self._sent = db, account, f"counts-sent:{account}"

    def add(self, *, once_for: str | None = None, lock_timeout: float | None = None, **amounts: int) -> None:
        """Of the events that have the same `once_for`, only the first counts."""
        if not any(amounts.values()):
            return
        names, places = ", ".join(amounts), ", ?" * len(amounts)
        sql = f"INSERT OR IGNORE INTO counts (account, at, once_for, {names}) VALUES (?, ?, ?{places})"
        with self._db.transaction(lock_timeout):
            self._db.run(sql, self._account, time.time(), once_for, *amounts.values())

    def by_day(self) -> list[week.Day]:
        sums = ", ".join(f"sum({name}) AS {name}" for name in week.ON_A_DEVICE)
        sql = f"SELECT date(at, 'unixepoch') AS day, {sums} FROM counts WHERE account = ? GROUP BY 1"
        found = {row["day"]: dict(row) for row in self._db.rows(sql, self._account)}
        return [found.get(day, {"day": day, **dict.fromkeys(week.ON_A_DEVICE, 0)}) for day in week.dates()]

    def last_unsent(self) -> int | None:
        """Gives the number of the latest event, if the brain has yet to hear of it."""
        sql = "SELECT max(pk) FROM counts WHERE account = ? AND pk > ?"
        last: int | None = self._db.value(sql, self._account, Journal(self._db).mark(self._sent) or 0)
        return last

    def mark_sent(self, last: int) -> None:
        Journal(self._db).stamp(self._sent, last)
        self._db.run("DELETE FROM counts WHERE at < ?", time.time() - _KEPT_SECONDS)

    def counter(self) -> str:
        """Names this file to the brain. A device's id would not do: it may change, or serve several machines."""
        return str(self._db.value("SELECT id FROM counter"))
