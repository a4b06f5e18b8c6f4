"""The `atlaso` command. A command's module is imported only when it runs, since some take a second to load."""

import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from atlaso import __version__
from atlaso.cli.common import say, warn
from atlaso.errors import AtlasoError
from atlaso.system import importing, shell

# Help panel -> command -> "module:attribute". The attribute is a function, or a `Typer` of subcommands.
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
        "mentions": "memories:mentions",
        "handoff": "history:handoff",
        "review": "memories:review",
        "tidy": "writer:tidy",
        "why": "history:why",
        "pin": "rules:pin",
        "unpin": "rules:unpin",
        "rules": "rules:app",
        "ui": "daemon:ui",
        "pause": "pause:pause",
        "resume": "pause:resume",
    },
    "Own your data": {
        "sync": "writer:sync",
        "export": "data:export",
        "import": "importing:import_",
        "stats": "data:stats",
        "projects": "data:projects",
        "cleanup": "data:cleanup",
        "scrub": "data:scrub",
    },
    "A remote brain": {
        "connect": "account:connect",
        "disconnect": "account:disconnect",
        "revoke": "account:revoke",
        "serve": "serve:serve",
        "admin": "admin:app",
    },
    "A team": {"share": "teams:share", "unshare": "teams:unshare", "hide": "teams:hide", "teams": "teams:teams"},
    "Background": {"start": "daemon:start", "stop": "daemon:stop", "restart": "daemon:restart", "mcp": "daemon:mcp"},
}


def main() -> None:
    shell.prepare_streams()
    with importing.quickly():
        program = typer.main.get_command(build(sys.argv[1] if sys.argv[1:] else None))
        _hide_flag_types(program)
    program(prog_name="atlaso", windows_expand_args=False)


def build(first_word: str | None = None) -> typer.Typer:
    """Builds as much of the program as a command line that begins with this word needs."""
    app = typer.Typer(cls=_OneLineErrors, callback=_options, no_args_is_help=True)
    needs_all = first_word != "--version" and not any(first_word in commands for commands in COMMANDS.values())
    for panel, commands in COMMANDS.items():
        for name, place in commands.items():
            if needs_all or name == first_word:
                module, attribute = place.split(":")
                command = getattr(import_module(f"atlaso.cli.{module}"), attribute)
                if isinstance(command, typer.Typer):
                    app.add_typer(command, name=name, rich_help_panel=panel)
                else:
                    app.command(name, rich_help_panel=panel)(command)
    return app


class _OneLineErrors(TyperGroup):
    def invoke(self, ctx: Any) -> None:
        try:
            super().invoke(ctx)
        except BrokenPipeError:  # as in `atlaso export | head`; the flush at exit would fail again
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (AtlasoError, OSError) as error:
            if isinstance(error, OSError) and error.filename:
                warn(f"{error.filename}: {error.strerror}; check the path and its permissions")
            else:
                warn(str(error))
            sys.exit(1)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"atlaso {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """One long-term memory for every coding agent you use. Begin with `atlaso setup`."""


def _hide_flag_types(command: Any) -> None:
    """Typer would show `<bool>` after each flag, as if it took a value."""
    for option in command.get_params(typer.Context(command)):
        if getattr(option, "is_flag", False):
            option.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_flag_types(subcommand)
