"""A round of syncing: sending what waits, then pulling. Every step is safe to repeat after a crash."""

import time
from contextlib import suppress

from atlaso.auth import replies
from atlaso.errors import BadInput, SignedOut, StorageError, ToolRevoked, Unavailable
from atlaso.records import MAX_NAME, TOOLS, Item, one_line, record_id, record_of
from atlaso.store import Store, erasing, revocations
from atlaso.store.account import read_auth
from atlaso.store.counts import Counts
from atlaso.store.erasing import Withdrawn
from atlaso.store.outbox import Batch
from atlaso.sync.api import BrainApi, Receipt
from atlaso.sync.connection import Connection
from atlaso.sync.pull import OnWithdrawn, Pull

_COUNTS_SECONDS = 2


class Round:
    def __init__(self, store: Store, connection: Connection, on_withdrawn: OnWithdrawn) -> None:
        self._store, self._connection, self._account = store, connection, connection.account
        self._brain, self._outbox = connection.api(), store.outbox(connection.account)
        self._pull = Pull(store, self._account, self._brain, on_withdrawn)

    def run(self) -> bool:
        """Does a bounded share of the work, so that no turn waits behind an import. Returns whether more waits."""
        try:
            return self._send_and_pull()
        except SignedOut:  # the user's own memories stay, but the user may have been removed from the brain
            self._pull.follow_teams([])
            erasing.erase_traces(self._store, self._account)
            raise
        except replies.ProtocolMismatch:  # its feed cannot be read, so only a verdict can tell of a revocation
            for tool in filter(self._store.sessions.latest_of, TOOLS):
                with suppress(Unavailable, ToolRevoked):
                    self._connection.api(tool).me()
            raise

    def _send_and_pull(self) -> bool:
        self._send_revocations()
        self._send_forgets()
        while batch := self._next_batch():
            self._send(batch)
            if batch.bulk:
                break
        if self._pull.is_offering:
            if not self._next_batch():
                self._pull.offer_more()
            return True
        if self._pull_page():
            return True
        erasing.erase_traces(self._store, self._account)
        if not self._next_batch():
            with suppress(Unavailable, StorageError):  # counts are worth no back-off; the next round takes them
                send_counts(self._store.counts(self._account), self._connection.api(timeout=_COUNTS_SECONDS))
        return bool(self._next_batch() or self._outbox.forget_requests())

    def _pull_page(self) -> bool:
        folder = self._store.folder
        sign_in = read_auth(folder)
        page = self._pull.fetch()
        answered_at = time.time()
        if read_auth(folder) == sign_in:  # or `connect --tool` may have lifted a revocation meanwhile
            for tool in page.revoked_tools.keys() & TOOLS:
                if not revocations.is_revoked(folder, tool):
                    revocations.record(folder, tool, self._account.device_id)
                erasing.discard_captures(self._store, self._account, tool, since=answered_at - page.revoked_tools[tool])
        more = self._pull.take(page)
        return self._pull.follow_teams(page.teams) or more

    def _next_batch(self) -> Batch | None:
        return self._outbox.next_batch(held=revocations.revoked_tools(self._store.folder))

    def _send_revocations(self) -> None:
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
        with suppress(ToolRevoked):  # it is recorded by now, so the rest of that tool's items are held
            try:
                receipts = self._connection.api(batch.sender).store(batch.items, are_recent=not batch.bulk)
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
            self._pull.put([record_of(item) for item, receipt in receipts if _is_stored_whole(item, receipt)])
        cut = [Withdrawn(record_of(item), got.text or None) for item, got in receipts if _held_forgotten_text(got)]
        erasing.withdraw(self._store, self._account, cut)
        with self._store.db.transaction():
            for item, receipt in receipts:
                if receipt.status == "rejected" or (receipt.status in ("added", "duplicate") and receipt.id):
                    self._outbox.acknowledge(item)
                    self._log_refusals(item, receipt)
                    self._store.journal.stamp(f"upload:{batch.sender or ''}")
                elif receipt.status == "invalid":
                    self._outbox.set_aside(item, receipt.reason or "the brain called it invalid")
                else:
                    self._outbox.postpone(item, "the brain answered without acknowledging it")

    def _log_refusals(self, item: Item, receipt: Receipt) -> None:
        """Nobody waits for the receipt of the session writer's item, so `status` must tell what was refused."""
        if item.get("writer") != "session" or item.get("restored"):
            return
        reasons = [f"the brain kept {id_}, which a new note was to replace: {why}" for id_, why in receipt.kept.items()]
        if receipt.status == "rejected" and not _held_forgotten_text(receipt):
            changed = item.get("retires") or item.get("confirms")
            what = f"a change to {changed}" if changed else "a note"
            reasons.append(f"the brain refused {what}: {receipt.reason}")
        for reason in reasons:
            self._store.writer_log(self._account).add_refusal(item.get("session") or "", one_line(reason)[:MAX_NAME])


def send_counts(counts: Counts, brain: BrainApi) -> None:
    """Sends the week's totals, if any has changed. They are safe to send again."""
    last = counts.last_unsent()
    if last:
        with suppress(BadInput):  # totals that it refuses, as under a wrong clock, are not sent again in every round
            brain.send_counts(counts.counter(), counts.by_day())
        counts.mark_sent(last)


def _held_forgotten_text(receipt: Receipt) -> bool:
    return receipt.reason == "forgotten" or (receipt.status == "rejected" and not receipt.reason)


def _is_stored_whole(item: Item, receipt: Receipt) -> bool:
    return receipt.status == "added" and receipt.id == record_id(item["client_id"]) and not receipt.reason
