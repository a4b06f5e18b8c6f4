"""The detached process that stores an event whose hook ran out of time, or could not get the write lock."""

import json
import math
import os
import sys
import time
from contextlib import suppress

from atlaso.errors import StorageError
from atlaso.hooks import BEFORE_A_TOOL, read_only
from atlaso.hooks.handler import UNCHECKED, Call, handle
from atlaso.hooks.payload import read_payload
from atlaso.store import Store
from atlaso.store.database import Busy
from atlaso.store.journal import Journal
from atlaso.store.pauses import PauseReach
from atlaso.store.projects import Projects
from atlaso.system import ipc, late_hooks, processes

PATIENCE_SECONDS = 120
_LOCK_SECONDS = 5


class _UnseenJournal(Journal):
    def take_notices(self, *, early: bool) -> list[str]:
        """Leaves them for a hook whose output the user sees."""
        return []


class _LastingReach(PauseReach):
    def _key(self, folder: str) -> str:
        """Adds what the pauses now name to what they named before, where the usual reach would replace it."""
        before, key = self._named.projects, super()._key(folder)
        self._named = self._named._replace(projects=tuple({*before, *self._named.projects}))
        return key


class _ProjectsAsTheyWere(Projects):
    """Keeps a pause in force that ends while this process waits."""

    def __init__(self, store: Store) -> None:
        super().__init__(store.db, store.folder)
        self._paused_before = None
        with suppress(StorageError):  # the handler meets it again, and captures nothing
            self._paused_before = _LastingReach(self, store.folder, everywhere_too=True)

    def paused(self, *, everywhere_too: bool = True) -> PauseReach:
        return self._paused_before or super().paused(everywhere_too=everywhere_too)


def report_lost(store: Store) -> None:
    """Deals with the events whose process gave up or was killed. Call it before any transcript is read."""
    for ticket in late_hooks.take_abandoned(store.folder):
        try:
            tool, off_the_record = json.loads(ticket)
        except (ValueError, TypeError):  # cut short by a full disk
            tool, off_the_record = "a tool", []
        try:
            for chat in off_the_record:
                store.sessions.keep_off_the_record(*chat)
            if not off_the_record:
                store.journal.tell_once(f"an event from {tool} could not be stored in time, so a turn may be missing")
        except Busy:
            raise
        except StorageError:  # the ticket stays, and the caller meets the same fault and reports it
            return


def finish(folder: str, tool: str, event: str, was_answered: bool, name: str, ticket: int, pipe: int) -> None:
    """`was_answered` says that the hook gave its notes, which then count as given."""
    late_hooks.write_ticket(ticket, json.dumps([tool, []]).encode())
    payload = read_payload(pipe, bytearray(), time.monotonic() + PATIENCE_SECONDS)
    with Store(folder, _LOCK_SECONDS) as store:
        store.journal, store.projects = _UnseenJournal(store.db), _ProjectsAsTheyWere(store)
        call = Call(tool, event, dict(os.environ), payload or {})
        if store.db.is_held(0) or not late_hooks.wait_for(folder, 0, before=name):
            chats = _chats_to_keep_out(call, folder)
            if chats:
                late_hooks.write_ticket(ticket, json.dumps([tool, chats]).encode())  # in case this process gives up
            if processes.is_mute(folder):  # it may be what holds the lock, and a new daemon kills it
                processes.start_daemon(folder, limited=True)
            late_hooks.wait_for(folder, PATIENCE_SECONDS, before=name)  # or a reply could come before its prompt
        is_active = _store(call, store, math.inf if was_answered else 0)
    late_hooks.write_ticket(ticket, b"")
    read_only.lock_was_freed(folder)
    if is_active and not was_answered:
        processes.start_daemon(folder, limited=True)


def _chats_to_keep_out(call: Call, folder: str) -> list[tuple[str, str]]:
    event = call.event() if call.payload else None
    if not event:
        return []
    hook = read_only.ReadOnlyHook(call, event, folder, PATIENCE_SECONDS)
    with hook.store:
        hook.store_event()
    return hook.off_the_record


def _store(call: Call, store: Store, deadline: float) -> bool:
    """Says whether the memory is on for the call's session."""
    while True:  # until the alarm
        try:
            if store.db.is_held(_LOCK_SECONDS):  # first, so that a revocation in the meantime counts
                continue
            report_lost(store)
            if call.event_name in BEFORE_A_TOOL and not deadline:
                if ipc.has_binding_rules(store.folder):
                    store.journal.tell_once(f"{UNCHECKED}: {call.tool}'s call could not be read in time")
                return False
            if call.payload:
                outcome = handle(call, store, deadline)
                if outcome.status == ipc.UNSTORED:  # the lock was taken again before a stop was counted
                    continue
                return outcome.active
            store.journal.tell_once(f"an event from {call.tool} was too large to read in time, so it was not recorded")
            return False
        except Busy:
            continue


if __name__ == "__main__":
    processes.set_alarm(PATIENCE_SECONDS, lambda *_: ipc.exit_now(1))  # the ticket then tells of the loss
    _folder, _tool, _event, _answered, _name, *_handles = sys.argv[1:]
    finish(_folder, _tool, _event, bool(_answered), _name, *map(processes.inherited, _handles))
