"""When each memory was last of use, for reviews and for expiry. A recall only notes it, and so waits for no disk."""

import time

from sqlalchemy import Connection, bindparam, text

from atlaso.records import timestamp

MOST_WAITING = 500  # for one user

_COUNT = text(
    "INSERT INTO uses (pk, days, last_day) SELECT pk, 1, :today FROM memories WHERE user_id = :user_id AND id IN :ids "
    "ON CONFLICT (pk) DO UPDATE SET days = uses.days + 1, last_day = :today WHERE uses.last_day < :today"
).bindparams(bindparam("ids", expanding=True))


class Uses:
    def __init__(self) -> None:
        self._waiting: dict[str, set[str]] = {}

    def note(self, user_id: str, ids: list[str]) -> None:
        if ids and len(waiting := self._waiting.setdefault(user_id, set())) < MOST_WAITING:
            waiting.update(ids)

    def save(self, conn: Connection, user_id: str) -> None:
        """With the user's next write, which the turn that made the recall brings."""
        if ids := list(self._waiting.pop(user_id, ())):
            conn.execute(_COUNT, {"user_id": user_id, "ids": ids, "today": timestamp(time.time())[:10]})
