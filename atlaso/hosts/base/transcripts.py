"""Reading the hosts' transcripts as streams, so that a file of any size takes little memory."""

import io
import json
import os
import re
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NamedTuple

from atlaso.errors import BadInput
from atlaso.hosts.base import typed
from atlaso.hosts.base.actions import combined, is_the_writers, shown_text, working_folder
from atlaso.hosts.base.events import Action, PastTurn, Todo, ToolCall, updated_todos
from atlaso.hosts.base.payload import Payload, at, decoded, items, joined, spoken, text

if TYPE_CHECKING:
    import sqlite3

    from atlaso.hosts.base.host import Host

MAX_ROW = 16 * 1024 * 1024  # a longer row is skipped: it is an image or a tool's output
_CHUNK = 1 << 16
_TAIL = 256 * 1024
_MAX_ACTIONS = 200  # the last of a turn
_MOST_ROWS = 100_000  # whose place in a tree is remembered; a rewind to an earlier one is not seen
_ROOT = ""
_NOT_RUN = ("The user doesn't want to", "The user rejected", "Permission to use")


class Called(NamedTuple):
    id: str
    name: str
    given: object


class Returned(NamedTuple):
    id: str
    call: ToolCall  # its name and arguments are those of the `Called` with this id, if there is one
    at: float | None = None


# What a host reads from its transcript, in order. A turn has only its prompt so far, and a string is the agent's text.
Entry = PastTurn | str | Called | Returned


class Rewinds(NamedTuple):
    prompts: set[str]  # those taken back, by whatever the host names their rows
    marks: list[str]  # a name for each rewind, also for one that may go back to before the part that was read


class TreeRow(NamedTuple):
    """A row of a transcript that is a tree. Its role is one of these:

    prompt   what the user sent
    rewind   says that the chat goes on from its parent
    answer   belongs to the latest prompt whatever its parent, since parallel tool calls and compaction branch too
    other    stays with its parent, and so may lead to a prompt on a new branch
    """

    id: str
    parent: object  # None at a root
    role: Literal["prompt", "rewind", "answer", "other"]


def find(folder: str, *patterns: str) -> Iterator[str]:
    from glob import glob

    for pattern in patterns:
        paths = (os.path.join(folder, name) for name in sorted(glob(pattern, root_dir=folder, recursive=True)))
        yield from filter(os.path.isfile, paths)


def last_written(path: str) -> float:
    """A database's latest changes may be in its log alone."""
    with suppress(FileNotFoundError):
        return max(os.path.getmtime(path), os.path.getmtime(f"{path}-wal"))
    return os.path.getmtime(path)


def stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def rows(path: str, start: int = 0, *markers: bytes) -> Iterator[Payload]:
    """Reads a JSON Lines file, or its lines that hold one of `markers`. A line that is being written is skipped."""
    with _opened(path) as file:
        if start > 0:
            file.seek(start - 1)
            _skip_rest_of_line(file)
        while line := file.readline(MAX_ROW):
            if len(line) == MAX_ROW and not line.endswith(b"\n"):
                _skip_rest_of_line(file)
            elif not markers or any(marker in line for marker in markers):
                row = decoded(line.decode(errors="replace").lstrip("\ufeff"))
                if isinstance(row, dict):
                    yield row


@contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    with open(path, "rb") as file:
        if not path.endswith(".zst"):
            yield file
            return
        import zstandard  # only an import meets a packed file

        try:
            yield io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))
        except zstandard.ZstdError as error:
            raise BadInput(f"{path} cannot be unpacked ({error})") from None


def _skip_rest_of_line(file: BinaryIO) -> None:
    while (piece := file.readline(_CHUNK)) and not piece.endswith(b"\n"):
        pass


def first_row(path: str) -> Payload:
    return next(rows(path), {}) if os.path.isfile(path) else {}


def tail(path: str, marker: bytes) -> list[Payload]:
    """Gives the last rows that hold `marker`, for what a hook's payload leaves out."""
    with suppress(OSError):
        if os.path.isfile(path):
            return list(rows(path, os.path.getsize(path) - _TAIL, marker))
    return []


def subagent_rows(path: str, start: int, since: float) -> Iterator[Payload]:
    """Reads what subagents left in a transcript, and in their own files that were written after `since`."""
    if not path.endswith(".jsonl"):
        return
    with suppress(OSError):
        yield from rows(path, start, b'"isSidechain":true', b'"isSidechain": true')
    for own in find(path.removesuffix(".jsonl"), "subagents/**/*.jsonl"):
        with suppress(OSError):
            if os.path.getmtime(own) >= since:
                yield from rows(own)


def shown_to_subagents(path: str, start: int = 0, since: float = 0) -> Iterator[str]:
    """Gives the parts of their messages that may hold a secret."""
    return (shown_text(row.get("message")) for row in subagent_rows(path, start, since))


def head(path: str) -> object:
    """Reads the members that come before `messages` in a file that is one JSON object."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return decoded(file.read(_CHUNK).partition('"messages"')[0] + '"messages": null}')


def messages(path: str) -> Iterator[Any]:
    """Reads the `messages` of such a file, or of a file that is one list, up to the first damaged one."""
    decoder, separator = json.JSONDecoder(), re.compile(r"[\s,]*")
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        buffer = file.read(_CHUNK)
        opening = re.search(r'\A\s*\[|"messages"\s*:\s*\[', buffer)
        if not opening:
            return
        position = opening.end()
        while gap := separator.match(buffer, position):
            if buffer.startswith("]", gap.end()):
                return
            try:
                message, position = decoder.raw_decode(buffer, gap.end())
            except (ValueError, RecursionError):
                buffer, position = buffer[gap.end() :], 0
                if len(buffer) > MAX_ROW or not (more := file.read(max(_CHUNK, len(buffer)))):
                    return
                buffer += more
            else:
                yield message


def document(path: str) -> Any:
    """Reads a small JSON file beside a transcript. Gives None if it cannot."""
    try:
        with open(path, "rb") as file:
            return json.loads(file.read(MAX_ROW))
    except (OSError, ValueError, RecursionError):
        return None


@contextmanager
def database(path: str, title: str) -> Iterator["sqlite3.Connection"]:
    import sqlite3
    from pathlib import Path

    try:
        with closing(sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro", uri=True)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise BadInput(f"{path} cannot be read as {title}'s history ({error}); upgrade atlaso or {title}") from None


def seconds(moment: object) -> float | None:
    """Reads a time in ISO 8601, or in milliseconds since 1970."""
    from atlaso.records.times import seconds_of  # most hooks need no date

    try:
        value = moment / 1000 if isinstance(moment, int | float) else seconds_of(str(moment), local=True)
    except (ValueError, OverflowError):
        return None
    return value if 0 < value < 1e11 else None


def called(block: object, arguments_key: str) -> Called:
    return Called(text(block, "id"), text(block, "name"), at(block, arguments_key))


def blocks(content: object, moment: float | None) -> Iterator[Called | Returned]:
    """Gives the tool calls and results in a message of Anthropic's shape."""
    for block in items(content):
        if text(block, "type") == "tool_use":
            yield called(block, "input")
        elif text(block, "type") == "tool_result":
            printed, failed = block.get("content"), block.get("is_error") is True
            call = ToolCall("", None, failed, joined(printed), result=printed)
            yield Returned(text(block, "tool_use_id"), call, moment)


def turns(host: "Host", entries: Iterable[Entry]) -> Iterator[PastTurn]:
    """Gives each prompt its work and the last reply text after it. The host's own turns are dropped."""
    turn: PastTurn | None = None
    done: list[Action] = []
    reads: list[str] = []
    asides: list[PastTurn] = []
    todos: list[Todo] = []
    calls: dict[str, Called] = {}
    awaited: dict[str, Called] = {}  # this turn's calls that have no result, which some hosts never record
    folders: set[str] = set()
    shown: list[str] = []  # that of a dropped turn goes with the next
    for entry in chain(entries, [PastTurn("", "", "")]):
        if isinstance(entry, PastTurn):
            unfinished = combined([host.work(ToolCall(call.name, call.given)) for call in awaited.values()])
            begun = unfinished.actions
            reads += unfinished.reads
            seen: dict[str, Any] = {"reads": tuple(reads), "other_folders": tuple(folders)}
            if turn and (turn.prompt or turn.plan):
                earlier, latest = (*done[:-_MAX_ACTIONS], *begun), tuple(done[-_MAX_ACTIONS:])
                yield turn._replace(actions=latest, more_actions=earlier, shown=tuple(shown), **seen)
                shown = []
            yield from (aside._replace(more_actions=(*done, *begun), **seen) for aside in asides)
            if turn and turn.session != entry.session:
                todos = []
            prompt, plan = host.typed(entry.prompt, entry.workspace, {})
            turn, done, reads, asides = entry._replace(prompt=prompt, plan=plan), [], [], []
            awaited, folders = {}, set(entry.other_folders)
        elif isinstance(entry, Called):
            calls[entry.id] = awaited[entry.id] = entry
        elif isinstance(entry, Returned):
            start = calls.pop(entry.id, None)
            awaited.pop(entry.id, None)
            call = entry.call._replace(name=start.name, given=start.given) if start else entry.call
            shown.append(shown_text(call.given, call.output, call.result))
            if not turn:
                continue
            if is_the_writers(call):
                turn = turn._replace(is_the_writers=True)
            if said := typed.said_in_result(call):
                asides += _asides(turn, entry, said)
            elif not call.output.startswith(_NOT_RUN):
                work = host.work(call)
                done += work.actions
                reads += work.reads
                if work.scripts and (ran_in := working_folder(call)):
                    folders.add(os.path.join(turn.workspace or "", ran_in))
                todos = updated_todos(todos, work.todos, work.merges_todos)
                listed = turn.todos if work.todos is None else tuple(todos)
                turn = turn._replace(todos=listed, plan=work.plan or turn.plan)
        elif turn and entry:
            turn = turn._replace(reply=entry)


def _asides(turn: PastTurn, result: Returned, said: list[tuple[str, str]]) -> Iterator[PastTurn]:
    """Makes a turn of each thing that the user said in a tool's result."""
    for place, (words, about) in enumerate(said):
        if prompt := spoken(words):
            aside = PastTurn(turn.session, prompt, about, f"{result.id}/{place}", turn.workspace, result.at or turn.at)
            yield aside._replace(branch=turn.branch, scripted=turn.scripted, rewound=turn.rewound)


def rewinds_in_tree(nodes: Iterable[TreeRow], *, is_whole: bool) -> Rewinds:
    """Gives the prompts that are not on the way from the root to the last one. A broken link takes nothing back."""
    turn_of: OrderedDict[str, str] = OrderedDict()  # for each row, the prompt that it follows
    before: dict[str, str] = {}  # for each prompt, the one that it follows
    latest, marks, is_linked = _ROOT, [], False
    for id_, parent, role in nodes:
        if not id_ or id_ in turn_of or id_ in before:  # a host may write a row again
            continue
        turn, parents_turn = latest, turn_of.get(text(parent))
        if role != "answer":
            if parents_turn is not None:
                turn = parents_turn
            elif parent is None and is_linked and role != "other":
                turn = _ROOT
            elif parent and turn_of and not is_whole:
                marks.append(id_)
        is_linked = is_linked or parents_turn is not None
        if role in ("prompt", "rewind") and turn != latest:
            marks.append(id_)
            latest = turn
        if role == "prompt":
            before[id_] = turn
            latest = turn = id_
        turn_of[id_] = turn
        if len(turn_of) > _MOST_ROWS:
            turn_of.popitem(last=False)
    while latest != _ROOT:
        latest = before.pop(latest)
    return Rewinds(set(before), marks)
