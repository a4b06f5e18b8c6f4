"""Reading JSON that a host wrote, where any value may be absent or of another type."""

import json
import re
from collections.abc import Mapping
from typing import Any

from atlaso.scrubbing.cleaning import strip_machine_text
from atlaso.system import paths

Payload = dict[str, Any]
Env = Mapping[str, str]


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
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def first_text(value: object, *keys: str) -> str:
    """Gives the text under the first key that has one. A dot in a key leads into an object."""
    found = (text(value, *key.split(".")) for key in keys)
    return next(filter(None, found), "")


def number(value: object, *path: str | int) -> int | None:
    found = at(value, *path)
    return found if isinstance(found, int) else None


def items(value: object, *path: str | int) -> list[Any]:
    found = at(value, *path)
    return found if isinstance(found, list) else []


def of_type(kind: str, blocks: object) -> list[Payload]:
    return [block for block in items(blocks) if at(block, "type") == kind]


def decoded(value: object) -> Any:
    """Some hosts put JSON inside a string. Any other value is given back as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def joined(content: object) -> str:
    """Gives the text of a message whose content is a string or a list of blocks."""
    return text(content) or lines(*(text(block, "text") for block in items(content)))


def spoken(content: object) -> str:
    """Gives a message's text without the wrappers and blocks that a host or a hook added."""
    return strip_machine_text(joined(content))


def folder(value: object, *path: str | int) -> str | None:
    """Reads a path, or its URI. Editors on Windows write a drive as `/c:/`."""
    found = text(value, *path)
    if found.startswith("file:///"):
        from urllib.parse import unquote

        found = unquote(found.removeprefix("file://"))
    if re.match("/[A-Za-z]:", found):
        found = found[1:]
    return paths.native(found) if found and "\0" not in found else None
