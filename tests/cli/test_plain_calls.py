import inspect
import random
import subprocess
import sys

import pytest
import typer

from atlaso.cli import parser, table
from atlaso.cli.declaring import Group
from atlaso.cli.plain_calls import plain_call

WORDS = ["a", "it's 100%", "-", "", "0", "3", "007", "٣", "-1", "99999999", "newest", "Personal", "project", "--", "-x"]


def commands():
    for name in table.PLACES:
        command = table.load(name)
        if not isinstance(command, Group) or command.alone:
            yield [name]
        yield from ([name, inner] for inner in getattr(command, "commands", ()))


def by_typer(path):
    command = typer.main.get_command(parser.build(path[0]))
    for name in path:
        command = command.commands[name]
    return command


def call_of(line):
    return plain_call(table.load(line[0]), line[1:])


def comparable(values):
    return {name: list(value) or None if isinstance(value, tuple) else value for name, value in values.items()}


@pytest.mark.parametrize("path", list(commands()), ids=" ".join)
def test_a_command_gets_the_same_values_with_typer_and_without(path):
    command, dice, compared = by_typer(path), random.Random(1), 0
    flags = [flag for one in command.params for flag in (*one.opts, *one.secondary_opts) if flag.startswith("-")]
    for _ in range(400):
        words = [dice.choice(flags if flags and dice.random() < 0.4 else WORDS) for _ in range(dice.randrange(6))]
        if call := call_of([*path, *words]):
            given = inspect.signature(call.func).bind(**call.keywords)
            given.apply_defaults()
            assert given.arguments == comparable(command.make_context(path[-1], list(words)).params), words
            compared += 1
    needs_much = sum(one.required for one in command.params) > 2 or path[-1] in ("backup", "restore")
    assert compared or needs_much


@pytest.mark.parametrize(
    "line", ["recall", "recall a --help", "recall a -n", "recall a -n x", "why -n 0", "status a", "rules", "rules x"]
)
def test_help_and_mistakes_are_left_to_typer(line):
    assert call_of(line.split()) is None


def test_an_option_that_the_environment_sets_is_left_to_typer(monkeypatch):
    assert call_of(["serve", "--port", "0"])
    monkeypatch.setenv("ATLASO_RATE_LIMIT", "5")
    assert call_of(["serve", "--port", "0"]) is None


def test_no_command_imports_typer_before_it_runs():
    code = "import sys, atlaso.cli.table as t; list(map(t.load, t.PLACES)); print('typer' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
