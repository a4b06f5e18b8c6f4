"""Reading the hosts' transcripts as streams, so that a file of any size takes little memory."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, BinaryIO

from atlaso.hosts.base.events import PastTurn

MAX_ROW = 16 * 1024 * 1024  # a longer row is skipped: it is an image or a tool's output
_CHUNK = 1 << 16


def rows(path: str, start: int = 0, wanted: Callable[[bytes], bool] = bool) -> Iterator[dict[str, Any]]:
    """The objects in a JSON Lines file. `wanted` saves decoding most lines. A line being written is skipped."""
    with open(path, "rb") as file:
        if start > 0:
            file.seek(start - 1)
            _skip_rest_of_line(file)
        while line := file.readline(MAX_ROW):
            if len(line) == MAX_ROW and not line.endswith(b"\n"):
                _skip_rest_of_line(file)
            elif wanted(line):
                try:
                    row = json.loads(line.decode(errors="replace").lstrip("\ufeff"))
                except (ValueError, RecursionError):
                    continue
                if isinstance(row, dict):
                    yield row


def head(path: str) -> dict[str, Any]:
    """The members that come before `messages` in a file that is one JSON object."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        opening = file.read(_CHUNK).partition('"messages"')[0]
    try:
        members: dict[str, Any] = json.loads(opening + '"messages": null}')
    except (ValueError, RecursionError):
        return {}
    return members


def messages(path: str) -> Iterator[Any]:
    """The elements of `messages` in such a file, up to the first that is damaged or too long."""
    decoder, separator = json.JSONDecoder(), re.compile(r"[\s,]*")
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        buffer = file.read(_CHUNK)
        if not (opening := re.search(r'"messages"\s*:\s*\[', buffer)):
            return
        position = opening.end()
        while True:
            position = gap.end() if (gap := separator.match(buffer, position)) else position
            if buffer.startswith("]", position):
                return
            try:
                message, position = decoder.raw_decode(buffer, position)
            except (ValueError, RecursionError):
                buffer, position = buffer[position:], 0
                if len(buffer) > MAX_ROW or not (more := file.read(max(_CHUNK, len(buffer)))):
                    return
                buffer += more
            else:
                yield message


def turns(said: Iterable[PastTurn | str]) -> Iterator[PastTurn]:
    """Pairs each prompt with the last reply text after it. A turn with no prompt is the host's own, and is dropped."""
    turn = None
    for entry in said:
        if isinstance(entry, PastTurn):
            if turn and turn.prompt:
                yield turn
            turn = entry
        elif turn and entry:
            turn = turn._replace(reply=entry)
    if turn and turn.prompt:
        yield turn


def seconds(moment: object) -> float | None:
    """From ISO 8601, or from milliseconds since 1970."""
    from datetime import datetime

    try:
        value = moment / 1000 if isinstance(moment, int | float) else datetime.fromisoformat(str(moment)).timestamp()
    except (ValueError, OverflowError):
        return None
    return value if 0 < value < 1e11 else None


def find(folder: str, *patterns: str) -> Iterator[str]:
    from glob import glob

    for pattern in patterns:
        paths = (os.path.join(folder, name) for name in sorted(glob(pattern, root_dir=folder, recursive=True)))
        yield from filter(os.path.isfile, paths)


def home(env: Mapping[str, str]) -> str:
    return env.get("HOME") or os.path.expanduser("~")


def stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _skip_rest_of_line(file: BinaryIO) -> None:
    while (piece := file.readline(_CHUNK)) and not piece.endswith(b"\n"):
        pass
