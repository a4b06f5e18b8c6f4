"""The session writer in `setup`: one question, which says what is sent where and who pays for it."""

import os
import shutil
from typing import Literal

from atlaso.cli.common import at_terminal, confirm, daemon, say, settings, warn
from atlaso.cli.config import edit_file
from atlaso.errors import BadInput
from atlaso.notes.writer.choice import OWN_PROGRAMS
from atlaso.settings import Settings

Choice = Literal["off", "own", "claude", "codex", "llm"]

_TITLES = {"claude": "Claude Code", "codex": "Codex"}
_VENDORS = {"claude": "Anthropic", "codex": "OpenAI"}


def check(choice: Choice | None) -> None:
    """Before `setup` changes anything."""
    if choice == "llm" and not (settings().llm_url and settings().llm_model):
        raise BadInput("--writer llm needs a model; first `atlaso config set` both llm_url and llm_model")
    if choice and choice not in ("off", "llm") and not _programs(choice):
        name = "claude" if choice == "own" else choice
        raise BadInput(
            f"{name} was not found; install it, or give its path with `atlaso config set {name}_program PATH`"
        )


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
    return "own" if any(OWN_PROGRAMS.get(tool) in _programs("own") for tool in tools) else None


def _programs(choice: Choice) -> dict[str, str]:
    """The paths of those that this choice would run, as far as they are installed."""
    names = [name for name in OWN_PROGRAMS.values() if choice in ("own", name)]
    found = {name: shutil.which(os.path.expanduser(getattr(settings(), f"{name}_program"))) for name in names}
    return {name: os.path.abspath(path) for name, path in found.items() if path}


def _terms(choice: Choice) -> str:
    routes = [
        f"{_TITLES[name] + ' chats' if choice == 'own' else 'Chats of all tools'} go through your `{name}` "
        f"to {_VENDORS[name]}, or the provider set there, and spend that account's quota."
        for name in _programs(choice)
    ]
    if choice == "llm":
        routes = [
            f"Chats of all tools go to {settings().llm_model} at {settings().llm_url}, and spend any quota there."
        ]
    return "\n  ".join(
        [
            "It is sent each quiet chat, from a week back on:\nscrubbed prompts, replies, file names and commands, "
            f"with related notes, in at most {settings().writer_daily_calls} calls a day.",
            *routes,
            *["Other tools' chats go nowhere."] * (choice == "own"),
        ]
    )


def _save(choice: Choice) -> None:
    for name, path in _programs(choice).items():  # an editor starts the daemon without the shell's PATH
        edit_file(f"{name}_program", path, None)
    edit_file("writer", choice, None)
    if os.environ.get(Settings.writer.variable):
        warn(f"{Settings.writer.variable} is set in this shell, and wins over the saved value in `atlaso sync`")
