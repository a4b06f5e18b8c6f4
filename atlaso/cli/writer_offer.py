"""The session writer in `setup`: one question, which says what is sent where and who pays, and one call as proof."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable

from atlaso import hosts
from atlaso.cli.common import confirm, count, daemon, progress_bar, say, settings, warn
from atlaso.cli.config import edit_file
from atlaso.cli.writer import IN_CHAT_REQUEST, TOKENS_A_TURN, about_tokens, turn_on_command
from atlaso.errors import AtlasoError, BadInput
from atlaso.notes.writer import endpoint
from atlaso.notes.writer.choice import Route, allowed_tools, routes
from atlaso.records import TOOLS
from atlaso.settings import Settings
from atlaso.settings.table import WriterChoice
from atlaso.store import Store
from atlaso.store.account import account_for

_DECLINED = "writer-declined"


def check(choice: WriterChoice | None, tools: list[str]) -> None:
    """Refuses a choice that cannot work, before `setup` changes anything."""
    if not choice or choice in ("off", "own"):
        return
    if choice == "llm" and not any(endpoint.is_configured(_saved(tool)) for tool in tools):
        raise BadInput("--writer llm needs a model; first `atlaso config set` both llm_url and llm_model")
    found = list(routes(choice, tools, _saved()).values())
    if all(route.reason for route in found):
        raise BadInput(found[0].reason)


def offer(store: Store, choice: WriterChoice | None, tools: list[str], may_ask: bool) -> str | None:
    """Gives what the user must be told last, if a model failed."""
    if choice and os.environ.get(Settings.writer.variable):
        warn(f"{Settings.writer.variable} is set in this shell, and wins over the saved value in `atlaso sync`")
    if choice == "off":
        _turn_off()
    elif choice:
        proposal = _Proposal(store, choice, tools)
        proposal.explain()
        return proposal.turn_on()
    elif "writer" not in settings().sources:
        return _ask_first_time(store, tools, may_ask)
    elif _saved().writer == "own":
        return _ask_about_more_tools(store, tools, may_ask)
    return None


def _ask_first_time(store: Store, tools: list[str], may_ask: bool) -> str | None:
    proposal = _Proposal(store, "llm" if endpoint.is_configured(_saved()) else "own", tools)
    if store.journal.mark(_DECLINED) or not proposal.routes:
        return None
    if may_ask:
        proposal.explain()
        if confirm("Turn it on?"):
            return proposal.turn_on()
        store.journal.stamp(_DECLINED)
    _say(f"The session writer is off, so only explicit statements become notes. `{turn_on_command()}` turns it on.")
    return None


def _ask_about_more_tools(store: Store, tools: list[str], may_ask: bool) -> str | None:
    """With the writer on, a tool may be new, or its model may have failed last time."""
    untried = [
        tool
        for tool, route in routes("own", tools, _saved()).items()
        if route.path and (route.setting not in _saved(tool).sources or store.journal.mark(_failure_mark(tool)))
    ]
    proposal = _Proposal(store, "own", untried)
    if not proposal.routes:
        return None
    if not may_ask:
        remedy = "`atlaso setup --writer own` tries it"
        say(f"The session writer has not been shown to work for {_titles(proposal.routes)}; {remedy}.")
        return None
    proposal.explain()
    if confirm(f"Turn it on for {_titles(proposal.routes)} too?"):
        return proposal.turn_on()
    for tool in proposal.routes:
        edit_file("writer", "off", tool)
        store.journal.release_claims(_failure_mark(tool))
    return None


class _Proposal:
    """One value of `writer`, for the tools that have no setting of their own."""

    def __init__(self, store: Store, choice: str, tools: list[str]) -> None:
        self._store, self._choice = store, choice
        allowed = [tool for tool in tools if tool in allowed_tools(_saved())]
        self._kept_as_set = [
            tool for tool in allowed if _has_own_setting(tool) and not store.journal.mark(_failure_mark(tool))
        ]
        self.routes = routes(choice, [tool for tool in allowed if tool not in self._kept_as_set], _saved())
        self._on_request = [tool for tool, route in self.routes.items() if route.reason and choice == "own"]
        # Tools whose chats take the same way to the same model need one call between them.
        self._ways: dict[Route, list[str]] = {}
        for tool, route in self.routes.items():
            if tool not in self._on_request:
                self._ways.setdefault(route, []).append(tool)

    def explain(self) -> None:
        say()
        _say("The session writer has a model read your chats, with secrets scrubbed, and keep notes of what lasts.")
        for route, tools in self._ways.items():
            whose = _titles(tools) if self._choice == "own" or len(self._ways) > 1 else "all your tools"
            if route.name == "llm":
                _say(f"- Chats of {whose} go to {route.model} at {route.title}.")
            else:
                _say(f"- Chats of {whose} go through your `{route.name}` to {route.vendor}.")
        if self._on_request:
            _say(f"- Chats of {_titles(self._on_request)} are read by the agent in your chat, only when you ask it.")
        for tool in self._on_request:
            if self.routes[tool].name:
                _say(f"- {_titles([tool])} could be read in the background, but {self.routes[tool].reason}.")
        for tool in self._kept_as_set:
            _say(f"- {_titles([tool])} keeps its own setting, writer = {_saved(tool).writer}.")
        is_cheapest = self._ways and self._choice != "llm" and not _saved().writer_model
        model = " on the cheapest model" if is_cheapest else ""
        _say(
            f"It spends your quota there: about {TOKENS_A_TURN:,} tokens a turn{model}, and at most "
            f"{_saved().writer_daily_tokens:,} a day (writer_daily_tokens). The vendor's terms apply."
        )
        self._say_what_waits()

    def turn_on(self) -> str | None:
        failed: list[str] = []
        for route, tools in self._ways.items():
            if not self._prove(route, tools[0]):
                failed += tools
        again = f"When that is mended, run `atlaso setup --writer {self._choice}`."
        if failed and len(failed) == len(self.routes):
            is_off = all(_saved(tool).writer == "off" for tool in failed)
            state = f"is off for {_titles(failed)}" if is_off else "was left as it was"
            return f"The session writer {state}, since its test call failed. {again}"
        self._save(failed)
        working = [tool for tool in self.routes if tool not in failed]
        say(f"The session writer is on for {_titles(working)}." if failed else "The session writer is on.")
        if self._on_request:
            _say(f"In {_titles(self._on_request)} you are told when chats wait; then type {IN_CHAT_REQUEST}.")
        if failed:
            return f"The session writer is off for {_titles(failed)}, since its test call failed. {again}"
        return None

    def _say_what_waits(self) -> None:
        backlog, paused = self._store.backlog(account_for(settings())), self._store.projects.paused()
        with_a_model = {tool for tools in self._ways.values() for tool in tools if _saved(tool).writer == "off"}
        recent = backlog.chats(backlog.read_unasked_since())
        chats = [chat for chat in recent if chat.tool in with_a_model and not paused.cover(chat.project)]
        if chats:
            tokens = about_tokens(sum(chat.episodes for chat in chats))
            _say(f"It starts with {count(len(chats), 'recent chat')} that atlaso has stored already: {tokens}.")

    def _prove(self, route: Route, tool: str) -> bool:
        title = f"{route.model} at {route.title}" if route.name == "llm" else f"`{route.name}`"
        try:
            with progress_bar() as bar:
                bar.add_task(f"Trying {title} on an invented chat", total=None)
                daemon().prove_writer(route.name, tool, {route.setting: route.path} if route.path else {})
        except AtlasoError as failure:
            cause = str(failure).removeprefix("it failed: ")
            remedy = "" if route.name == "llm" else f". Check that `{route.name}` is signed in and answers by itself"
            warn(f"the test call to {title} failed: {cause}{'' if '; ' in cause else remedy}")
            return False
        say(f"The test call to {title} worked.")
        return True

    def _save(self, failed: list[str]) -> None:
        """The general setting comes last, so that a model that failed is never on, even for a moment."""
        for tool, route in self.routes.items():
            if tool in failed:
                self._store.journal.stamp(_failure_mark(tool))
                edit_file("writer", "off", tool)
                continue
            if route.path:  # an editor starts the daemon without the shell's PATH
                edit_file(route.setting, route.path, tool if _has_own_setting(tool, route.setting) else None)
            if self._store.journal.mark(_failure_mark(tool)):
                edit_file("writer", None, tool)
                self._store.journal.release_claims(_failure_mark(tool))
        edit_file("writer", self._choice)


def _say(text: str) -> None:
    """Breaks lines between words, at a terminal."""
    if sys.stdout.isatty():
        width, indent = min(shutil.get_terminal_size().columns - 1, 100), "  " if text.startswith("- ") else ""
        text = textwrap.fill(text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    say(text)


def _turn_off() -> None:
    for tool in TOOLS:
        if _has_own_setting(tool) and _saved(tool).writer != "off":
            edit_file("writer", None, tool)
    edit_file("writer", "off")
    say("The session writer is off.")


def _saved(tool: str | None = None) -> Settings:
    """Gives the settings as the background has them, which is without this shell's variables."""
    return Settings({}, tool, settings().folder)


def _has_own_setting(tool: str, key: str = "writer") -> bool:
    return _saved(tool).sources.get(key) == f"config.toml [{tool}]"


def _failure_mark(tool: str) -> str:
    """Names the mark which says that `setup`, and not the user, switched this tool's writer off."""
    return f"writer-failed:{tool}:"


def _titles(tools: Iterable[str]) -> str:
    *others, last = (hosts.load(tool).TITLE for tool in tools)
    return f"{', '.join(others)} and {last}" if others else last
