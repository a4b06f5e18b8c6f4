"""Forgetting that can be undone for a short while. A forget leaves nothing to restore, so it is put off instead."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

from sqlalchemy import select

from atlaso.brain.db.access import Condition
from atlaso.brain.db.schema import memories
from atlaso.brain.memories.forgetting import Forgetting
from atlaso.brain.memories.requests import Forget
from atlaso.brain.memories.rows import IS_NOTE_OR_RULE, Row, fetch, has_detail, m
from atlaso.errors import AtlasoError
from atlaso.records import timestamp

UNDO_SECONDS = 30.0

log = logging.getLogger(__name__)


class Dropping(Forgetting):
    def start(self) -> None:
        """Also forgets the notes that were dropped just before a crash or a stop."""
        super().start()
        self._forget_later([], None)

    def drop(self, user_id: str, ids: Sequence[str], when_forgotten: Callable[[], object] | None = None) -> None:
        """Marks the notes in the database, so that any brain can undo the drop or finish it."""
        with self.write(user_id) as tx:
            due = timestamp(time.time() + UNDO_SECONDS)
            for note in tx.by_ids(ids).values():
                tx.update(note, {"forget_at": due})
        self._forget_later([m.user_id == user_id, m.id.in_(ids)], when_forgotten)

    def dropped(self, user_id: str) -> list[str]:
        """Gives the ids of the dropped notes that are not forgotten yet."""
        return [note["id"] for note in self._marked([m.user_id == user_id])]

    def undo_drop(self, user_id: str, ids: Sequence[str]) -> bool:
        """Says whether all of the notes stay."""
        with self.write(user_id) as tx:
            in_time = [note for note in tx.by_ids(ids).values() if not _is_due(note)]
            for note in in_time:
                tx.update(note, {"forget_at": None})
        return len(in_time) == len(set(ids))

    def _marked(self, where: Sequence[Condition]) -> list[Row]:
        with self.database.read() as conn:
            found = fetch(conn, select(memories).where(*where, IS_NOTE_OR_RULE, has_detail("forget_at")))
        return [note for note in found if "forget_at" in note]

    def _forget_later(self, where: Sequence[Condition], when_forgotten: Callable[[], object] | None) -> None:
        def keep_trying() -> None:
            while not self.stopping.wait(UNDO_SECONDS):
                try:
                    marked = self._marked(where)
                    due = [note for note in marked if _is_due(note)]
                    for user_id in {note["user_id"] for note in due}:
                        ids = [note["id"] for note in due if note["user_id"] == user_id]
                        self.forget(user_id, Forget.model_construct(ids=ids))
                    if due and when_forgotten:
                        when_forgotten()
                    if len(due) == len(marked):
                        return
                except AtlasoError as error:
                    log.warning("dropped notes stay until a later try succeeds: %s", error)

        threading.Thread(target=keep_trying, name="dropping", daemon=True).start()


def _is_due(note: Row) -> bool:
    return "forget_at" in note and bool(note["forget_at"] <= timestamp(time.time()))
