"""Edits TOML with the same three functions as `jsonc`, keeping comments, layout and line ends."""

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from atlaso.system.jsonc import Path


def loads(text: str) -> Any:
    return tomllib.loads(text)


def put(text: str, path: Path, value: object) -> str:
    def edit(text: str) -> str:
        nested = value
        for key in reversed(path):
            nested = {key: nested}
        # A new table goes at the very end, where it comes between no comment and the table that it describes.
        if isinstance(value, dict) and isinstance(nested, dict):
            before = text.removesuffix("\n") + "\n\n" if text else ""
            appended = before + tomlkit.dumps(nested)
            with suppress(ValueError):  # as when its parent is an inline table
                loads(appended)
                return appended
        document = tomlkit.parse(text)
        parent = _walk(document, path[:-1])
        if isinstance(parent, InlineTable) and isinstance(value, dict):
            parent[str(path[-1])] = table = tomlkit.inline_table()
            table.update(value)
        else:
            parent[path[-1]] = value
        return tomlkit.dumps(document)

    return _with_plain_newlines(text, edit)


def remove(text: str, path: Path) -> str:
    def edit(text: str) -> str:
        document = tomlkit.parse(text)
        name = r"[ \t]*\.[ \t]*".join(f"""["']?{re.escape(str(key))}["']?""" for key in path)
        header = rf"(?m)(?:^\n)?^[ \t]*\[[ \t]*{name}[ \t]*(?:\.[^\]\n]+)?\][ \t]*(?:#.*)?(?:\n|\Z)"
        if not re.search(header, text):
            del _walk(document, path[:-1])[path[-1]]
            return tomlkit.dumps(document)
        # Deleting the table would take the comments below it too, and those are about whatever follows.
        _empty(_walk(document, path))
        return re.sub(header, "", tomlkit.dumps(document))

    return _with_plain_newlines(text, edit)


def has_comments(text: str) -> bool:
    return "#" in text


def _empty(table: Any) -> None:
    for key, value in list(table.items()):
        if isinstance(value, dict) and not isinstance(value, InlineTable):
            _empty(value)
        else:
            del table[key]


def _walk(table: Any, path: Path) -> Any:
    for key in path:
        table = table[key]
    return table


def _with_plain_newlines(text: str, edit: Callable[[str], str]) -> str:
    """tomlkit ends new lines with LF alone."""
    if "\n" in text and text.count("\n") == text.count("\r\n"):
        return edit(text.replace("\r\n", "\n")).replace("\n", "\r\n")
    return edit(text)
