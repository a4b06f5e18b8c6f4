"""Answering a hook while another process holds the outbox's write lock.

The usual steps run on a copy of the outbox in memory, so pauses, revocations and switches count as they always do.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from atlaso.context.questions import Answers, Wanted
from atlaso.errors import StorageError
from atlaso.hooks.handler import Call, Hook, Outcome
from atlaso.hosts.base.events import Event
from atlaso.records import Record
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.database import Busy, DeviceDatabase
from atlaso.store.local_copy import LocalCopy
from atlaso.store.sessions import Sessions
from atlaso.system import files, ipc, late_hooks, sqlite

_LASTING_SECONDS = 2
_TOLD = "told-of-lock"  # a file whose date stands in for the journal, which cannot be written
_TELL_EVERY = 600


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


class _UnsavedStore(Store):
    def local_copy(self, account: Account | str) -> LocalCopy:
        """The event is handled again later, and must then find the copy as it was."""
        return _UnchangedCopy(super().local_copy(account).db)


class ReadOnlyHook(Hook):
    """Gives the notes that are due, saves nothing, and tells the user if the lock is not about to be freed."""

    def __init__(self, call: Call, event: Event, folder: str, lock_timeout: float) -> None:
        super().__init__(call, event, _UnsavedStore(folder, lock_timeout))
        self.store.sessions = sessions = _WatchedSessions(self.store.db)
        self.off_the_record = sessions.kept_off  # the chats, by tool and id, of which this event may not be captured
        self._has_failed = False

    def store_event(self) -> Wanted | None:
        try:
            self.store.db.detach()
        except StorageError:
            self._has_failed = True
            return None
        return super().store_event()

    def respond(self, answers: Answers, deadline: float) -> Outcome:
        is_dropped = self._has_failed and self.call.by_daemon  # the hook then comes here by itself
        if self.host.shows_notice(self.event_name) and not (is_dropped or self.settings.disabled):
            self.notices += _lock_notice(self.store.folder)
        with self.store:
            outcome = super().respond(answers, 0 if self._has_failed else deadline)
        if self.off_the_record:
            return outcome._replace(status=ipc.UNSTORED_OFF_THE_RECORD)
        has_answered = (outcome.active or self.event.kind == "before") and not self._has_failed
        return outcome._replace(status=ipc.UNSTORED if has_answered else ipc.DECLINED)

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            with super().reporting_errors():
                yield
        except Busy:
            self._has_failed = True


def lock_was_freed(folder: str) -> None:
    """The next holder is then news again."""
    files.remove(os.path.join(folder, _TOLD))


def _lock_notice(folder: str) -> list[str]:
    path, told = os.path.join(folder, "outbox.db"), os.path.join(folder, _TOLD)
    holder = sqlite.lock_holder_of(path)
    needs_the_user = holder and not holder.is_daemon and (holder.is_stopped or not holder.is_atlaso)
    if not needs_the_user and late_hooks.longest_wait(folder) <= _LASTING_SECONDS:
        return []
    with suppress(OSError):
        if abs(time.time() - os.path.getmtime(told)) < _TELL_EVERY:
            return []
    with suppress(StorageError):
        files.write(told, b"")
    return [sqlite.describe_lock(path, holder)]
