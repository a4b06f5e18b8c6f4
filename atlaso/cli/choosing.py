"""Questions about a numbered list, which are answered with one line."""

import re
import sys

from atlaso.cli.common import prompt, say


def agreed_numbers(question: str, size: int) -> set[int]:
    """Gives the numbers, from 1, that the user takes: all by default."""
    everything = set(range(1, size + 1))
    choices = "[Y/n, or numbers to leave out]" if size > 1 else "[Y/n]"
    while True:
        typed = _line(f"{question} {choices}")
        if typed in ("n", "no"):
            return set()
        if (left_out := numbers_in(typed, size)) is not None:
            return everything - left_out
        say(f"Type y, n, or {_example(size)}.")


def named_numbers(question: str, size: int) -> set[int]:
    """Gives the numbers that the user types: none by default."""
    while (named := numbers_in(_line(question), size)) is None:
        say(f"Press Enter, or type {_example(size)}.")
    return named


def numbers_in(typed: str, size: int) -> set[int] | None:
    """Reads "2 5-7, 9". A yes names no number. Gives None if it is anything else, or goes past `size`."""
    numbers: set[int] = set()
    for word in () if typed in ("y", "yes") else typed.replace(",", " ").split():
        if not (span := re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", word)):
            return None
        first, last = int(span[1]), int(span[2] or span[1])
        if not 1 <= first <= last <= size:
            return None
        numbers.update(range(first, last + 1))
    return numbers


def _line(question: str) -> str:
    return prompt(question, "", show_default=False, err=not sys.stdout.isatty()).strip().lower()


def _example(size: int) -> str:
    return f"numbers from 1 to {size}, with spaces between them" if size > 1 else "1"
