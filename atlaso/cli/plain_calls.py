"""Reads a command line that is plainly right. Help, mistakes and rare spellings are left to typer."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from atlaso.cli.declaring import REQUIRED, Declared, Function, Group, Option, parameters_of


def plain_call(command: Function | Group, words: Sequence[str]) -> Callable[[], None] | None:
    if isinstance(command, Group):
        if words and words[0] in command.commands:
            return plain_call(command.commands[words[0]], words[1:])
        return command.alone and plain_call(command.alone, words)
    try:
        return partial(command, **_values(list(parameters_of(command)), iter(words)))
    except (LookupError, ValueError, StopIteration):
        return None


def _values(declared: Sequence[Declared], words: Iterator[str]) -> dict[str, Any]:
    options = {flag: (each, on) for each in declared if isinstance(each.marker, Option) for flag, on in _flags(each)}
    places = [each for each in declared if not isinstance(each.marker, Option)]
    values: dict[str, Any] = {}
    for word in words:
        if word.startswith("-") and word != "-":
            parameter, is_on = options[word]
            value = is_on if _kind(parameter.type) is bool else _converted(parameter, next(words))
        else:
            parameter = places[0] if _repeats(places[0]) else places.pop(0)
            value = _converted(parameter, word)
        if _repeats(parameter):
            values.setdefault(parameter.name, []).append(value)
        else:
            values[parameter.name] = value
    for name, _, marker, default in declared:
        if name not in values and (default is REQUIRED or marker.settings.get("envvar", "") in os.environ):
            raise LookupError(name)
    return values


def _flags(option: Declared) -> Iterator[tuple[str, bool]]:
    """Each with whether it turns the option on, as in `--follow/--no-follow`."""
    name = option.name.replace("_", "-")
    for spelling in option.marker.flags or [f"--{name}/--no-{name}" if _kind(option.type) is bool else f"--{name}"]:
        yield from zip(spelling.split("/"), (True, False), strict=False)


def _converted(parameter: Declared, word: str) -> str | int:
    kind, limits = _kind(parameter.type), parameter.marker.settings
    kind = get_args(kind)[0] if get_origin(kind) is list else kind
    if kind is str or (get_origin(kind) is Literal and word in get_args(kind)):
        return word
    if kind is int and word.isascii() and word.isdigit():
        number = int(word)
        if limits.get("min", number) <= number <= limits.get("max", number):
            return number
    raise ValueError(word)


def _repeats(parameter: Declared) -> bool:
    return get_origin(_kind(parameter.type)) is list


def _kind(hint: Any) -> Any:
    """Without its `| None`."""
    return get_args(hint)[0] if NoneType in get_args(hint) else hint
