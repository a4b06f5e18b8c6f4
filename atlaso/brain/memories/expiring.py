"""Which old records of work may go. Expiry is not forgetting: it cuts no quote, and an import may undo it."""

from sqlalchemy import Connection, exists, func, select

from atlaso.brain.db.schema import memories, uses
from atlaso.brain.memories.clock import Clock
from atlaso.brain.memories.requests import Cleanup
from atlaso.errors import BadInput

m = memories.c


def due(conn: Connection, user_id: str, request: Cleanup) -> dict[str, int]:
    """Their ids and the lengths of their texts. An episode stays while a note cites it, or if a prompt needed it."""
    clock, found = Clock(request.sent_at), dict[str, int]()
    for kind, before in (("observation", request.observations_before), ("episode", request.episodes_before)):
        if not before:
            continue
        if clock.is_future(before := clock.corrected(before)):
            raise BadInput(f"{kind}s_before: is in the future; check the clock of the device that sent it")
        old = select(m.id, func.length(m.text)).where(m.user_id == user_id, m.kind == kind, m.stated_at < before)
        if kind == "episode":
            old = old.where(~exists().where(uses.c.pk == m.pk))
        found |= {id_: length for id_, length in conn.execute(old)}  # noqa: C416
    if found and request.episodes_before:
        notes = select(m.details).where(m.user_id == user_id, m.kind.in_(("note", "rule")), m.replaced_by.is_(None))
        for details in conn.scalars(notes):
            for source in details.get("sources", ()):
                found.pop(source, None)
    return found
