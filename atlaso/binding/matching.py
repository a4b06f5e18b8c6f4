"""Whether a command or a file is one that a rule names. docs/rules.md gives the same in words."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from atlaso.binding import shell
from atlaso.binding.programs import Program, name_of, programs
from atlaso.errors import BadInput
from atlaso.records import MAX_NAME

_TAKE_SEVERAL_TARGETS = ("make", "rake", "gradle", "gradlew", "mvn", "mvnw", "just", "task")
_PATCHED_FILE = r"(?m)^(?:\*\*\* (?:(?:Add|Update|Delete) File|Move to): |(?:\+\+\+|---) (?:[ab]/)?)([^\t\r\n]+)"


def checked_command(typed: str) -> str:
    """Gives a command that a rule can name, as the user typed it, or raises with the reason."""
    text = " ".join(typed.split()).removeprefix("$ ")
    if re.fullmatch(r"`[^`]+`", text):
        text = text[1:-1]
    if len(text) > MAX_NAME:
        raise BadInput(f"a command may have at most {MAX_NAME} characters; give only its first words")
    try:
        found = shell.commands(text)
    except shell.TooComplex:
        found = []
    if len(found) != 1 or any(shell.UNKNOWN in word for word in found[0].words):
        raise BadInput(f"{typed!r} must be one command, such as `make seed`, with no &&, | or $")
    if not name_of(found[0].words[0]).strip("*?") or found[0].words[0].startswith("-"):
        raise BadInput(f"{typed!r} must begin with a program's name")
    return text


def checked_glob(typed: str) -> str:
    text = typed.strip().replace("\\", "/")
    if text.startswith("./"):
        text = text[1:]
    parts = text.strip("/").split("/")
    if not text.strip("/") or len(text) > MAX_NAME or {".", ".."} & set(parts):
        raise BadInput(f"{typed!r} must be a path or a glob from the repository's root, such as src/generated/**")
    return text


def runs(script: str, command: str) -> bool:
    """Says whether the script runs the command that a rule or a note names."""
    try:
        return any(is_command(program, command) for program in programs(script))
    except shell.TooComplex:
        return False


def is_command(program: Program, command: str) -> bool:
    """The command's first words must be the program's first, its other words follow, and its options come anywhere."""
    words = _words(command)
    if not words or not fnmatchcase(program.name, name_of(words[0])):
        return False
    wanted, given = words[1:], program.arguments
    options = list(takewhile(lambda word: word != "--", given))
    if not all(_has_option(options, word) for word in wanted if _is_option(word)):
        return False
    leading = list(takewhile(lambda word: not _is_option(word), wanted))
    if program.name in _TAKE_SEVERAL_TARGETS:
        leading = []
    later = [word for word in wanted[len(leading) :] if not _is_option(word)]
    place = _after_leading_words(given, leading)
    if place is None:
        return False
    rest = iter(word.partition("=")[2] if _is_option(word) else word for word in given[place:])
    return all(any(_is_word(word, pattern) for word in rest) for pattern in later)


def covers(glob: str, path: str) -> bool:
    """Matches as .gitignore does. `path` is from the repository's root, with forward slashes."""
    is_anchored = "/" in glob.rstrip("/")
    patterns = glob.strip("/").split("/")
    if not is_anchored:
        patterns.insert(0, "**")
    parts = path.strip("/").split("/")
    reached = {0}  # how many of the path's parts the patterns so far can stand for
    for pattern in patterns:
        if pattern == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {place + 1 for place in reached if place < len(parts) and _is_word(parts[place], pattern)}
        if not reached:
            return False
    return True


def patched_files(program: Program) -> list[str]:
    """Gives the files of a patch that the command itself holds."""
    applies_one = program.name in ("apply_patch", "applypatch", "patch") or is_command(program, "git apply")
    patches = [*program.input, *program.arguments] if applies_one else []
    return [path.strip() for patch in patches for path in re.findall(_PATCHED_FILE, patch) if path != "/dev/null"]


def _words(command: str) -> list[str]:
    try:
        found = shell.commands(command)
    except shell.TooComplex:
        return []
    return found[0].words if found else []


def _after_leading_words(given: Sequence[str], leading: Iterable[str]) -> int | None:
    """Options may come between them, each with a value, as in `git -C api push`."""
    place = 0
    for pattern in leading:
        while place < len(given) and (_is_option(given[place]) or not _is_word(given[place], pattern)):
            may_be_a_value = place > 0 and _is_option(given[place - 1]) and "=" not in given[place - 1]
            if not (_is_option(given[place]) or may_be_a_value):
                return None
            place += 1
        if place == len(given):
            return None
        place += 1
    return place


def _is_option(word: str) -> bool:
    return word.startswith("-") and word.strip("-") != ""


def _has_option(given: Sequence[str], wanted: str) -> bool:
    if any(_is_word(word, wanted) or word.startswith(f"{wanted}=") for word in given):
        return True
    name, _, value = wanted.partition("=")
    if value:
        return any(list(given[place : place + 2]) == [name, value] for place in range(len(given)))
    if not re.fullmatch(r"-[A-Za-z]{1,4}", wanted):  # a longer one is a word, as in `find -delete`
        return False
    letters = "".join(word[1:] for word in given if re.fullmatch(r"-[A-Za-z]{1,4}", word))
    return set(wanted[1:]) <= set(letters)


def _is_word(word: str, pattern: str) -> bool:
    """A folder in brackets, as in `app/[id]`, is also its own name."""
    if word.removeprefix("./").rstrip("/") == pattern.removeprefix("./").rstrip("/") != "" or word == pattern:
        return True
    return fnmatchcase(word, pattern)
