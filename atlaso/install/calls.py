"""Finds the call of a launcher in a host's config, as any release of `setup` or the user has worded it."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from atlaso.system import launchers, paths, shell

_WORD = re.compile(r"""(?:[^\s'"\\;&|()<>]|\\.|'[^']*'|"[^"]*")+""")
_HOME = re.compile(r"(~|\$HOME|\$\{(env:)?HOME\}|\$\{userHome\}|\{env:HOME\}|\$env:USERPROFILE|%USERPROFILE%)(?=[/\\])")
_SHELL_CALL = re.compile(r"(\S*/)?(ba|da|z)?sh -l?c")
# These only keep a call from failing.
_GUARD_WORDS = set("[ ] [[ ]] { } ! test -x -f -e if then fi exec true : exit 0 2 /dev/null".split())  # noqa: SIM905


class Call(NamedTuple):
    program: str  # with the home folder filled in
    arguments: list[str]  # the first two, which for a hook are the tool and the event
    from_home: bool
    expands: bool  # False if the home folder is spelled so that the program is not found
    is_guarded: bool = False  # it tests whether the program is there
    is_alone: bool = True  # False in a command that does more


def in_command(command: str, home: str) -> Call | None:
    """Reads a line for a shell."""
    typed = _WORD.findall(command)
    words = [_unquoted(word) for word in typed]
    if len(words) == 3 and _SHELL_CALL.fullmatch(" ".join(words[:2])):
        return in_command(words[2], home)
    for place in reversed(range(len(words))):
        spelling, program = _expanded(words[place], home)
        if _is_launcher(program):
            others = {*words[:place], *words[place + 3 :]} - {words[place]}
            working = ("~/", "~\\", '"$', '"%', *(() if " " in home else ("$", "%")))
            expands = not spelling or typed[place].startswith(working)
            arguments = words[place + 1 : place + 3]
            return Call(program, arguments, bool(spelling), expands, "-x" in others, others <= _GUARD_WORDS)
    return None


def in_arguments(words: Sequence[str], home: str, home_names: Sequence[str] = ()) -> Call | None:
    """Reads a program with its arguments, which a host starts with no shell, after it has expanded `home_names`."""
    if len(words) == 3 and _SHELL_CALL.fullmatch(" ".join(words[:2])):
        return in_command(words[2], home)
    spelling, program = _expanded(words[0], home)
    expands = not spelling or spelling in home_names
    return Call(program, list(words[1:3]), bool(spelling), expands) if _is_launcher(program) else None


def _unquoted(word: str) -> str:
    with suppress(ValueError):
        return " ".join(shell.split(word)).strip('"')  # on Windows, `split` knows only single quotes
    return word


def _expanded(word: str, home: str) -> tuple[str, str]:
    found = _HOME.match(word)
    return (found[0], paths.native(home + word[found.end() :])) if found else ("", paths.native(word))


def _is_launcher(program: str) -> bool:
    folder = os.path.dirname(os.path.dirname(program))
    return "\0" not in program and program in (launchers.path(folder, "hook"), launchers.path(folder, "atlaso"))
