"""What every part of `Memories` is built on: its transactions, and what must follow a commit."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Select, bindparam, text

from atlaso.brain.db.database import Database
from atlaso.brain.memories.rows import Row, Rows, Transaction, fetch
from atlaso.brain.memories.vacuuming import Vacuum
from atlaso.brain.retrieval import Retrieval

CHUNK = 500  # records in one transaction, so that a large change lets other writers in
MOST_UNSAVED_USES = 500  # for one user

_COUNT_USES = text(
    "INSERT INTO uses (pk, days, last_day) SELECT pk, 1, :today FROM memories WHERE user_id = :user_id AND id IN :ids "
    "ON CONFLICT (pk) DO UPDATE SET days = uses.days + 1, last_day = :today WHERE uses.last_day < :today"
).bindparams(bindparam("ids", expanding=True))


class Service:
    def __init__(self, database: Database, retrieval: Retrieval, stopping: threading.Event) -> None:
        self.database, self.retrieval, self.vacuum = database, retrieval, Vacuum(database, stopping)
        self.stopping = stopping
        self._unsaved_uses: dict[str, set[str]] = {}

    def start(self) -> None:
        """Finishes a vacuum that a crash or a stop cut short."""
        self.vacuum.run()

    @contextmanager
    def read(self, user_id: str) -> Iterator[Rows]:
        with self.database.read() as conn:
            yield Rows(conn, user_id)

    @contextmanager
    def write(self, user_id: str) -> Iterator[Transaction]:
        with self.database.write() as conn:
            yield Transaction(conn, self.retrieval, user_id)
        self.retrieval.wake()

    def in_chunks(self, user_id: str, query: Select[Any], work: Callable[[Transaction, list[Row]], None]) -> int:
        """Gives the number of rows that matched. The work must leave none of its chunk matching the query."""
        total = 0
        while True:
            with self.write(user_id) as tx:
                chunk = fetch(tx.conn, query.limit(CHUNK))
                if chunk:
                    work(tx, chunk)
                    tx.schedule_vacuum()
            total += len(chunk)
            if len(chunk) < CHUNK:
                return total

    def note_uses(self, user_id: str, ids: list[str]) -> None:
        """Reviews and expiry go by uses. They are saved with the user's next batch, so that a recall never writes."""
        unsaved = self._unsaved_uses.setdefault(user_id, set())
        if len(unsaved) < MOST_UNSAVED_USES:
            unsaved.update(ids)

    def save_uses(self, tx: Transaction) -> None:
        ids = list(self._unsaved_uses.pop(tx.user_id, ()))
        if ids:
            tx.conn.execute(_COUNT_USES, {"user_id": tx.user_id, "ids": ids, "today": tx.now[:10]})
