import inspect

import pytest
import typer

from atlaso import cli

PLAIN = ["recall a", "recall a b --json", "remember --json it's 100%", "search a b", "mcp --tool cursor"]
PLAIN += [f"{name}{flag}" for name in ("recent", "sessions", "stats", "status", "why") for flag in ("", " --json")]


@pytest.mark.parametrize("line", PLAIN)
def test_a_command_gets_the_same_arguments_with_the_parser_and_without(line):
    name, *words = line.split()
    call = cli.plain_call([name, *words])
    given = inspect.signature(call.func).bind(*call.args, **call.keywords)
    given.apply_defaults()
    parsed = typer.main.get_command(cli.build(name)).commands[name].make_context(name, words).params

    def plain(values):
        return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items() if value}

    assert plain(given.arguments) == plain(parsed)


@pytest.mark.parametrize("line", ["", "--json", "recall", "recall --json", "recall -n 3 a", "remember -", "status a"])
def test_all_else_goes_to_the_parser(line):
    assert cli.plain_call(line.split()) is None
