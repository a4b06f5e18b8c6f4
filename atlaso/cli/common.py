"""What all commands share: settings, output and questions."""

import json
import os
import sys
from functools import cache

import typer

from atlaso.settings import Settings


@cache
def settings() -> Settings:
    loaded = Settings(os.environ)
    for warning in loaded.warnings:
        warn(warning)
    return loaded


def say(text: str = "") -> None:
    print(text, flush=True)


def warn(text: str) -> None:
    print(f"atlaso: {text}", file=sys.stderr, flush=True)


def emit_json(value: object) -> None:
    say(json.dumps(value, ensure_ascii=False, indent=2))


def at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def confirm(question: str, yes: bool, default: bool = True) -> bool:
    """True with `--yes`. With no terminal nothing is asked, and the answer is no."""
    return yes or (at_terminal() and typer.confirm(question, default=default))


def count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"
