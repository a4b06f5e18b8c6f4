"""Sending what waits, and bringing the local copy up to date. Every step is safe to repeat after a crash."""

import os
from collections.abc import Callable
from contextlib import closing, suppress

from atlaso.auth import replies
from atlaso.brain_client.api import Receipt
from atlaso.brain_client.connection import Connection
from atlaso.domain import terms
from atlaso.domain.records import Item, Record, record_id, record_of
from atlaso.errors import BadInput, StorageError, ToolRevoked
from atlaso.store import Store, forgetting, revocations, schema
from atlaso.store.database import Database
from atlaso.store.outbox import Batch
from atlaso.store.replica import Replica

_PAGE = 300


class Sync:
    def __init__(self, store: Store, connection: Connection, on_forgotten: Callable[[list[str]], None]) -> None:
        """`on_forgotten` hears the ids of memories that were forgotten elsewhere, before they leave the copy."""
        self._on_forgotten = on_forgotten
        self._store, self._connection, self._account = store, connection, connection.account
        self._brain = connection.api()
        self._outbox, self._copy = store.outbox(self._account), store.copy(self._account)

    def round(self) -> bool:
        """A bounded share of the work, so that new turns never wait behind an import. Returns whether more waits."""
        self._tell_revocations()
        self._send_forgets()
        while (batch := self._next_batch()) and not batch.bulk:
            self._send(batch)
        if batch:
            self._send(batch)
        more_to_pull = self._pull()
        if not more_to_pull:
            forgetting.erase_traces(self._store, self._account)
        return more_to_pull or self._next_batch() is not None or bool(self._outbox.forget_requests())

    def _next_batch(self) -> Batch | None:
        return self._outbox.next_batch(held=revocations.revoked_tools(self._store.folder))

    def _tell_revocations(self) -> None:
        folder, device_id = self._store.folder, self._account.device_id
        for tool in revocations.unknown_to(folder, device_id):
            self._brain.revoke_tool(device_id, tool)
            if revocations.is_revoked(folder, tool):
                revocations.record(folder, tool, device_id)

    def _send_forgets(self) -> None:
        for pk, request in self._outbox.forget_requests():
            try:
                self._brain.forget(request)
            except BadInput as refusal:  # it will never be taken, and would hold up all that comes after it
                self._store.journal.report("forget", f"the brain refused to forget ({refusal}); run it again by id")
            else:
                self._store.journal.resolve("forget")
            self._outbox.acknowledge_forget(pk)

    def _send(self, batch: Batch) -> None:
        with suppress(ToolRevoked):  # recorded by now, so the rest of that tool's items are held
            try:
                receipts = self._connection.api(batch.sender).store(batch.items)
            except (replies.Refused, BadInput) as refusal:
                self._find_culprit(batch, str(refusal))
            else:
                self._acknowledge(batch, [(item, receipts.get(item["client_id"], Receipt())) for item in batch.items])

    def _find_culprit(self, batch: Batch, reason: str) -> None:
        # One of these raises if the fault is the brain's or a proxy's, and not an item's.
        self._brain.health()
        self._connection.api(batch.sender).store([])
        if len(batch.items) == 1:
            self._outbox.postpone(batch.items[0], reason)
            return
        middle = len(batch.items) // 2
        for half in (batch.items[:middle], batch.items[middle:]):
            self._send(batch._replace(items=half))

    def _acknowledge(self, batch: Batch, receipts: list[tuple[Item, Receipt]]) -> None:
        if not batch.bulk:  # if the pull that follows fails, these must not be missing from both outbox and copy
            self._put([record_of(item) for item, receipt in receipts if _was_added(item, receipt)])
        if forgotten := [record_of(item) for item, receipt in receipts if _was_forgotten(receipt)]:
            forgetting.erase_sources(self._store, self._account, forgotten)
        with self._store.db.transaction():
            for item, receipt in receipts:
                if receipt.status == "rejected" or (receipt.status in ("added", "duplicate") and receipt.id):
                    self._outbox.acknowledge(item)
                    self._store.journal.stamp(f"upload:{batch.sender or ''}")
                elif receipt.status == "invalid":
                    self._outbox.set_aside(item, receipt.reason or "the brain called it invalid")
                else:
                    self._outbox.postpone(item, "the brain answered without acknowledging it")

    def _pull(self) -> bool:
        cursor = self._copy.state("cursor") or 0
        page = self._brain.changes(cursor, _PAGE)
        records = page.records
        edition = f"{page.epoch} {terms.VERSION}"
        # A new or restored brain, or a new way to index.
        if cursor and (self._copy.state("edition") != edition or page.next_cursor < cursor):
            for tool in revocations.revoked_tools(self._store.folder):  # the backup may be from before
                revocations.record(self._store.folder, tool, None)
            self._copy.db.set_aside()
            return True
        if page.next_cursor == cursor:
            return False
        self._bury(page.forgotten)
        if back := [record["id"] for record in records if self._outbox.was_forgotten(record["id"])]:
            self._outbox.request_forget({"ids": back})  # a backup from before the forget was restored
        texts = {record["id"]: record["text"] for record in records if record["kind"] != "summary"}
        if edited := [old for old in self._copy.get(list(texts)) if old["text"] != texts[old["id"]]]:
            forgetting.erase_sources(self._store, self._account, edited)
        with self._copy.db.transaction():
            self._put(records)
            self._copy.set_state("edition", edition)
            self._copy.set_state("cursor", page.next_cursor)
        return page.has_more

    def _bury(self, ids: list[str]) -> None:
        gone = self._copy.get(ids)
        if notes := [record["id"] for record in gone if record["kind"] != "observation"]:  # those expire daily
            self._on_forgotten(notes)
        if gone or self._former_copy_may_hold(ids):
            forgetting.remove(self._store, self._account, gone, for_good=False)

    def _former_copy_may_hold(self, ids: list[str]) -> bool:
        if not ids or not os.path.exists(path := f"{self._copy.db.path}.old"):
            return False
        with suppress(StorageError), closing(Database(path, schema.COPY, lock_timeout=1)) as former:
            return bool(Replica(former).get(ids))
        return True

    def _put(self, records: list[Record]) -> None:
        self._copy.put([record for record in records if not self._outbox.was_forgotten(record["id"])])


def _was_forgotten(receipt: Receipt) -> bool:
    return receipt.status == "rejected" and receipt.reason in ("forgotten", "")


def _was_added(item: Item, receipt: Receipt) -> bool:
    return receipt.status == "added" and receipt.id == record_id(item["client_id"])
