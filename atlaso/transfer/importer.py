"""Putting many items in the outbox, in bounded memory and without holding up a hook."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from atlaso.capture import rewinds
from atlaso.errors import AtlasoError, Unavailable
from atlaso.notes.sources import Outcome, Sources
from atlaso.records import Item, record_id
from atlaso.records.times import seconds_of
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.outbox import MAX_WAITING
from atlaso.store.sessions import Origin

_CHUNK = 100
_FLUSH_EVERY = 5_000


class Importer:
    """It works in the caller's own process, so that reading a large file never slows the daemon's answers to hooks."""

    def __init__(self, store: Store, account: Account, flush: Callable[[], object] | None) -> None:
        """`flush` has the daemon send what waits. Without it this is a dry run, which only counts."""
        self.store, self.account, self._flush = store, account, flush
        self.is_dry_run = flush is None
        self._outbox, self._copy = store.outbox(account), store.local_copy(account)
        self._chunk: dict[str, Item] = {}
        self._backlog, self._origins = store.backlog(account), dict[str, Origin]()
        self._unflushed = 0
        self.new = self.known = self.forgotten = self.retired = 0

    @cached_property
    def imported(self) -> Sources:
        return Sources(self.store, self.account, dry_run=self.is_dry_run)

    def tally(self, outcomes: Counter[Outcome]) -> None:
        """Counts what a source has put in the outbox."""
        self.new += outcomes["new"]
        self.known += outcomes["known"]
        self.forgotten += outcomes["forgotten"]
        self.retired += outcomes["retired"]
        self._unflushed += outcomes["new"] + outcomes["retired"]
        self.commit()

    def add(self, item: Item, origin: Origin | None = None) -> None:
        """`origin` is given for what comes from a chat, whose episodes a writer has yet to read."""
        id_ = record_id(item["client_id"])
        if origin and item["kind"] == "episode":
            self._origins[id_] = origin
        if id_ in self._chunk:
            self.known += 1
        self._chunk.setdefault(id_, item)
        if len(self._chunk) == _CHUNK:
            self.commit()

    def withdraw(self, origin: Origin, tally: rewinds.Tally) -> bool:
        """Withdraws what is stored of a chat's turns that the user took back, and returns whether there was any."""
        if self.is_dry_run:
            return False
        if tally.rewound:
            self.commit()  # an earlier file of the chat may have just given them
        return rewinds.withdraw(self.store, self.account.key, origin, tally)

    def commit(self) -> None:
        """Queues what was added. The caller must do this once more at the end."""
        chunk, self._chunk = self._chunk, {}
        origins, self._origins = self._origins, {}
        stored = {record["id"] for record in self._copy.get(list(chunk))}
        with self.store.db.transaction():
            for id_, item in chunk.items():
                if self._is_forgotten(id_, item):
                    self.forgotten += 1
                elif id_ in stored or self._outbox.holds(id_):
                    self.known += 1
                else:
                    if "retires" in item:
                        self.retired += 1
                    else:
                        self.new += 1
                    if self.is_dry_run:
                        continue
                    if self._outbox.add(item, None, bulk=True):
                        self._unflushed += 1
                    if id_ in origins:
                        self._backlog.add_past(origins[id_], id_, seconds_of(item["captured_at"]))
        if self._flush and self._unflushed >= _FLUSH_EVERY:
            self._unflushed = 0
            with suppress(AtlasoError):  # while there is room, the outbox holds them
                self._flush()
            if sum(self._outbox.backlog().values()) > MAX_WAITING - 2 * _FLUSH_EVERY:
                raise Unavailable("the outbox is full and cannot be sent; when `atlaso sync` works, import again")

    def _is_forgotten(self, id_: str, item: Item) -> bool:
        """A chat's new note is not made from an episode that was forgotten or withdrawn."""
        sources = [] if item.get("restored") else item.get("sources", [])
        return self._outbox.was_forgotten(id_) or (bool(sources) and all(map(self._outbox.was_forgotten, sources)))
