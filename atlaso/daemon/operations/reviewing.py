"""Operations for looking over notes. Mending one is `edit`."""

import time

from atlaso import hosts
from atlaso.daemon.operations.request import Request
from atlaso.errors import NotFound
from atlaso.records import Item, Record, digest, scope_tags, timestamp
from atlaso.sync.api import Reviewed


def review(request: Request, new: bool) -> list[Reviewed]:
    request.runtime.drain()
    return request.brain(timeout=60).review(request.project, new=new)


def keep(request: Request, ids: list[str]) -> bool:
    """The user vouches for these notes as they are. Returns whether the brain has heard."""
    request.sync_once()  # one may have been forgotten elsewhere
    ids = request.full_ids(ids)
    notes = {r["id"]: r for r in request.local_copy.get(ids) if r["kind"] in ("note", "rule") and "team" not in r}
    unknown = [id_ for id_ in ids if id_ not in notes]
    if unknown:
        raise NotFound(f"no note has the id {', '.join(unknown)} among your own; `atlaso review` shows ids")
    for note in notes.values():
        request.outbox.add({**_users_word_on(note, "Kept."), "confirms": note["id"]}, None)
    return request.sync_once()


def drop_notes(request: Request, ids: list[str]) -> None:
    """Retires notes as the user. A forget would cut their chats, and bring back the notes that they replaced."""
    notes = request.local_copy.get(ids)
    with request.store.db.transaction():
        for note in notes:
            request.outbox.add({**_users_word_on(note, "Dropped."), "retires": note["id"]}, None)
            request.store.writer_log(request.account).add_dropped(note["id"])
    request.sync_once()
    hosts.withdraw_notes(request.store.folder)


def _users_word_on(note: Record, text: str) -> Item:
    now, tags = timestamp(time.time()), scope_tags(note["scope"], note["project"])
    client_id = digest(text, note["id"], now)
    return Item(client_id=client_id, text=text, tags=tags, bank=note["bank"], captured_at=now, writer="user")
