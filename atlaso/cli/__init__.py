"""The `atlaso` command. A command's module is imported only when that command runs."""

import os
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import typer

from atlaso import __version__
from atlaso.cli.common import say, warn
from atlaso.errors import AtlasoError
from atlaso.system import shell

# Help panel -> command -> "module:attribute". The attribute is a function, or a Typer for a group.
COMMANDS = {
    "Set up": {
        "setup": "setup:setup",
        "uninstall": "setup:uninstall",
        "status": "status:status",
        "doctor": "doctor:doctor",
        "config": "config:app",
    },
    "Use the memory": {
        "remember": "memories:remember",
        "recall": "memories:recall",
        "recent": "memories:recent",
        "search": "history:search",
        "show": "history:show",
        "sessions": "history:sessions",
        "edit": "memories:edit",
        "forget": "memories:forget",
        "handoff": "handoff:handoff",
        "review": "review:review",
        "why": "why:why",
        "pin": "rules:pin",
        "unpin": "rules:unpin",
        "rules": "rules:app",
        "ui": "daemon:ui",
        "pause": "pause:pause",
        "resume": "pause:resume",
    },
    "Own your data": {
        "sync": "daemon:sync",
        "export": "transfer:export",
        "import": "transfer:import_",
        "stats": "housekeeping:stats",
        "projects": "projects:app",
        "cleanup": "housekeeping:cleanup",
        "scrub": "scrub:scrub",
    },
    "A remote brain": {
        "connect": "account:connect",
        "disconnect": "account:disconnect",
        "revoke": "account:revoke",
        "serve": "serve:serve",
        "admin": "admin:app",
    },
    "A team": {"share": "teams:share", "unshare": "teams:unshare", "hide": "teams:hide", "teams": "teams:teams"},
    "Background": {"start": "daemon:start", "stop": "daemon:stop", "restart": "daemon:restart", "mcp": "mcp:mcp"},
}


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"atlaso {__version__}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Show the version."),
) -> None:
    """One long-term memory for every coding agent you use. Begin with `atlaso setup`."""


def build(only: str | None = None) -> typer.Typer:
    """The whole program, or as much of it as the command `only` needs."""
    app = typer.Typer(callback=_options, no_args_is_help=True, pretty_exceptions_enable=False)
    known = only == "--version" or any(only in commands for commands in COMMANDS.values())
    for panel, commands in COMMANDS.items():
        for name, place in commands.items():
            if known and name != only:
                continue
            command = _load(place)
            if isinstance(command, typer.Typer):
                runs_alone = command.info.invoke_without_command is True
                app.add_typer(command, name=name, rich_help_panel=panel, no_args_is_help=not runs_alone)
            else:
                app.command(name, rich_help_panel=panel)(command)
    return app


def plain_call(arguments: list[str]) -> Callable[[], None] | None:
    """The commonest command lines need no parser. Typer's loads pydantic, which doubles the time that they take."""
    places = {name: place for commands in COMMANDS.values() for name, place in commands.items()}
    options = {"as_json": True} if "--json" in arguments[1:] else {}
    match [*arguments[:1], *(word for word in arguments[1:] if word != "--json")]:
        case ["recall" | "remember" | "search" as name, *words] if words and not any(w[:1] == "-" for w in words):
            return partial(_load(places[name]), words, **options)
        case ["recent" | "sessions" | "stats" | "status" | "why" as name]:
            return partial(_load(places[name]), **options)
        case ["mcp", "--tool", tool] if not options:
            return partial(_load(places["mcp"]), tool)
    return None


def _load(place: str) -> Any:
    module, attribute = place.split(":")
    return getattr(import_module(f"atlaso.cli.{module}"), attribute)


def _hide_flag_types(command: Any) -> Any:
    """Typer would show `<bool>` after each flag, as if it took a value."""
    for option in command.get_params(typer.Context(command)):
        if getattr(option, "is_flag", False):
            option.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_flag_types(subcommand)
    return command


def main() -> None:
    shell.prepare_streams()
    try:
        if call := plain_call(sys.argv[1:]):
            call()
        else:
            app = build(sys.argv[1] if sys.argv[1:] else None)
            _hide_flag_types(typer.main.get_command(app))(prog_name="atlaso", windows_expand_args=False)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # as in `atlaso export | head`; the flush at exit would fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except AtlasoError as error:
        warn(str(error))
        sys.exit(1)
    except OSError as error:
        warn(
            f"{error.filename}: {error.strerror}; check the path and its permissions" if error.filename else str(error)
        )
        sys.exit(1)
