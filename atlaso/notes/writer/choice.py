"""Which model may read which tool's chats."""

from collections.abc import Iterable
from typing import NamedTuple

from atlaso import hosts
from atlaso.credentials.vault import Vault
from atlaso.errors import Unavailable
from atlaso.notes.writer import endpoint, programs
from atlaso.notes.writer.calls import ModelCall, Reply, answer_tokens
from atlaso.records import TOOLS
from atlaso.settings import Settings
from atlaso.store import revocations

MOST_CONTEXT = 32_000  # tokens; a model misses more in a longer input


class Route(NamedTuple):
    """The way from one tool's chats to a model. If there is none, `reason` says why, and `path` is empty."""

    name: str = ""  # as `WriterModel` takes it: a program's, or `llm`
    title: str = ""  # of the program's host, or the server's address
    vendor: str = ""  # who gets the chats, in words that follow "they go to"
    model: str = ""  # the first that is asked; empty if the program chooses
    path: str = ""  # of the program
    setting: str = ""  # saves that path, since an editor starts the daemon without the shell's PATH
    reason: str = ""


def settings_of(tool: str, settings: Settings) -> Settings:
    return Settings(settings.env, tool, settings.folder)


def allowed_tools(settings: Settings) -> dict[str, Settings]:
    """Gives the tools whose chats may leave this device at all, each with its own settings."""
    revoked = revocations.revoked_tools(settings.folder)
    each = {tool: settings_of(tool, settings) for tool in TOOLS if tool not in revoked}
    return {tool: own for tool, own in each.items() if own.auto_capture and not own.disabled}


def by_tool(settings: Settings) -> dict[str, str]:
    """Gives a program's name, or `llm`, for each tool whose chats have a background model.

    With `own`, no chat reaches a second vendor, and a tool whose program is missing or cannot be used has none.
    A program whose path was saved stays chosen, so that its failure is reported.
    """
    chosen = {}
    for tool, own in allowed_tools(settings).items():
        if own.writer not in ("off", "own"):
            chosen[tool] = own.writer
        elif own.writer == "own":
            route = _route("own", tool, own)
            if route.path or route.setting in own.sources:
                chosen[tool] = route.name
    return chosen


def routes(choice: str, tools: Iterable[str], settings: Settings) -> dict[str, Route]:
    """Gives where each tool's chats would go if `writer` were `choice`. It runs no program and writes nothing."""
    return {tool: _route(choice, tool, settings_of(tool, settings)) for tool in tools}


def _route(choice: str, tool: str, settings: Settings) -> Route:
    if choice == "off":
        return Route(reason="the session writer is off")
    if choice == "llm":
        reason = "" if endpoint.is_configured(settings) else "llm_url and llm_model must both be set"
        return Route("llm", settings.llm_url, settings.llm_url, settings.llm_model, reason=reason)
    host = hosts.load(tool)
    if choice != "own":
        host = next(other for other in hosts.every() if other.HEADLESS and choice == other.HEADLESS.PROGRAM)
    if not host.HEADLESS:
        return Route(reason=f"{host.TITLE} has no safe way to call its model in the background")
    name = host.HEADLESS.PROGRAM
    route = Route(name, host.TITLE, host.HEADLESS.VENDOR, setting=programs.path_setting(name))
    try:
        return route._replace(path=programs.locate(name, settings), model=programs.models(name, settings)[0])
    except Unavailable as obstacle:
        return route._replace(reason=str(obstacle))


class WriterModel:
    def __init__(self, name: str, settings: Settings, vault: Vault) -> None:
        """`name` is a value of `by_tool`: a tool's own program, or `llm` for the server at `llm_url`."""
        self._settings, self._vault = settings, vault
        self.name, self.title, self.context = name, name, MOST_CONTEXT
        if name == "llm":
            self.title, self.context = settings.llm_url or name, min(settings.llm_context, MOST_CONTEXT)

    def ask(self, call: ModelCall) -> Reply:
        """Raises `BadAnswer` if quota was spent for nothing, and `Unavailable` if the model cannot be used for now."""
        settings = self._settings
        if self.name != "llm":
            return programs.ask(self.name, settings, call)
        room = answer_tokens(self.context)
        return endpoint.complete(settings, self._vault, call, room, settings.writer_timeout_seconds)
