"""Bringing the local copy up to date, and giving it back to a brain that has lost its records."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from atlaso.errors import StorageError
from atlaso.language import terms
from atlaso.records import MAX_FORGET, Record, item_of
from atlaso.store import Store, erasing, revocations, schema
from atlaso.store.account import Account
from atlaso.store.database import DeviceDatabase
from atlaso.store.erasing import Withdrawn
from atlaso.store.local_copy import LocalCopy
from atlaso.sync.api import BrainApi, Feed

PAGE = 300
OnWithdrawn = Callable[[Sequence[Withdrawn]], None]

_OFFERED = "offered"  # how far the copy has been queued for a brain that lost records; absent at any other time


class Pull:
    def __init__(self, store: Store, account: Account, brain: BrainApi, on_withdrawn: OnWithdrawn) -> None:
        """`on_withdrawn` hears of the notes that were forgotten or edited elsewhere, before the copy changes."""
        self._store, self._account, self._brain, self._on_withdrawn = store, account, brain, on_withdrawn
        self._outbox, self._copy = store.outbox(account), store.local_copy(account)

    @property
    def is_offering(self) -> bool:
        """The feed must wait meanwhile, or the brain's older versions would overwrite what is yet to be offered."""
        return self._copy.state(_OFFERED) is not None

    def offer_more(self) -> None:
        """Queues the next part of the copy. The brain takes what it lacks, and refuses what is forgotten."""
        records, last = self._copy.page(after=self._copy.state(_OFFERED))
        with self._store.db.transaction():
            for record in records:
                self._outbox.add({**item_of(record), "revision": 0}, None, bulk=True)
        self._copy.set_state(_OFFERED, last)

    def fetch(self) -> Feed:
        return self._brain.changes(self._cursor(), PAGE, self._copy.state("mark"))

    def take(self, page: Feed) -> bool:
        """Returns whether more waits."""
        epoch, _, indexed_by = (self._copy.state("edition") or "").partition(" ")
        if epoch and (epoch != page.epoch or page.next_cursor < self._cursor()):
            self._start_offering(page)
            return True
        if epoch and indexed_by != str(terms.VERSION):  # each record is indexed anew as it is read again
            self._move_to(page.epoch, 0, None)
            return True
        if page.next_cursor == self._cursor():
            return False
        self._copy.remove(page.expired)
        self._remove(page.forgotten)
        if back := [record["id"] for record in page.records if self._outbox.was_forgotten(record["id"])]:
            self._outbox.request_forget({"ids": back})  # another device offered it to a brain that did not know
        self._note_changes(page)
        self._store.projects.follow(page.moves)
        self.put(page.records)
        self._move_to(page.epoch, page.next_cursor, page.mark)
        return page.has_more

    def put(self, records: Sequence[Record]) -> None:
        wanted = [record for record in records if not self._outbox.was_forgotten(record["id"])]
        self._copy.put(wanted)
        if forgotten_meanwhile := [record["id"] for record in wanted if self._outbox.was_forgotten(record["id"])]:
            erasing.schedule_erasure(self._store, self._account)
            self._copy.remove(forgotten_meanwhile)

    def _cursor(self) -> int:
        return int(self._copy.state("cursor") or 0)

    def _move_to(self, epoch: str, cursor: int, mark: str | None) -> None:
        with self._copy.db.transaction():
            for name, value in {"edition": f"{epoch} {terms.VERSION}", "cursor": cursor, "mark": mark}.items():
                self._copy.set_state(name, value)

    def _start_offering(self, page: Feed) -> None:
        """The brain is new or was restored. It hears first what is revoked and forgotten, which it may not know."""
        for tool in revocations.revoked_tools(self._store.folder):
            revocations.record(self._store.folder, tool, None)
        forgotten = self._outbox.forgotten()
        with self._store.db.transaction():
            for first in range(0, len(forgotten), MAX_FORGET):
                self._outbox.request_forget({"ids": forgotten[first : first + MAX_FORGET]})
        if self._copy.size():
            message = f"{self._account.place} was replaced or restored, so this device gives back what it lacks"
            self._store.journal.tell_once(message)
        with self._copy.db.transaction():
            self._copy.set_state(_OFFERED, 0)
            self._move_to(page.epoch, 0, None)

    def _remove(self, ids: list[str]) -> None:
        gone = self._copy.get(ids)
        self._tell(list(map(Withdrawn, gone)))
        if gone:
            erasing.remove(self._store, self._account, gone)
        elif self._former_copy_may_hold(ids):
            erasing.schedule_erasure(self._store, self._account)
        self._outbox.discard(ids)  # so that this device can tell a brain that has lost its tombstones

    def _note_changes(self, page: Feed) -> None:
        arrived = {record["id"]: record for record in page.records}
        pairs = [(old, arrived[old["id"]]) for old in self._copy.get(list(arrived))]
        edited = [Withdrawn(old, new["text"]) for old, new in pairs if _was_edited(old, new, page)]
        self._tell(edited)
        erasing.withdraw(self._store, self._account, edited)
        if replaced := [old for old, new in pairs if new["replaced_by"] and not old["replaced_by"]]:
            self._store.sessions.outdate(self._account.key, replaced)
        if back := [new for old, new in pairs if _is_back(old, new)]:
            erasing.announce_return(self._store, self._account, back)

    def _tell(self, gone: Sequence[Withdrawn]) -> None:
        if gone:
            self._on_withdrawn(gone)

    def _former_copy_may_hold(self, ids: list[str]) -> bool:
        if not ids or not os.path.exists(path := f"{self._copy.db.path}.old"):
            return False
        with suppress(StorageError), closing(DeviceDatabase(path, schema.COPY, lock_timeout=1)) as former:
            return bool(LocalCopy(former).get(ids))
        return True


def _is_back(old: Record, new: Record) -> bool:
    on_a_branch = set(old.get("replaced_on", ())) - set(new.get("replaced_on", ()))
    return not new["replaced_by"] and bool(old["replaced_by"] or on_a_branch)


def _was_edited(old: Record, new: Record, page: Feed) -> bool:
    """As against revised, when a reply came late or a summary grew. The first release's brain does not say which."""
    if not page.capabilities:
        return old["text"] != new["text"] and new["kind"] != "summary"
    differs = old["text"] != new["text"] or new["kind"] == "episode"
    return differs and old.get("edited_at") != new.get("edited_at")
