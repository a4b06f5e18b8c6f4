"""Which model may read which tool's chats."""

from atlaso.domain.tools import TOOLS
from atlaso.settings import Settings
from atlaso.store import revocations

OWN_PROGRAMS = {"claude-code": "claude", "codex": "codex"}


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
