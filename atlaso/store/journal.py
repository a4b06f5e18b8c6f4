"""What `status`, `why` and notices tell the user: when things last happened, what is wrong, what was injected."""

import json
import time
from collections.abc import Callable
from typing import TypedDict

from atlaso.records import HeldBack
from atlaso.store.database import DeviceDatabase

KEPT_INJECTIONS = 50


class Given(TypedDict):
    id: str
    score: float | None


class Injection(TypedDict):
    """It names notes by id alone, so that a forgotten note's text is not left here."""

    at: str
    tool: str
    project: str
    session: str
    prompt: str | None  # None for a briefing
    source: str
    given: list[Given]
    held_back: list[HeldBack]


class Journal:
    def __init__(self, db: DeviceDatabase) -> None:
        self._db = db

    def stamp(self, name: str, at: float | None = None) -> None:
        self._db.run("INSERT OR REPLACE INTO marks VALUES (?, ?)", name, time.time() if at is None else at)

    def rising(self, name: str) -> int:
        """Gives a higher number each time. It follows the clock, so it also rises after this file was lost."""
        sql = "INSERT INTO marks VALUES (?, ?) ON CONFLICT DO UPDATE SET value = max(value + 1, ?2) RETURNING value"
        return int(self._db.value(sql, name, int(time.time() - 1_700_000_000)))

    def add(self, name: str, amount: int) -> None:
        sql = "INSERT INTO marks VALUES (?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value"
        self._db.run(sql, name, amount)

    def mark(self, name: str) -> float | None:
        return self._db.number("SELECT value FROM marks WHERE name = ?", name)

    def marks(self) -> dict[str, float]:
        return self._db.pairs("SELECT name, value FROM marks")

    def claim(self, name: str, every: float) -> bool:
        """Returns True for one caller in each period, whichever process it is in."""
        # A mark from the future was left by a wrong clock.
        sql = "INSERT INTO marks VALUES (?, ?) ON CONFLICT DO UPDATE SET value = ?2 WHERE abs(value - ?2) > ?"
        return bool(self._db.run(sql, name, time.time(), every))

    def release_claims(self, prefix: str) -> None:
        self._db.run("DELETE FROM marks WHERE substr(name, 1, ?) = ?", len(prefix), prefix)

    def report(self, name: str, message: str, tell_after: float = 0) -> None:
        """The user hears of a fault once, if it lasts for `tell_after` seconds."""
        sql = "INSERT INTO faults (name, message, tell_at) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET message = ?2"
        self._db.run(sql, name, message, time.time() + tell_after)

    def tell_once(self, message: str) -> None:
        """Tells of a mishap that is over, and so is no fault once the user has heard of it."""
        self.report(f"once:{message}", message)

    def tell_news(self, message: str) -> None:
        """Tells once of something that went as it should, and so is never among the faults."""
        self.report(f"once:news:{message}", message)

    def resolve(self, *names: str) -> None:
        self._db.run("DELETE FROM faults WHERE name IN ?", names)

    def faults(self) -> dict[str, str]:
        return self._db.pairs("SELECT name, message FROM faults WHERE name NOT LIKE 'once:news:%'")

    def take_notices(self, *, early: bool) -> list[str]:
        """`early` also takes the faults that have not lasted yet."""
        due = float("inf") if early else time.time()
        if not self._db.value("SELECT 1 FROM faults WHERE NOT told AND tell_at <= ?", due):
            return []
        told = self._db.column("UPDATE faults SET told = 1 WHERE NOT told AND tell_at <= ? RETURNING message", due)
        self._db.run("DELETE FROM faults WHERE told AND name LIKE 'once:%'")
        return told

    def note_injection(self, account: str, injection: Injection) -> None:
        body = json.dumps({**injection, "prompt": None})
        sql = "INSERT INTO injections (account, prompt, body) VALUES (?, ?, ?) RETURNING pk"
        pk = self._db.value(sql, account, injection["prompt"], body)
        self._db.run("DELETE FROM injections WHERE pk <= ?", pk - KEPT_INJECTIONS)

    def injections(self, account: str) -> list[Injection]:
        rows = self._db.rows("SELECT prompt, body FROM injections WHERE account = ? ORDER BY pk DESC", account)
        return [json.loads(row["body"]) | {"prompt": row["prompt"]} for row in rows]

    def erase_prompts(self, should_erase: Callable[[Injection], bool] = lambda _: True) -> None:
        for row in self._db.rows("SELECT pk, prompt, body FROM injections WHERE prompt != ''"):
            if should_erase(json.loads(row["body"]) | {"prompt": row["prompt"]}):
                self._db.run("UPDATE injections SET prompt = '' WHERE pk = ?", row["pk"])
