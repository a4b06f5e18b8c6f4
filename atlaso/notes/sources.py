"""Keeping imported notes in step with the files that they come from.

A note names every file that says it. It is retired when the last of them stops, and comes back if one says it again.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import Literal, cast

from atlaso.notes.items import Fact, import_id, item_across_moves
from atlaso.records import (
    MAX_DETAIL_ENTRIES,
    MAX_NAME,
    RETIRED,
    TOLD_BY_A_SOURCE,
    Item,
    Record,
    digest,
    item_of,
    one_line,
    record_id,
    record_of,
    scope_of,
    timestamp,
)
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account

Outcome = Literal["new", "known", "forgotten", "retired"]


def stored_name(name: str) -> str:
    """Gives a source's name as a note holds it. A long one keeps its end, and stays unique."""
    name = one_line(name)
    return name if len(name) <= MAX_NAME else f"{digest(name)[:8]}…{name[9 - MAX_NAME :]}"


class Sources:
    """The imported notes of one account, as they will be once the outbox is sent."""

    def __init__(self, store: Store, account: Account, *, dry_run: bool = False) -> None:
        self._store, self._outbox, self.is_dry_run = store, store.outbox(account), dry_run
        self.notes = {note["id"]: note for note in (*store.local_copy(account).imports(), *self._outbox.imports())}
        self._former_keys = cache(store.projects.former_keys)
        self._ids_by_name: dict[str, set[str]] = {}
        for note in self.notes.values():
            for name in note.get("imported_from", ()):
                self._ids_by_name.setdefault(name, set()).add(note["id"])

    def names(self, reaches: Callable[[Record], bool]) -> set[str]:
        return {name for name, ids in self._ids_by_name.items() if any(reaches(self.notes[id_]) for id_ in ids)}

    def item_of(self, fact: Fact, settings: Settings) -> Item | None:
        return item_across_moves(fact, settings, self._former_keys(fact.project) if fact.project else (), self._is_new)

    def _is_new(self, item: Item) -> bool:
        id_ = record_id(item["client_id"])
        return id_ not in self.notes and not self._outbox.was_forgotten(id_)

    def only_adds_to_a_withdrawn_note(self, item: Item, settings: Settings) -> bool:
        """Says whether a new note begins or ends with the whole of one that the user forgot or reworded."""
        if not self._is_new(item):
            return False
        text, project = item["text"], scope_of(item["tags"])[1]
        keys = [project, *(self._former_keys(project) if project else ())]
        for stop in re.finditer(r"[.!?;:] |[。！？]", text):
            for part in (text[: stop.start()], text[: stop.start() + 1], text[stop.end() :]):
                for id_ in (record_id(import_id(key, part, settings)) for key in keys):
                    note = self.notes.get(id_)
                    if self._outbox.was_forgotten(id_) or (note and "edited_at" in note and note["text"] != part):
                        return True
        return False

    def is_said(self, item: Item) -> bool:
        note = self.notes.get(record_id(item["client_id"]))
        return bool(note and note.get("imported_from"))

    def take(self, name: str, items: Iterable[Item], reaches: Callable[[Record], bool]) -> Counter[Outcome]:
        """Makes these items all that the source says. Only the notes that it `reaches` can be retired."""
        name = stored_name(name)
        said = {record_id(item["client_id"]): item for item in items}
        ids = self._ids_by_name.setdefault(name, set())
        unsaid = [id_ for id_ in sorted(ids - said.keys()) if reaches(self.notes[id_])]
        outcomes = Counter[Outcome]()
        for id_ in unsaid:
            ids.remove(id_)
            if self.unsay(self.notes[id_], name):
                outcomes["retired"] += 1
        for id_, item in said.items():
            if self._outbox.was_forgotten(id_):
                outcomes["forgotten"] += 1
            else:
                outcomes[self._say(item, name, self.notes.get(id_))] += 1
                ids.add(id_)
        return outcomes

    def unsay(self, note: Record, name: str) -> bool:
        """Returns whether that retires it. The brain spares a note that the user has made their own."""
        others = [other for other in note.get("imported_from", ()) if other != name]
        item = cast(Item, {**item_of(note), "restored": False, "imported_from": others})
        if not others:
            item["replaced_by"], item["unsaid_at"] = RETIRED, timestamp(time.time())
            item["unsaid_by"] = name
        self._queue(item, is_revision=True)
        is_the_users = "edited_at" in note or "sources" in note or note.get("writer") == "user"
        return not (others or note["replaced_by"] or is_the_users)

    def _say(self, item: Item, name: str, note: Record | None) -> Outcome:
        if not note:
            self._queue({**item, "imported_from": [name]}, is_revision=False)
            return "new"
        names = note.get("imported_from", [])
        item = {**item, "imported_from": names if name in names else [*names, name][-MAX_DETAIL_ENTRIES:]}
        if len(item["imported_from"]) > 1:
            item["loaded_by"] = sorted({*item.get("loaded_by", ()), *note.get("loaded_by", ())})
        is_back = "unsaid_at" in note
        is_changed = any((item.get(field) or None) != note.get(field) for field in TOLD_BY_A_SOURCE)
        if is_back or is_changed:
            self._queue(item, is_revision=True)
        return "new" if is_back else "known"

    def _queue(self, item: Item, *, is_revision: bool) -> None:
        self.notes[record_id(item["client_id"])] = record_of(item)
        if not self.is_dry_run:
            with self._store.db.transaction():
                revision = self._store.journal.rising("import") if is_revision else 1
                self._outbox.add({**item, "revision": revision}, None, bulk=True)
