"""Bringing the local copy up to date, and giving it back to a brain that has lost its records."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any

from atlaso.errors import StorageError
from atlaso.language import terms
from atlaso.records import PROTOCOL, Record, item_of
from atlaso.store import Store, erasing, revocations, schema
from atlaso.store.account import Account
from atlaso.store.database import DeviceDatabase
from atlaso.store.erasing import Withdrawn
from atlaso.store.local_copy import LocalCopy
from atlaso.sync.api import BrainApi, Feed, TeamHead

PAGE = 300
OnWithdrawn = Callable[[Sequence[Withdrawn]], None]

# A copy that was filled under other numbers is read again: its index differs, or it was not sent every record.
_FILLED_BY = f"{terms.VERSION} {PROTOCOL}"
_OFFERED = "offered"  # how far the copy has been queued for a brain that lost records; absent at any other time
_TEAMS = "teams"  # by each team's id: its name, and the edition and cursor of what is held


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
        """Applies a page of the user's own feed. Returns whether more waits."""
        epoch, _, filled_by = (self._copy.state("edition") or "").partition(" ")
        if epoch and (epoch != page.epoch or page.next_cursor < self._cursor()):
            self._start_offering(page)
            return True
        if epoch and filled_by != _FILLED_BY:
            self._move_to(page.epoch, 0, None)
            return True
        if page.next_cursor == self._cursor():
            return False
        self._copy.remove(page.expired)
        self._remove(page.forgotten)
        # Another device may have offered a forgotten record to a brain that did not know.
        self._outbox.request_forget_of([r["id"] for r in page.records if self._outbox.was_forgotten(r["id"])])
        self._note_changes(page.records)
        self._store.projects.follow(page.moves)
        self.put(page.records)
        self._move_to(page.epoch, page.next_cursor, page.mark)
        return page.has_more

    def put(self, records: Sequence[Record]) -> None:
        wanted = [record for record in records if not self._outbox.was_forgotten(record["id"])]
        self._copy.put(wanted)
        forgotten_meanwhile = [record["id"] for record in wanted if self._outbox.was_forgotten(record["id"])]
        if forgotten_meanwhile:
            erasing.schedule_erasure(self._store, self._account)
            self._copy.remove(forgotten_meanwhile)

    def follow_teams(self, teams: Sequence[TeamHead]) -> bool:
        """Drops every other team's notes, and pulls a page of each of these. Returns whether more waits."""
        held = json.loads(self._copy.state(_TEAMS) or "{}")
        edition, heads = self._copy.state("edition"), {team.id: team.head for team in teams}
        for id_, (name, held_edition, cursor) in list(held.items()):
            if id_ not in heads or held_edition != edition or heads[id_] < cursor:
                del held[id_]
                self._save_teams(held, self._copy.of_team(name), [])
        more = False
        for team in teams:
            cursor = held[team.id][2] if team.id in held else 0
            if team.head > cursor:
                page = self._brain.team_changes(team.name, cursor, PAGE)
                held[team.id] = [team.name, edition, page.next_cursor]
                arrived = [record for record in page.records if record.get("team") == team.name]
                gone = [old for old in self._copy.get(page.forgotten) if "team" in old]
                gone += [
                    old for old, new in self._held(arrived) if old["text"] != new["text"] or _is_replaced(old, new)
                ]
                self._save_teams(held, gone, arrived)
                more |= page.has_more
        return more

    def _save_teams(self, held: dict[str, Any], gone: Sequence[Record], arrived: Sequence[Record]) -> None:
        if gone:
            self._on_withdrawn([])
            self._store.sessions.outdate(self._account.key, gone)
            erasing.schedule_erasure(self._store, self._account)
        with self._copy.db.transaction():
            self._copy.remove(record["id"] for record in gone)
            self._copy.put(arrived)
            self._copy.set_state(_TEAMS, json.dumps(held))

    def _cursor(self) -> int:
        return int(self._copy.state("cursor") or 0)

    def _move_to(self, epoch: str, cursor: int, mark: str | None) -> None:
        with self._copy.db.transaction():
            self._copy.set_state("edition", f"{epoch} {_FILLED_BY}")
            self._copy.set_state("cursor", cursor)
            self._copy.set_state("mark", mark)

    def _start_offering(self, page: Feed) -> None:
        """The brain is new or was restored. It hears first what is revoked and forgotten, which it may not know."""
        for tool in revocations.revoked_tools(self._store.folder):
            revocations.record(self._store.folder, tool, None)
        self._outbox.request_forget_of(self._outbox.forgotten())
        if self._copy.size():
            message = f"{self._account.place} was replaced or restored, so this device gives back what it lacks"
            self._store.journal.tell_once(message)
        with self._copy.db.transaction():
            self._copy.set_state(_OFFERED, 0)
            self._move_to(page.epoch, 0, None)

    def _remove(self, ids: list[str]) -> None:
        gone = self._copy.get(ids)
        if gone:
            self._on_withdrawn([Withdrawn(record) for record in gone])
            erasing.remove(self._store, self._account, gone)
        elif ids and self._damaged_copy_may_hold(ids):
            erasing.schedule_erasure(self._store, self._account)
        self._outbox.discard(ids)  # so that this device can tell a brain that has lost its tombstones

    def _note_changes(self, arrived: Sequence[Record]) -> None:
        pairs = self._held(arrived)
        edited = [Withdrawn(old, new["text"]) for old, new in pairs if _is_edited(old, new)]
        if edited:
            self._on_withdrawn(edited)
            erasing.withdraw(self._store, self._account, edited)
        replaced = [old for old, new in pairs if _is_replaced(old, new)]
        if replaced:
            self._store.sessions.outdate(self._account.key, replaced)
        back = [new for old, new in pairs if _is_back(old, new)]
        if back:
            erasing.announce_return(self._store, self._account, back)

    def _held(self, arrived: Sequence[Record]) -> list[tuple[Record, Record]]:
        """Pairs each of these records that the copy holds with its version there, the old one first."""
        by_id = {record["id"]: record for record in arrived}
        return [(old, by_id[old["id"]]) for old in self._copy.get(list(by_id))]

    def _damaged_copy_may_hold(self, ids: list[str]) -> bool:
        path = f"{self._copy.db.path}.old"
        if not os.path.exists(path):
            return False
        with suppress(StorageError), closing(DeviceDatabase(path, schema.COPY, lock_timeout=1)) as damaged:
            return bool(LocalCopy(damaged).get(ids))
        return True


def _is_replaced(old: Record, new: Record) -> bool:
    return bool(new["replaced_by"] and not old["replaced_by"])


def _is_back(old: Record, new: Record) -> bool:
    on_a_branch = set(old.get("replaced_on", ())) - set(new.get("replaced_on", ()))
    return not new["replaced_by"] and bool(old["replaced_by"] or on_a_branch)


def _is_edited(old: Record, new: Record) -> bool:
    """A record that was only revised, since a reply came late or a summary grew, keeps its `edited_at`."""
    differs = old["text"] != new["text"] or new["kind"] == "episode"
    return differs and old.get("edited_at") != new.get("edited_at")
