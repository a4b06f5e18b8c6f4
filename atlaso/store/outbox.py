"""What waits for the brain. An item leaves only when the brain has acknowledged it by id."""

import json
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from atlaso.records import MAX_BATCH, MAX_FORGET, Item, Kind, Record, is_change, record_id, record_of
from atlaso.store.database import DeviceDatabase
from atlaso.store.journal import Journal

MAX_WAITING = 50_000
MAX_SET_ASIDE = 1_000
MAX_ATTEMPTS = 8
BATCH_BYTES = 500_000  # half of what common proxies accept by default


class Batch(NamedTuple):
    sender: str | None  # the tool whose credential must carry it
    items: list[Item]
    bulk: bool


class Outbox:
    """One account's share of the queue."""

    def __init__(self, db: DeviceDatabase, account: str) -> None:
        self._db, self._account = db, account

    def add(self, item: Item, sender: str | None, *, bulk: bool = False) -> bool:
        """False if it was forgotten, or already waits. Bulk items go after all others."""
        id_ = record_id(item["client_id"])
        if self.was_forgotten(id_):
            return False
        kind = "change" if is_change(item) else item.get("kind", "note")
        row = self._db.row(
            """INSERT INTO items (account, id, revision, sender, bulk, kind, body) VALUES (?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET revision = excluded.revision, body = excluded.body, refusal = NULL
            WHERE excluded.revision > revision RETURNING pk""",
            *(self._account, id_, item.get("revision", 1), sender or "", bulk, kind),
            json.dumps(item, ensure_ascii=False),
        )
        if row and row["pk"] % 200 == 0:  # counting a long queue is too slow to do on every turn
            self._trim()
        return row is not None

    def next_batch(self, held: Collection[str]) -> Batch | None:
        due = "account = ? AND refusal ISNULL AND retry_at <= ?"
        first = self._db.row(
            f"""SELECT sender, bulk, attempts, body FROM items
            WHERE {due} AND sender NOT IN (SELECT value FROM json_each(?)) ORDER BY bulk, pk LIMIT 1""",
            *(self._account, time.time(), json.dumps(list(held))),
        )
        if not first:
            return None
        rows = [first]
        if not first["attempts"]:  # one that has failed goes alone, so that it cannot fail others
            rows = self._db.rows(
                f"SELECT body FROM items WHERE {due} AND sender = ? AND bulk = ? AND NOT attempts ORDER BY pk LIMIT ?",
                *(self._account, time.time(), first["sender"], first["bulk"], MAX_BATCH),
            )
        items: list[Item] = []
        size = 0
        for row in rows:
            if (size := size + len(row["body"].encode())) <= BATCH_BYTES or not items:
                items.append(json.loads(row["body"]))
        return Batch(first["sender"] or None, items, bool(first["bulk"]))

    def acknowledge(self, item: Item) -> None:
        """A revision queued while this one was in flight stays."""
        self._db.run(f"DELETE FROM items WHERE {_SAME}", *self._identity(item))

    def set_aside(self, item: Item, reason: str) -> None:
        self._db.run(f"UPDATE items SET refusal = ?, attempts = 0 WHERE {_SAME}", reason[:300], *self._identity(item))
        self._trim()

    def postpone(self, item: Item, reason: str) -> None:
        """The brain works, yet did not take this item."""
        self._db.run(
            f"""UPDATE items SET attempts = attempts + 1, retry_at = ? + (1 << 2 * attempts),
            refusal = CASE WHEN attempts + 1 >= {MAX_ATTEMPTS} THEN ? END WHERE {_SAME}""",
            *(time.time(), reason[:300], *self._identity(item)),
        )

    def retry_now(self, *, set_aside_too: bool = False) -> None:
        self._db.run("UPDATE items SET retry_at = 0 WHERE account = ? AND retry_at", self._account)
        if set_aside_too:
            self._db.run(
                "UPDATE items SET refusal = NULL, attempts = 1 WHERE account = ? AND refusal NOTNULL", self._account
            )

    def next_due(self, held: Collection[str]) -> float | None:
        """When something can next be sent, or None if nothing waits that could be."""
        if self.forget_requests():
            return 0
        due: float | None = self._db.value(
            """SELECT min(retry_at) FROM items
            WHERE account = ? AND refusal ISNULL AND sender NOT IN (SELECT value FROM json_each(?))""",
            *(self._account, json.dumps(list(held))),
        )
        return due

    def backlog(self) -> dict[str, int]:
        """Waiting items by tool; those of commands are under ''."""
        sql = "SELECT sender, count(*) FROM items WHERE account = ? AND refusal ISNULL GROUP BY sender"
        return self._db.pairs(sql, self._account)

    def postponed(self) -> int:
        sql = "SELECT count(*) FROM items WHERE account = ? AND refusal IS NULL AND attempts"
        return int(self._db.value(sql, self._account))

    def refusals(self) -> list[dict[str, str]]:
        sql = "SELECT id, refusal AS reason FROM items WHERE account = ? AND refusal NOTNULL ORDER BY pk"
        return [dict(row) for row in self._db.rows(sql, self._account)]

    def holds(self, id_: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM items WHERE account = ? AND id = ?", self._account, id_))

    def holds_retirement_of(self, ids: Collection[str]) -> bool:
        """Says whether an item waits that retires one of these notes."""
        sql = """SELECT 1 FROM items WHERE account = ? AND kind = 'change'
            AND json_extract(body, '$.retires') IN (SELECT value FROM json_each(?))"""
        return bool(self._db.value(sql, self._account, json.dumps(list(ids))))

    def ids_starting_with(self, prefix: str) -> list[str]:
        sql = "SELECT id FROM items WHERE account = ? AND id BETWEEN ?2 AND ?2 || '~' AND kind != 'change' LIMIT 5"
        return [row["id"] for row in self._db.rows(sql, self._account, prefix)]

    def unsent_notes(self, held: Collection[str]) -> list[Record]:
        """The newest few, for recall while the brain is away."""
        rows = self._db.rows(
            """SELECT body FROM items WHERE account = ? AND bulk = 0
            AND kind NOT IN ('observation', 'episode', 'change')
            AND sender NOT IN (SELECT value FROM json_each(?)) ORDER BY pk DESC LIMIT 200""",
            *(self._account, json.dumps(list(held))),
        )
        return [record_of(json.loads(row["body"])) for row in rows]

    def of_session(self, tool: str, session: str, kind: Kind) -> list[Record]:
        sql = "SELECT body FROM items WHERE json_extract(body, '$.session') = ? AND +account = ? AND kind = ?"
        records = (record_of(json.loads(row["body"])) for row in self._db.rows(sql, session, self._account, kind))
        return [record for record in records if record["tool"] == tool]

    def records(self, held: Collection[str] = ()) -> Iterator[Record]:
        last = 0
        sql = """SELECT pk, sender, body FROM items NOT INDEXED
            WHERE account = ? AND pk > ? AND kind != 'change' ORDER BY pk LIMIT 500"""
        while rows := self._db.rows(sql, self._account, last):
            yield from (record_of(json.loads(row["body"])) for row in rows if row["sender"] not in held)
            last = rows[-1]["pk"]

    def rewrite(self, changes_to: Callable[[Record], dict[str, Any]]) -> None:
        """Changes the text and details of waiting items in place. One that has no text left is dropped."""
        for row in self._db.rows("SELECT pk, body FROM items WHERE account = ?", self._account):
            item = json.loads(row["body"])
            if changes := changes_to(record_of(item)):
                body = json.dumps(item | changes, ensure_ascii=False)
                self._db.run("UPDATE items SET body = ? WHERE pk = ?", body, row["pk"])
                if not changes.get("text", "-").strip():
                    self._db.run("DELETE FROM items WHERE pk = ?", row["pk"])

    def drop_since(self, sender: str, moment: str) -> int:
        sql = "DELETE FROM items WHERE account = ? AND sender = ? AND json_extract(body, '$.captured_at') >= ?"
        return self._db.run(sql, self._account, sender, moment)

    def drop(self, ids: Collection[str]) -> int:
        """Takes out these items, and the notes and changes that were made from one. They may be added again."""
        sql = """DELETE FROM items WHERE account = ?1 AND (id IN (SELECT value FROM json_each(?2))
            OR kind IN ('note', 'change')
            AND json_extract(body, '$.sources[0]') IN (SELECT value FROM json_each(?2)))"""
        return self._db.run(sql, self._account, json.dumps(list(ids)))

    def drop_about(self, ids: Iterable[str]) -> None:
        """Takes out these items, and those that confirm one, which may say it again."""
        sql = """DELETE FROM items WHERE account = ?1 AND (id IN (SELECT value FROM json_each(?2))
            OR kind = 'change' AND json_extract(body, '$.confirms') IN (SELECT value FROM json_each(?2)))"""
        self._db.run(sql, self._account, json.dumps(list(ids)))

    def discard(self, ids: Iterable[str]) -> None:
        """These ids are also refused from now on, since the brain may never have heard of them."""
        with self._db.transaction():
            for id_ in ids:
                self._db.run("DELETE FROM items WHERE account = ? AND id = ?", self._account, id_)
                self._db.run("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", self._account, id_)

    def was_forgotten(self, id_: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM forgotten WHERE account = ? AND id = ?", self._account, id_))

    def forgotten(self) -> list[str]:
        return [row["id"] for row in self._db.rows("SELECT id FROM forgotten WHERE account = ?", self._account)]

    def request_forget(self, request: dict[str, Any]) -> None:
        self._db.run("INSERT INTO forget_requests (account, body) VALUES (?, ?)", self._account, json.dumps(request))

    def request_forget_of(self, ids: Sequence[str]) -> None:
        for first in range(0, len(ids), MAX_FORGET):
            self.request_forget({"ids": ids[first : first + MAX_FORGET]})

    def forget_requests(self) -> list[tuple[int, dict[str, Any]]]:
        rows = self._db.rows("SELECT pk, body FROM forget_requests WHERE account = ? ORDER BY pk", self._account)
        return [(pk, json.loads(body)) for pk, body in rows]

    def acknowledge_forget(self, pk: int) -> None:
        self._db.run("DELETE FROM forget_requests WHERE pk = ?", pk)

    def _identity(self, item: Item) -> tuple[str, str, int]:
        return self._account, record_id(item["client_id"]), item.get("revision", 1)

    def _trim(self) -> None:
        """Past a cap, the least valuable go: observations, episodes, summaries, then the oldest notes."""
        dropped = 0
        # What only ran out of attempts may be sound, and the brain at fault, so it is kept as long as what waits.
        invalid = f"(refusal NOTNULL AND attempts < {MAX_ATTEMPTS})"
        for state, cap in ((f"NOT {invalid}", MAX_WAITING), (invalid, MAX_SET_ASIDE)):
            rows = f"FROM items WHERE account = ? AND {state}"
            if (excess := self._db.value(f"SELECT count(*) {rows}", self._account) - cap) > 0:
                order = "ORDER BY kind != 'observation', kind != 'episode', kind != 'summary', pk"
                dropped += self._db.run(
                    f"DELETE FROM items WHERE pk IN (SELECT pk {rows} {order} LIMIT ?)", self._account, excess
                )
        if dropped:
            Journal(self._db).add("dropped", dropped)


_SAME = "account = ? AND id = ? AND revision = ?"
