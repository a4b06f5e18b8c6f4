"""Answering a hook while another process holds the outbox's write lock.

The usual handler runs on a copy of the outbox in memory, so pauses, revocations and switches count as they always do.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from atlaso import hosts
from atlaso.errors import StorageError
from atlaso.hooks.context import Brain
from atlaso.hooks.handler import Call, Outcome, handle
from atlaso.hosts.base.host import PROJECT_COPY
from atlaso.records import Record
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.database import DeviceDatabase
from atlaso.store.local_copy import LocalCopy
from atlaso.store.sessions import Sessions
from atlaso.system import files, ipc, late_hooks, sqlite

_LASTING_SECONDS = 2
_TOLD = "told-of-lock"  # a file whose date stands in for the journal, which cannot be written
_TELL_EVERY = 600


class Rehearsal(NamedTuple):
    outcome: Outcome
    off_the_record: list[tuple[str, str]]  # the chats, by tool and id, of which the event may not be captured
    has_told: bool

    @property
    def status(self) -> bytes:
        if self.off_the_record:
            return ipc.UNSTORED_OFF_THE_RECORD
        return ipc.UNSTORED if self.outcome.active else ipc.DECLINED  # no notes were given, so none may count as given


class _WatchedSessions(Sessions):
    def __init__(self, db: DeviceDatabase) -> None:
        super().__init__(db)
        self.kept_off: list[tuple[str, str]] = []

    def keep_off_the_record(self, tool: str, session_id: str) -> None:
        super().keep_off_the_record(tool, session_id)
        self.kept_off.append((tool, session_id))


class _UnchangedCopy(LocalCopy):
    def set_state(self, name: str, value: object) -> None:
        pass

    def put(self, records: Iterable[Record]) -> None:
        pass

    def remove(self, ids: Iterable[str]) -> None:
        pass


class _RehearsalStore(Store):
    def local_copy(self, account: Account | str) -> LocalCopy:
        """The event is handled again later, and must then find the copy as it was."""
        return _UnchangedCopy(super().local_copy(account).db)


def rehearse(call: Call, folder: str, lock_timeout: float, brain: Brain | None = None, notice: str = "") -> Rehearsal:
    """Handles the call and saves nothing. Raises `StorageError` if the outbox cannot even be read."""
    with _RehearsalStore(folder, lock_timeout) as store:
        store.db.detach()
        store.sessions = sessions = _WatchedSessions(store.db)
        if notice:
            store.journal.tell_once(notice)
        outcome = handle(call, store, brain)._replace(sign_in=False)  # nothing would keep it to once a day
        return Rehearsal(outcome, sessions.kept_off, bool(notice) and notice not in store.journal.faults().values())


def answer(call: Call, folder: str, lock_timeout: float, brain: Brain | None = None) -> Rehearsal:
    """Gives the notes that are due, and a notice if the lock is not about to be freed."""
    path, told = os.path.join(folder, "outbox.db"), os.path.join(folder, _TOLD)
    holder = sqlite.lock_holder_of(path)
    needs_the_user = holder and not holder.is_daemon and (holder.is_stopped or not holder.is_atlaso)
    is_lasting = needs_the_user or late_hooks.longest_wait(folder) > _LASTING_SECONDS
    notice = sqlite.describe_lock(path, holder) if is_lasting and not _is_recent(told) else ""
    try:
        rehearsal = rehearse(call, folder, lock_timeout, brain, notice)
    except StorageError:
        outcome = _only_notice(call, folder, notice)
        rehearsal = Rehearsal(outcome, [], has_told="atlaso: " in outcome.output)
    if rehearsal.has_told and not (brain and rehearsal.status == ipc.DECLINED):  # a hook drops what comes with that
        with suppress(StorageError):
            files.write(told, b"")
    return rehearsal


def lock_was_freed(folder: str) -> None:
    """The next holder is then news again."""
    files.remove(os.path.join(folder, _TOLD))


def _is_recent(path: str) -> bool:
    with suppress(OSError):
        return abs(time.time() - os.path.getmtime(path)) < _TELL_EVERY
    return False


def _only_notice(call: Call, folder: str, notice: str) -> Outcome:
    host, event = hosts.sender(call.tool, call.payload), call.event_name.removesuffix(PROJECT_COPY)
    is_due = notice and host.shows_notice(event) and not Settings(call.env, call.tool, folder).disabled
    return Outcome(host.respond(event, "", f"atlaso: {notice}" if is_due else "", ""))
