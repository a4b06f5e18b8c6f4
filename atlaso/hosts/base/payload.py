"""Reading JSON that a host wrote, where any value may be absent or of another type."""

import json
import re
from typing import Any

from atlaso.scrubbing.cleaning import strip_machine_text
from atlaso.system import paths

Payload = dict[str, Any]


def at(value: object, *path: str | int) -> Any:
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def text(value: object, *path: str | int) -> str:
    return found if isinstance(found := at(value, *path), str) else ""


def first_text(value: object, *keys: str) -> str:
    return next(filter(None, (text(value, key) for key in keys)), "")


def number(value: object, *path: str | int) -> int | None:
    return found if isinstance(found := at(value, *path), int) else None


def items(value: object, *path: str | int) -> list[Any]:
    return found if isinstance(found := at(value, *path), list) else []


def decoded(value: object) -> Any:
    """Some hosts put JSON inside a string. Any other value is given back as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def joined(content: object) -> str:
    """The text of a message whose content is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(text(block, "text") for block in items(content) if text(block, "text"))


def spoken(content: object) -> str:
    """That text, without the wrappers and blocks that a host or a hook added."""
    return strip_machine_text(joined(content))


def folder(value: object, *path: str | int) -> str | None:
    """A path, or its URI. Editors on Windows write a drive as `/c:/`."""
    found = text(value, *path)
    if found.startswith("file:///"):
        from urllib.parse import unquote

        found = unquote(found.removeprefix("file://"))
    if found[2:3] == ":" and re.match("/[A-Za-z]:", found):
        found = found[1:]
    return paths.native(found) if found and "\0" not in found else None
