"""Telling the user that chats wait for their agent to read them."""

from collections.abc import Collection

from atlaso.records import TOOLS
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.sessions import Session

LEAST_WAITING = 12  # exchanges; most leave no note, so fewer are not worth a turn
_EVERY = 86_400
_NO_MODEL = "no-background-model:"


def mark_tools_without_a_model(store: Store, tools: Collection[str]) -> None:
    """The daemon tells hooks which they are, since finding out takes more than a hook may load."""
    for tool in TOOLS:
        if bool(store.journal.mark(_NO_MODEL + tool)) != (tool in tools):
            store.journal.stamp(_NO_MODEL + tool, float(tool in tools))


def notices(store: Store, session: Session, settings: Settings) -> list[str]:
    """For a chat's start, where it interrupts no work. It is given once a day for a project."""
    if settings.writer != "own" or not settings.auto_capture or session.settings.scripted:
        return []
    tools, view = [tool for tool in TOOLS if store.journal.mark(_NO_MODEL + tool)], session.settings.view
    if session.tool not in tools:
        return []
    waiting = store.backlog(session.account).count_in(view, tools)
    if waiting < LEAST_WAITING or not store.journal.claim(f"told:unread:{view.bank or ''}:{view.project}", _EVERY):
        return []
    return [
        f"{waiting:,} exchanges of this project have not been read for notes yet. "
        'When it suits you, type "update my atlaso notes" in a chat.'
    ]
