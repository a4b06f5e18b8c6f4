"""The commands as typer sees them, for help, completion, and whatever is not a plain call."""

from inspect import Parameter, Signature
from typing import Annotated, Any

import typer

from atlaso import __version__
from atlaso.cli import table
from atlaso.cli.common import say
from atlaso.cli.declaring import REQUIRED, Function, Group, Option, parameters_of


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
    known = only == "--version" or only in table.PLACES
    for panel, names in table.COMMANDS.items():
        for name in (name for name in names if name == only or not known):
            if isinstance(command := table.load(name), Group):
                app.add_typer(_group(command), name=name, rich_help_panel=panel, no_args_is_help=not command.alone)
            else:
                app.command(name, rich_help_panel=panel)(_command(command))
    return app


def run(words: list[str]) -> None:
    program = typer.main.get_command(build(words[0] if words else None))
    _hide_flag_types(program)(words, prog_name="atlaso", windows_expand_args=False)


def _group(group: Group) -> typer.Typer:
    app = typer.Typer(help=group.help)
    if group.alone:
        app.callback(invoke_without_command=True)(_command(group.alone))
    for name, function in group.commands.items():
        app.command(name)(_command(function))
    return app


def _command(function: Function) -> Function:
    def command(context: typer.Context, **values: Any) -> None:
        if not context.invoked_subcommand:
            function(**values)

    parameters = [Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)]
    for name, kind, marker, default in parameters_of(function):
        make: Any = typer.Option if isinstance(marker, Option) else typer.Argument
        hint = Annotated[kind, make(*marker.flags, **marker.settings)]  # type: ignore[valid-type]
        default = Parameter.empty if default is REQUIRED else default
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, annotation=hint, default=default))
    command.__doc__, command.__annotations__ = function.__doc__, {each.name: each.annotation for each in parameters}
    vars(command)["__signature__"] = Signature(parameters)
    return command


def _hide_flag_types(command: Any) -> Any:
    """Typer would show `<bool>` after each flag, as if it took a value."""
    for option in command.get_params(typer.Context(command)):
        if getattr(option, "is_flag", False):
            option.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_flag_types(subcommand)
    return command
