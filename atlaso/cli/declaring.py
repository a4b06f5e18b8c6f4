"""How a command declares its parameters. They are ours and not typer's, which takes longer to import than most run."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar, get_args

Function = Callable[..., None]
_Command = TypeVar("_Command", bound=Function)

REQUIRED: Any = object()


class Argument:
    """Goes in `Annotated`, and takes what `typer.Argument` does."""

    def __init__(self, *flags: str, **settings: Any) -> None:
        self.flags, self.settings = flags, settings


class Option(Argument):
    """Takes what `typer.Option` does."""


class Group:
    """Commands under one name. `alone` runs if none of them is named."""

    def __init__(self, help: str | None = None, alone: Function | None = None) -> None:
        self.help, self.alone = help or alone.__doc__, alone
        self.commands: dict[str, Function] = {}

    def command(self, name: str = "") -> Callable[[_Command], _Command]:
        def add(function: _Command) -> _Command:
            self.commands[name or function.__name__.replace("_", "-")] = function
            return function

        return add


class Declared(NamedTuple):
    name: str
    type: Any
    marker: Argument
    default: Any


def parameters_of(function: Function) -> Iterator[Declared]:
    hints = {name: hint for name, hint in function.__annotations__.items() if name != "return"}
    defaults = function.__defaults__ or ()
    for name, default in zip(hints, [REQUIRED] * (len(hints) - len(defaults)) + list(defaults), strict=True):
        kind, marker = get_args(hints[name])
        yield Declared(name, kind, marker, default)
