"""Telling the user that chats wait for their agent to read them."""

from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.backlog import Backlog
from atlaso.store.sessions import Session

LEAST_WAITING = 12  # exchanges; most leave no note, so fewer are not worth a turn
_EVERY = 86_400


def notices(store: Store, session: Session, settings: Settings) -> list[str]:
    """For a chat's start, where it interrupts no work. It is given once a day for a project."""
    if settings.writer != "own" or not settings.auto_capture or session.settings.scripted:
        return []
    from atlaso.notes.writer.waiting import tools_left_to_the_agent

    tools, view = tools_left_to_the_agent(settings), session.settings.view
    if session.tool not in tools:
        return []
    waiting = Backlog(store.db, session.account).count_in(view, tools)
    if waiting < LEAST_WAITING or not store.journal.claim(f"told:unread:{view.bank or ''}:{view.project}", _EVERY):
        return []
    return [
        f"{waiting:,} exchanges of this project have not been read for notes yet. "
        'When it suits you, type "update my atlaso notes" in a chat.'
    ]
