"""What the agent is told about writing notes itself."""

from atlaso.hosts.base.events import Event
from atlaso.settings import Settings

IN_THE_BRIEFING = (
    "When the user decides or corrects something lasting, or you find a trap, save it with atlaso's `remember` tool.\n"
    "If a note here has become untrue, `remember` the new fact with that note's [id] in `replaces`.\n"
)
REMINDER = (
    "If this settles something for later chats, save it with atlaso's `remember` (a note that it undoes: `replaces`).\n"
)
_LONGEST = 300  # characters; a longer prompt sets a task, and reading it would slow the hook


def advice_for(event: Event, settings: Settings, *, in_daemon: bool) -> str:
    if event.agent or not (settings.agent_notes and settings.auto_capture):
        return ""
    if event.kind != "prompt" or not in_daemon:  # a hook on its own has no time to load the gate
        return IN_THE_BRIEFING if event.kind == "start" else ""
    from atlaso.extractors.rules.gate import looks_like_decision

    return REMINDER if len(event.prompt) <= _LONGEST and looks_like_decision(event.prompt) else ""
