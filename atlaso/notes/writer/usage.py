"""How many calls and tokens the session writer has used today."""

import time
from typing import NamedTuple

from atlaso.store import Store


class WriterUse(NamedTuple):
    calls: int
    tokens: int  # estimated


def use_today(store: Store) -> WriterUse:
    marks = store.journal.marks()
    return WriterUse(*(int(marks.get(_mark(name), 0)) for name in WriterUse._fields))


def count_call(store: Store, tokens: int) -> None:
    with store.db.transaction():
        if not use_today(store).calls:
            store.journal.release_claims("writer-use:")
        store.journal.add(_mark("calls"), 1)
        store.journal.add(_mark("tokens"), tokens)


def _mark(name: str) -> str:
    return f"writer-use:{time.strftime('%Y-%m-%d')}:{name}"
