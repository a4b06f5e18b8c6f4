"""Leaving out the turn in which the agent works as the session writer, since its reply repeats other chats."""

import time

from atlaso.capture import episodes
from atlaso.hosts.base.events import Event
from atlaso.records import record_id
from atlaso.store import Store
from atlaso.store.sessions import Session
from atlaso.store.turns import turn_key


def leave_out(store: Store, session: Session, event: Event) -> None:
    """`event` reports a call of one of the writer's MCP tools."""
    turns = store.turns
    turn = turns.find(session, "host_id", event.turn)
    if not turn and (last := turns.last(session)) and not last.reply_source:
        turn = last
    if not turn:  # no hook reported its prompt, so this is only a place for its reply to be dropped in
        turn = turns.add(session, turn_key("", event.turn or str(time.time()), 0), event.turn, "")
    if turn.filed_as and not turn.sealed:  # the agent said something before the call, which closed the turn
        outbox = store.outbox(session.account)
        ids = [record_id(episodes.client_id(session.origin, turn.filed_as))]
        outbox.discard(ids)
        outbox.request_forget({"ids": ids})
    turns.mark_as_the_writers(session, turn)
    store.sessions.schedule(session, "summary_due", time.time())
