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
BULK_BATCH = 25  # a prompt may have to share the embedded brain with one
BATCH_BYTES = 500_000  # half of what common proxies accept by default


class Batch(NamedTuple):
    sender: str | None  # the tool whose credential must carry it
    items: list[Item]
    bulk: bool


class Outbox:
    """One account's share of the queue. `held` names the revoked tools, whose items are neither sent nor shown."""

    def __init__(self, db: DeviceDatabase, account: str) -> None:
        self._db, self._account = db, account

    def add(self, item: Item, sender: str | None, *, bulk: bool = False) -> bool:
        """Returns False if it was forgotten, or already waits. Bulk items go after all others."""
        id_ = record_id(item["client_id"])
        if self.was_forgotten(id_):
            return False
        kind = "change" if is_change(item) else item.get("kind", "note")
        pk = self._db.value(
            """INSERT INTO items (account, id, revision, sender, bulk, kind, body) VALUES (?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET revision = excluded.revision, body = excluded.body, refusal = NULL
            WHERE excluded.revision > revision RETURNING pk""",
            *(self._account, id_, item.get("revision", 1), sender or "", bulk, kind),
            json.dumps(item, ensure_ascii=False),
        )
        if pk and pk % 200 == 0:  # counting a long queue is too slow to do on every turn
            self._trim()
        return bool(pk)

    def next_batch(self, held: Collection[str]) -> Batch | None:
        due, now = "refusal ISNULL AND retry_at <= ?", time.time()
        rows = self._select("*", f"{due} AND sender NOT IN ? ORDER BY bulk, pk LIMIT 1", now, held)
        if not rows:
            return None
        sender, bulk = rows[0]["sender"], rows[0]["bulk"]
        if not rows[0]["attempts"]:  # one that has failed goes alone, so that it cannot fail others
            where = f"{due} AND sender = ? AND bulk = ? AND NOT attempts ORDER BY pk LIMIT ?"
            rows = self._select("body", where, now, sender, bulk, BULK_BATCH if bulk else MAX_BATCH)
        items: list[Item] = []
        size = 0
        for row in rows:
            size += len(row["body"].encode())
            if size <= BATCH_BYTES or not items:
                items.append(json.loads(row["body"]))
        return Batch(sender or None, items, bool(bulk))

    def acknowledge(self, item: Item) -> None:
        """A revision queued while this one was in flight stays."""
        self._delete("id = ? AND revision = ?", *_version(item))

    def set_aside(self, item: Item, reason: str) -> None:
        self._update(item, "refusal = ?, attempts = 0", reason[:300])
        self._trim()

    def postpone(self, item: Item, reason: str) -> None:
        """The brain works, yet did not take this item. Each pause is four times the last."""
        changes = f"""attempts = attempts + 1, retry_at = ? + (1 << 2 * attempts),
            refusal = CASE WHEN attempts + 1 >= {MAX_ATTEMPTS} THEN ? END"""
        self._update(item, changes, time.time(), reason[:300])

    def retry_now(self, *, set_aside_too: bool = False) -> None:
        self._db.run("UPDATE items SET retry_at = 0 WHERE account = ? AND retry_at", self._account)
        if set_aside_too:
            sql = "UPDATE items SET refusal = NULL, attempts = 1 WHERE account = ? AND refusal NOTNULL"
            self._db.run(sql, self._account)

    def next_due(self, held: Collection[str]) -> float | None:
        """Gives the time at which something can next be sent, or None if nothing waits that could be."""
        sql = "SELECT min(retry_at) FROM items WHERE account = ? AND refusal ISNULL AND sender NOT IN ?"
        return 0 if self.forget_requests() else self._db.number(sql, self._account, held)

    def backlog(self) -> dict[str, int]:
        """Counts the waiting items by tool; those of commands are under ''."""
        return dict(self._select("sender, count(*)", "refusal ISNULL GROUP BY sender"))

    def postponed(self) -> int:
        return len(self._select("pk", "refusal ISNULL AND attempts"))

    def refusals(self) -> list[dict[str, str]]:
        return [dict(row) for row in self._select("id, refusal AS reason", "refusal NOTNULL ORDER BY pk")]

    def holds(self, id_: str) -> bool:
        return bool(self._select("pk", "id = ?", id_))

    def holds_retirement_of(self, ids: Collection[str]) -> bool:
        return bool(self._select("pk", "kind = 'change' AND json_extract(body, '$.retires') IN ?", ids))

    def ids_starting_with(self, prefix: str) -> list[str]:
        rows = self._select("id", "id BETWEEN ?2 AND ?2 || '~' AND kind != 'change' LIMIT 5", prefix)
        return [row["id"] for row in rows]

    def unsent_notes(self, held: Collection[str]) -> list[Record]:
        """Gives the newest few, for recall while the brain is away."""
        where = "bulk = 0 AND kind NOT IN ('observation', 'episode', 'change') AND sender NOT IN ?"
        return [_record(row) for row in self._select("body", f"{where} ORDER BY pk DESC LIMIT 200", held)]

    def of_session(self, tool: str, session: str, kind: Kind) -> list[Record]:
        sql = "SELECT body FROM items WHERE json_extract(body, '$.session') = ? AND +account = ? AND kind = ?"
        records = map(_record, self._db.rows(sql, session, self._account, kind))
        return [record for record in records if record["tool"] == tool]

    def records(self, held: Collection[str] = ()) -> Iterator[Record]:
        last = 0
        sql = """SELECT pk, body FROM items NOT INDEXED
            WHERE account = ? AND pk > ? AND kind != 'change' AND sender NOT IN ? ORDER BY pk LIMIT 500"""
        while rows := self._db.rows(sql, self._account, last, held):
            yield from map(_record, rows)
            last = rows[-1]["pk"]

    def rewrite(self, changes_to: Callable[[Record], dict[str, Any]]) -> None:
        """Changes the text and details of waiting items in place. One that has no text left is dropped."""
        for pk, body in self._select("pk, body", "TRUE"):
            item = json.loads(body)
            changes = changes_to(record_of(item))
            if "text" in changes and not changes["text"].strip():
                self._delete("pk = ?", pk)
            elif changes:
                changed = json.dumps(item | changes, ensure_ascii=False)
                self._db.run("UPDATE items SET body = ? WHERE pk = ?", changed, pk)

    def imports(self) -> list[Record]:
        where = "kind IN ('note', 'rule') AND json_extract(body, '$.imported_from') NOTNULL"
        return [_record(row) for row in self._select("body", where)]

    def unsent_rules(self) -> list[Record]:
        return [_record(row) for row in self._select("body", "bulk = 0 AND kind = 'rule'")]

    def amend(self, id_: str, changes: dict[str, Any]) -> None:
        """Changes a waiting item as its user, on whose credential it then goes. An empty value removes a field."""
        for pk, body in self._select("pk, body", "id = ?", id_):
            item = {name: value for name, value in (json.loads(body) | changes).items() if value or name not in changes}
            sql = "UPDATE items SET body = ?, kind = ?, sender = '' WHERE pk = ?"
            self._db.run(sql, json.dumps(item, ensure_ascii=False), item.get("kind", "note"), pk)

    def drop_since(self, sender: str, moment: str) -> int:
        return self._delete("sender = ? AND json_extract(body, '$.captured_at') >= ?", sender, moment)

    def drop(self, ids: Collection[str]) -> int:
        """Takes out these items, and the notes and changes that were made from one. They may be added again."""
        return self._delete("id IN ?2 OR kind IN ('note', 'change') AND json_extract(body, '$.sources[0]') IN ?2", ids)

    def drop_about(self, ids: Iterable[str]) -> None:
        """Takes out these items, and those that confirm one, which may say it again."""
        self._delete("id IN ?2 OR kind = 'change' AND json_extract(body, '$.confirms') IN ?2", ids)

    def discard(self, ids: Iterable[str]) -> None:
        """These ids are also refused from now on, since the brain may never have heard of them."""
        with self._db.transaction():
            for id_ in ids:
                self._delete("id = ?", id_)
                self._db.run("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", self._account, id_)

    def was_forgotten(self, id_: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM forgotten WHERE account = ? AND id = ?", self._account, id_))

    def forgotten(self) -> list[str]:
        return self._db.column("SELECT id FROM forgotten WHERE account = ?", self._account)

    def request_forget(self, request: dict[str, Any]) -> None:
        self._db.run("INSERT INTO forget_requests (account, body) VALUES (?, ?)", self._account, json.dumps(request))

    def request_forget_of(self, ids: Sequence[str], **options: object) -> None:
        for first in range(0, len(ids), MAX_FORGET):
            self.request_forget({"ids": ids[first : first + MAX_FORGET], **options})

    def forget_requests(self) -> list[tuple[int, dict[str, Any]]]:
        rows = self._db.rows("SELECT pk, body FROM forget_requests WHERE account = ? ORDER BY pk", self._account)
        return [(pk, json.loads(body)) for pk, body in rows]

    def acknowledge_forget(self, pk: int) -> None:
        self._db.run("DELETE FROM forget_requests WHERE pk = ?", pk)

    def _select(self, columns: str, where: str, *values: object) -> list[Any]:
        return self._db.rows(f"SELECT {columns} FROM items WHERE account = ? AND {where}", self._account, *values)

    def _update(self, item: Item, changes: str, *values: object) -> None:
        sql = f"UPDATE items SET {changes} WHERE account = ? AND id = ? AND revision = ?"
        self._db.run(sql, *values, self._account, *_version(item))

    def _delete(self, where: str, *values: object) -> int:
        return self._db.run(f"DELETE FROM items WHERE account = ? AND ({where})", self._account, *values)

    def _trim(self) -> None:
        """Past a cap, the least valuable go: observations, episodes, summaries, then the oldest notes."""
        # What only ran out of attempts may be sound, and the brain at fault, so it is kept as long as what waits.
        invalid = f"(refusal NOTNULL AND attempts < {MAX_ATTEMPTS})"
        order = "ORDER BY kind != 'observation', kind != 'episode', kind != 'summary', pk"
        for state, cap in ((f"NOT {invalid}", MAX_WAITING), (invalid, MAX_SET_ASIDE)):
            excess = self._select("count(*)", state)[0][0] - cap
            if excess > 0:
                keys = [row["pk"] for row in self._select("pk", f"{state} {order} LIMIT ?", excess)]
                Journal(self._db).add("dropped", self._db.run("DELETE FROM items WHERE pk IN ?", keys))


def _version(item: Item) -> tuple[str, int]:
    return record_id(item["client_id"]), item.get("revision", 1)


def _record(row: Any) -> Record:
    return record_of(json.loads(row["body"]))
