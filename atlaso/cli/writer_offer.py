"""The session writer in `setup`: one question, which says what is sent where and who pays for it."""

import os
from typing import Literal

from atlaso.cli.common import at_terminal, confirm, daemon, say, settings, warn
from atlaso.cli.config import edit_file
from atlaso.domain.tools import TOOLS
from atlaso.errors import BadInput
from atlaso.notes.writer.choice import Route, routes
from atlaso.settings import Settings

Choice = Literal[
    "off", "own", "claude", "codex", "cline", "copilot", "droid", "gemini", "kilo", "opencode", "pi", "qwen", "llm"
]


def check(choice: Choice | None) -> None:
    """Before `setup` changes anything."""
    if choice == "llm" and not (settings().llm_url and settings().llm_model):
        raise BadInput("--writer llm needs a model; first `atlaso config set` both llm_url and llm_model")
    if choice and choice not in ("off", "llm") and not _programs(choice):
        raise BadInput(routes(choice, TOOLS, settings())["claude-code"].reason)


def offer(choice: Choice | None, tools: list[str], yes: bool) -> None:
    """`--yes` agrees to the plan, and not to sending chats to a model."""
    if choice:
        _save(choice)
        say("The session writer is off." if choice == "off" else f"The session writer is on. {_terms(choice)}")
        return
    if "writer" in settings().sources or "writer" in daemon().offers_made() or not (choice := _suggested(tools)):
        return
    if yes or not at_terminal():
        say(f"A language model can write far better notes of your chats: `atlaso setup --writer {choice}`.")
        return
    say(f"\nA language model can write far better notes of your chats. {_terms(choice)}")
    if confirm("Let it?", False, default=False):
        _save(choice)
    daemon().offers_made(made="writer")


def _suggested(tools: list[str]) -> Choice | None:
    if settings().llm_url and settings().llm_model:
        return "llm"
    return "own" if any(route.path for route in routes("own", tools, settings()).values()) else None


def _programs(choice: Choice) -> dict[str, Route]:
    """Those that this choice would run, as far as they can be used."""
    return {route.name: route for route in routes(choice, TOOLS, settings()).values() if route.path}


def _terms(choice: Choice) -> str:
    lines = [
        f"{route.title + ' chats' if choice == 'own' else 'Chats of all tools'} go through your `{name}` "
        f"to {route.vendor}, and spend that account's quota."
        for name, route in _programs(choice).items()
    ]
    if choice == "llm":
        lines = [f"Chats of all tools go to {settings().llm_model} at {settings().llm_url}, and spend any quota there."]
    return "\n  ".join(
        [
            "It is sent each quiet chat, from a week back on:\nscrubbed prompts, replies, file names and commands, "
            f"with related notes, in at most {settings().writer_daily_calls} calls a day.",
            *lines,
            *["Other tools' chats go nowhere."] * (choice == "own"),
        ]
    )


def _save(choice: Choice) -> None:
    for route in _programs(choice).values():  # an editor starts the daemon without the shell's PATH
        edit_file(route.setting, route.path, None)
    edit_file("writer", choice, None)
    if os.environ.get(Settings.writer.variable):
        warn(f"{Settings.writer.variable} is set in this shell, and wins over the saved value in `atlaso sync`")
