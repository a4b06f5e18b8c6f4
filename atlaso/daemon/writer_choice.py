"""Which model may read which tool's chats, and how much of it has been used today."""

import time
from typing import NamedTuple

from atlaso.domain.tools import TOOLS
from atlaso.settings import Settings
from atlaso.store import Store, revocations

OWN_PROGRAMS = {"claude-code": "claude", "codex": "codex"}
_CHARACTERS_A_TOKEN = 4


class WriterUse(NamedTuple):
    calls: int
    tokens: int  # estimated


def allowed_tools(settings: Settings) -> dict[str, Settings]:
    """Those whose chats may leave this device at all, each with its own settings."""
    revoked = revocations.revoked_tools(settings.folder)
    each = {tool: Settings(settings.env, tool, settings.folder) for tool in TOOLS if tool not in revoked}
    return {tool: own for tool, own in each.items() if own.auto_capture and not own.disabled}


def by_tool(settings: Settings) -> dict[str, str]:
    """`claude`, `codex` or `llm` for each tool that has a writer. With `own`, no chat reaches a second vendor."""
    named = {tool: own.writer for tool, own in allowed_tools(settings).items()}
    chosen = {tool: OWN_PROGRAMS.get(tool, "off") if name == "own" else name for tool, name in named.items()}
    return {tool: name for tool, name in chosen.items() if name != "off"}


def use_today(store: Store) -> WriterUse:
    marks = store.journal.marks()
    return WriterUse(*(int(marks.get(_mark(name), 0)) for name in WriterUse._fields))


def count_call(store: Store, characters: int) -> None:
    with store.db.transaction():
        if not use_today(store).calls:
            store.journal.release_claims("writer-use:")
        store.journal.add(_mark("calls"), 1)
        store.journal.add(_mark("tokens"), characters // _CHARACTERS_A_TOKEN)


def _mark(name: str) -> str:
    return f"writer-use:{time.strftime('%Y-%m-%d')}:{name}"
