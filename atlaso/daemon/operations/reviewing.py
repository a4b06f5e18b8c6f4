"""Operations for looking over notes. Mending and dropping are `edit` and `forget`."""

import time

from atlaso.daemon.operations.request import Request
from atlaso.errors import NotFound
from atlaso.records import Item, digest, scope_tags, timestamp
from atlaso.sync.api import Reviewed


def review(request: Request, new: bool) -> list[Reviewed]:
    request.runtime.drain()
    return request.brain(timeout=60).review(request.project, new=new)


def keep(request: Request, ids: list[str]) -> None:
    """The user vouches for these notes as they are."""
    ids, now = request.full_ids(ids), timestamp(time.time())
    notes = {r["id"]: r for r in request.store.local_copy(request.account).get(ids) if r["kind"] in ("note", "rule")}
    if unknown := [id_ for id_ in ids if id_ not in notes]:
        raise NotFound(f"no note has the id {', '.join(unknown)}; `atlaso review` shows ids")
    for id_, note in notes.items():
        tags = scope_tags(note["scope"], note["project"])
        kept = Item(client_id=digest("keep", id_, now), text="Kept.", tags=tags, bank=note["bank"], captured_at=now)
        request.store.outbox(request.account).add({**kept, "writer": "user", "confirms": id_}, None)
    request.runtime.uploader.flush()
