"""What the client keeps in the data folder. Standard library only, since a hook may have to use it by itself."""

import os
from collections.abc import Sequence
from contextlib import suppress

from atlaso.binding import is_binding
from atlaso.errors import StorageError
from atlaso.recall import anchors
from atlaso.records import EMBEDDED, Record
from atlaso.records.visibility import View
from atlaso.settings import Settings
from atlaso.store import revocations, schema
from atlaso.store.account import Account, saved_account
from atlaso.store.backlog import Backlog, WriterLog
from atlaso.store.counts import Counts
from atlaso.store.database import DeviceDatabase, StoreLock, remove_database
from atlaso.store.followed import FollowedMemories
from atlaso.store.journal import Journal
from atlaso.store.local_copy import LocalCopy
from atlaso.store.outbox import Outbox
from atlaso.store.projects import Projects
from atlaso.store.sessions import Sessions
from atlaso.store.turns import Turns
from atlaso.system import files, ipc


class Store:
    """The outbox and the local copies share `lock`, so a transaction of either may use the other.

    A method that takes an account also takes its `key`, which is all that a stored session knows of it.
    """

    def __init__(self, folder: str, lock_timeout: float = 10) -> None:
        """`lock_timeout` is how many seconds to wait for another process's write, or for another thread."""
        self.folder, self._lock_timeout, self.lock = folder, lock_timeout, StoreLock()
        self.db = DeviceDatabase(os.path.join(folder, "outbox.db"), schema.OUTBOX, lock_timeout, self.lock)
        self.journal, self.sessions, self.turns = Journal(self.db), Sessions(self.db), Turns(self.db)
        self.projects = Projects(self.db, folder)
        self._copies: dict[str, LocalCopy] = {}

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        for db in (self.db, *(copy.db for copy in self._copies.values())):
            db.close()

    def outbox(self, account: Account | str) -> Outbox:
        return Outbox(self.db, _key(account))

    def backlog(self, account: Account | str) -> Backlog:
        return Backlog(self.db, _key(account))

    def followed(self, account: Account) -> FollowedMemories:
        return FollowedMemories(self.db, account.key)

    def writer_log(self, account: Account | str) -> WriterLog:
        return WriterLog(self.db, _key(account))

    def counts(self, account: Account | str) -> Counts:
        return Counts(self.db, _key(account))

    def local_copy(self, account: Account | str) -> LocalCopy:
        path = os.path.join(self.folder, "copies", f"{_key(account)}.db")
        db = DeviceDatabase(path, schema.COPY, self._lock_timeout, self.lock)
        return self._copies.setdefault(path, LocalCopy(db))

    def unsent_notes(self, account: Account | str) -> list[Record]:
        """Gives the newest notes in the outbox, less those of revoked tools."""
        return self.outbox(account).unsent_notes(held=revocations.revoked_tools(self.folder))

    def binding_rules(self, account: Account) -> list[Record]:
        """Gives those of every project, sent or not."""
        unsent = self.outbox(account).unsent_rules()  # first: a rule is put in the copy before it leaves the outbox
        found = {rule["id"]: rule for rule in (*self.local_copy(account).binding_rules(), *unsent)}
        return [rule for rule in found.values() if is_binding(rule)]

    def mark_binding_rules(self, account: Account) -> None:
        """Keeps the empty file by which a hook with no daemon knows at once whether there is any rule to check."""
        path = os.path.join(self.folder, ipc.HAS_BINDING_RULES)
        if os.path.exists(path) == bool(self.binding_rules(account)):
            return
        with self.db.transaction():  # so that no rule is added between the look and the removal
            if self.binding_rules(account):
                files.write(path, b"")
            else:
                files.remove(path)

    def anchored(self, account: Account | str, view: View, keys: Sequence[str]) -> list[Record]:
        """Gives the records, sent or not, that have one of these among their `anchors.keys`."""
        found = {record["id"]: record for record in self.local_copy(account).anchored(view, keys)}
        for note in self.unsent_notes(account):
            if view.shows(note) and anchors.keys(note).intersection(keys):
                found[note["id"]] = note
        return list(found.values())

    def compact(self, account: Account) -> None:
        self.local_copy(account).db.compact("INSERT INTO words (words) VALUES ('optimize')")
        self.db.compact()

    def remove_copy(self, account: Account) -> None:
        db = self.local_copy(account).db
        db.close()
        remove_database(db.path)
        remove_database(f"{db.path}.old")

    def adopt_unsigned(self, account: Account) -> None:
        """What was captured for this server before the first sign-in belongs to whoever then signed in."""
        self._hand_over(Account(account.server), account)

    def adopt(self, former: Account, account: Account) -> None:
        """Moves the same person to a brain that was set up anew. Its feed differs, so the copy is offered to it."""
        self._hand_over(former, account)
        old, new = self.local_copy(former).db, self.local_copy(account).db
        if os.path.exists(old.path) and not os.path.exists(new.path):
            old.move_to(new.path)

    def _hand_over(self, former: Account, account: Account) -> None:
        with self.db.transaction():
            for table in ("items", "forget_requests", "forgotten", "sessions", "backlog", "tidyings", "counts"):
                sql = f"UPDATE OR IGNORE {table} SET account = ? WHERE account = ?"
                self.db.run(sql, account.key, former.key)


def _key(account: Account | str) -> str:
    return account if isinstance(account, str) else account.key


def known_projects(settings: Settings) -> set[str]:
    """Gives those that a chat on this device, or a memory, belongs to. It needs neither the daemon nor the brain."""
    with Store(settings.folder) as store:
        copy = store.local_copy(saved_account(settings.folder) or Account(EMBEDDED))
        in_memories = copy.db.column("SELECT DISTINCT project FROM records WHERE project NOTNULL")
        return {*store.sessions.recent_projects(), *in_memories}


def project_of(settings: Settings, key: str, workspace: str | None = None) -> str:
    """Gives the project that a key stands for now. Its folder, if given, keeps it when its remote changes."""
    with suppress(StorageError), Store(settings.folder) as store:  # the daemon mends or reports a damaged store
        folder = store.projects.of_folder(workspace)
        return folder.project if folder else store.projects.of_key(key)
    return key
