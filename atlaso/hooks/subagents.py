"""Finding the session of a subagent whose host gives its tool calls under an id of their own."""

import time

from atlaso.hosts.base.events import Event
from atlaso.records.visibility import View
from atlaso.store import Store
from atlaso.store.sessions import CaptureSettings

_LONGEST_SILENCE = 3600
_CANDIDATES = 20


def with_parent(store: Store, account: str, settings: CaptureSettings, event: Event) -> Event:
    """The parent is the chat in this project that last started a subagent, or else the last that is still at work."""
    started = f"started a subagent:{event.tool}:"
    if event.kind == "subagent":
        store.journal.release_claims(started)
        store.journal.stamp(started + event.session)
    if not event.may_be_subagent or store.sessions.find(account, event.tool, event.session):
        return event
    views = {View(each.bank, each.project) for each in settings.window} or {settings.view}
    chats = [
        chat
        for view in views
        for chat in store.sessions.latest_in(account, view, _CANDIDATES)
        if chat.tool == event.tool and chat.seen_at > time.time() - _LONGEST_SILENCE
    ]
    chats.sort(key=lambda chat: -chat.seen_at)
    parents = [chat for chat in chats if store.journal.mark(started + chat.id)]
    parents += [chat for chat in chats if (turn := store.turns.last(chat)) and not turn.reply_source]
    return event._replace(session=parents[0].id, agent=event.session, turn=None) if parents else event
