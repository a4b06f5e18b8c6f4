"""The facts about one model call through a host's own program. `notes/writer/programs.py` runs it.

A host has such a row only if the call can be made safe: the text that is sent, which anyone may have written, gets no
tool that reads or changes anything, the user's hooks and MCP servers stay off, and no chat stays saved.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from atlaso.errors import Unavailable
from atlaso.hosts.base.payload import Env, Payload, at, decoded, number, of_type
from atlaso.system import files

INSTRUCTIONS_FILE, SCHEMA_FILE = "instructions.txt", "schema.json"  # in the scratch folder of every call
SCRATCH_PREFIX = "atlaso-writer-"  # of that folder's name
ANTHROPIC_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_NONE: Env = {}


class ProgramRequest(NamedTuple):
    model: str  # empty for the one that the program would choose
    schema: str  # as JSON
    folder: str  # the program runs here, and it is removed afterwards
    env: Env
    query: Callable[[Sequence[str]], str]  # what the program prints for these arguments

    @property
    def instructions(self) -> str:
        return os.path.join(self.folder, INSTRUCTIONS_FILE)

    def model_option(self) -> list[str]:
        return ["--model", self.model] if self.model else []


class ProgramRun(NamedTuple):
    """How to run the program, which gets the text to read on stdin."""

    arguments: list[str]
    env: Env = _NONE
    files: Mapping[str, str | bytes] = _NONE  # by their paths in the scratch folder
    afterwards: Sequence[str] = ()  # the arguments of a run that deletes the chat
    leftovers: tuple[str, str] | None = None  # a folder, and a pattern for those in it to which the chat is saved


class ProgramAnswer(NamedTuple):
    text: str = ""
    # Sent and received; 0 if the program does not say. That includes what it adds to each request: 10 to 15 KB for
    # Codex and Copilot, about 7 KB for Droid and Qwen Code, and under 3 KB for the others.
    tokens: int = 0
    error: str = ""


class Headless:
    PROGRAM: ClassVar[str]  # also its value of `writer`, and the start of the setting that holds its path
    VENDOR: ClassVar[str] = "the provider set there"  # who gets the text, in words that follow "it goes to"
    CHEAP_MODELS: ClassVar[tuple[str, ...]] = ()
    READS_INSTRUCTIONS: ClassVar[bool] = True  # from their file. If not, they are put before the text.
    MENTION_SIGNS: ClassVar[str] = "@"  # in a prompt, these make the program itself attach a file
    BAD_ANSWER_CODES: ClassVar[tuple[int, ...]] = ()  # exit codes that blame this one answer

    def models(self, env: Env) -> Sequence[str]:
        """Lists them cheapest first. Each is asked only if the one before it is refused."""
        return (*self.CHEAP_MODELS, "")

    def obstacle(self, env: Env) -> str:
        """Says why it cannot be used with the user's present settings, if it cannot."""
        return ""

    def command(self, request: ProgramRequest) -> ProgramRun:
        raise NotImplementedError

    def answer(self, printed: str, folder: str) -> ProgramAnswer:
        raise NotImplementedError


def events(printed: str) -> list[Payload]:
    """Gives the objects in output that is one JSON document, or has one on each line."""
    whole = decoded(printed)
    if isinstance(whole, dict):
        return [whole]
    rows = whole if isinstance(whole, list) else map(decoded, printed.split("\n"))
    return [row for row in rows if isinstance(row, dict)]


def last(rows: list[Payload], kind: str) -> Payload:
    return next(reversed(of_type(kind, rows)), {})


def total(counts: object, *keys: str) -> int:
    return sum(number(counts, key) or 0 for key in keys)


def total_by_model(models: object, member: str, *keys: str) -> int:
    """Sums an object that has an entry for each model, with its counts under `member`."""
    return sum(total(at(entry, member), *keys) for entry in models.values()) if isinstance(models, dict) else 0


def file_content(path: str) -> bytes:
    """Gives no bytes if there is no such file."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise Unavailable(f"{path} cannot be read: {error.strerror}") from None


def read_settings(path: str) -> Payload:
    """Reads a host's JSON file, which may have comments, or be absent."""
    from atlaso.system import jsonc  # only now, since hooks load this module

    try:
        found = jsonc.loads(files.decode(file_content(path)))
    except ValueError as error:
        raise Unavailable(f"{path} cannot be read: {error}") from None
    return found if isinstance(found, dict) else {}
