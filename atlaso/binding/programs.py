"""The programs that a script starts, also through `sudo`, `bash -c` and the like, and the folder of each."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from atlaso.binding import shell

# Programs that start another: the options of each that take a value, and how many words then precede that other.
_STARTERS = {
    "sudo": ("-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
    "doas": ("-u -C", 0),
    "env": ("-u -C --unset --chdir", 0),
    "time": ("-f -o", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "nice": ("-n", 0),
    "watch": ("-n --interval", 0),
    "xargs": ("-a -d -E -I -L -n -P -s", 0),
    "npx": ("-p --package", 0),
    "uvx": ("-p --python --from --with", 0),
    "uv run": ("-p --python --with --group --extra --project --directory --package --env-file", 0),
    "conda run": ("-n -p --name --prefix", 0),
    "docker exec": ("-e -u -w --env --user --workdir", 1),
    **dict.fromkeys(("nohup", "exec", "command", "builtin", "setsid", "stdbuf", "bunx", "cross-env", "rtk"), ("", 0)),
    **dict.fromkeys(("poetry run", "pdm run", "pipenv run", "pipx run", "bundle exec", "mise exec"), ("", 0)),
    **dict.fromkeys(("npm exec", "pnpm exec", "pnpm dlx", "yarn dlx", "python -m"), ("", 0)),
    **dict.fromkeys(
        ("docker compose exec", "docker compose run", "docker-compose exec", "docker-compose run"),
        ("-e -u -v -w --env --user --volume --workdir", 1),
    ),
}
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish", "pwsh", "powershell", "cmd")
_SCRIPT_OPTION = r"(?i)-[a-z]{0,3}c[a-z]?|-command|/c"
_SHELL_OPTION_VALUES = ("pipefail", "errexit", "nounset", "xtrace")


class Program(NamedTuple):
    name: str  # without its folder
    arguments: list[str]
    input: list[str]
    folder: str  # relative to where the script starts, unless the script names an absolute one


def programs(script: str, folder: str = "", depth: int = 0) -> list[Program]:
    """Raises `shell.TooComplex`."""
    found: list[Program] = []
    for words, given in shell.commands(script, depth):
        if words[0] in ("cd", "pushd") and words[1:] and len(folder) < 1_000:
            folder = os.path.join(folder, os.path.expanduser(words[-1])).replace(shell.UNKNOWN, "-")
        found += _started_by(Program(name_of(words[0]), words[1:], given, folder), depth + 1)
    return found


def name_of(path: str) -> str:
    name = re.split(r"[/\\]", path)[-1]
    if name.lower().endswith((".exe", ".cmd", ".bat")):
        name = name[:-4].lower()
    return re.sub(r"^(python|pip)[\d.]+$", r"\1", name)


def _started_by(program: Program, depth: int) -> Iterator[Program]:
    """Gives the program itself, and then what it starts."""
    if depth > shell.DEEPEST:
        raise shell.TooComplex
    yield program
    for script in _scripts_of(program):
        yield from programs(script, program.folder, depth)
    words = _command_of(program)
    if words:
        yield from _started_by(program._replace(name=name_of(words[0]), arguments=list(words[1:])), depth + 1)


def _scripts_of(program: Program) -> list[str]:
    name, arguments = program.name, program.arguments
    if name == "eval":
        return [" ".join(arguments)]
    if name not in _SHELLS:
        return []
    for place, word in enumerate(arguments):
        if re.fullmatch(_SCRIPT_OPTION, word):
            rest = [word for word in arguments[place + 1 :] if word != "--"]
            return [" ".join(rest)] if name in ("pwsh", "powershell", "cmd") else rest[:1]
        if not word.startswith(("-", "+", "/d", "/s")) and word not in _SHELL_OPTION_VALUES:
            return []  # a script's file, whose own options follow
    return program.input


def _command_of(program: Program) -> Sequence[str]:
    """Gives the words of the command that this program starts, if it is one that does."""
    name, arguments = program.name, program.arguments
    if name == "find":
        starts = [place for place, word in enumerate(arguments) if word in ("-exec", "-execdir")]
        return arguments[starts[0] + 1 :] if starts else ()
    if name == "command" and arguments[:1] in (["-v"], ["-V"]):  # which only looks a program up
        return ()
    if name in (*_SHELLS, "source", ".") and arguments and not arguments[0].startswith("-"):
        return arguments
    for length in (0, 1, 2):
        starter = _STARTERS.get(" ".join([name, *arguments[:length]]))
        if starter:
            valued, preceding = starter
            return _after_options(arguments[length:], valued.split())[preceding:]
    return ()


def _after_options(words: list[str], valued: list[str]) -> list[str]:
    place = 0
    while place < len(words) and (words[place].startswith("-") or re.match(r"\w+=", words[place])):
        place += 2 if words[place] in valued else 1
    return words[place:]
