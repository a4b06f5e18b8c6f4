"""Edits JSON that may have comments and trailing commas, changing no character outside the edit.

A path is a sequence of keys and indexes. Of two equal keys the last counts, as it does for the hosts.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

Path = Sequence[str | int]

_GAP = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_STRING = r'"(?:[^"\\]|\\.)*+"'
_SPACE = " \t\r\n"
_CLOSERS = {"{": "}", "[": "]"}


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_no_constant)


class _Item(NamedTuple):
    key: str | int
    value: Any
    start: int  # of the key, if there is one
    value_start: int
    end: int
    comma: int | None


class _Container(NamedTuple):
    start: int
    close: int
    items: list[_Item]

    @property
    def by_key(self) -> dict[str | int, _Item]:
        return {item.key: item for item in self.items}


def loads(text: str) -> Any:
    """Gives an empty object if there is only space and comments. Raises ValueError, with the line."""
    start = _skip(text, 0)
    if start == len(text):
        return {}
    try:
        value, end = _value(text, start)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    end = _skip(text, end)
    if end < len(text):
        raise json.JSONDecodeError("Expecting the end of the file", text, end)
    return value


def put(text: str, path: Path, value: object) -> str:
    """Replaces the value at `path`, or adds it and any missing parents. An index past the end appends."""
    if _skip(text, 0) == len(text):
        newline = _newline(text)
        if text and not text.endswith(newline[-1]):
            text += newline
        text += "{}" + newline
    container = _container(text, _skip(text, 0))
    for depth, key in enumerate(path, 1):
        item = container.by_key.get(key)
        if not item:
            for parent in reversed(path[depth:]):
                value = [value] if isinstance(parent, int) else {parent: value}
            return _append(text, container, key, value)
        if depth == len(path):
            indent = _indent_at(text, item.start) if _starts_line(text, item.start) else None
            return text[: item.value_start] + _dumps(text, value, indent) + text[item.end :]
        container = _container(text, item.value_start)
    raise KeyError(path)


def remove(text: str, path: Path) -> str:
    """Takes out one member or element with its comma. Comments round it stay."""
    container = _container(text, _skip(text, 0))
    for key in path[:-1]:
        container = _container(text, container.by_key[key].value_start)
    item = container.by_key[path[-1]]
    earlier = container.items[: container.items.index(item)]
    lead = len(text[: item.start].rstrip(_SPACE))
    before = text[:lead]
    after = text[item.end :] if item.comma is None else text[item.end : item.comma] + text[item.comma + 1 :]
    comma_before = earlier[-1].comma if earlier else None
    if item.comma is None and comma_before:
        before = before[:comma_before] + before[comma_before + 1 :]
    if lead == container.start + 1 and after.lstrip(_SPACE).startswith(("}", "]")):
        return before + after.lstrip(_SPACE)
    # A comment on the line above must not swallow what shared the item's line.
    gap = text[(comma_before or container.start) + 1 : lead]
    below_comment = _skip(f"{gap}?", 0) > len(gap)
    if below_comment and not after.lstrip(" \t").startswith(("\r", "\n")):
        return before + text[lead : item.start] + after.lstrip(" \t")
    return before + after


def has_comments(text: str) -> bool:
    return "/" in re.sub(_STRING, "", text)


def has_trailing_commas(text: str) -> bool:
    bare = re.sub(rf"(?s)({_STRING})|//[^\r\n]*|/\*.*?\*/", lambda found: "0" if found[1] else "", text)
    return re.search(r",\s*[\]}]", bare) is not None


def _append(text: str, container: _Container, key: str | int, value: object) -> str:
    label = f"{json.dumps(key)}: " if isinstance(key, str) else ""
    last = container.items[-1] if container.items else None
    if last and not any(_starts_line(text, item.start) for item in container.items):
        inline = label + _dumps(text, value, None)
        if last.comma is None:
            return f"{text[: last.end]}, {inline}{text[last.end :]}"
        return f"{text[: last.comma]}, {inline}{text[last.comma :]}"
    newline, outer = _newline(text), _indent_at(text, container.start)
    indent = _indent_at(text, last.start) if last else outer + _unit(text)
    place = len(text[: container.close].rstrip(_SPACE))  # after any comments, which belong to what was there
    added, rest = newline + indent + label + _dumps(text, value, indent), text[place:]
    if not last:
        return text[:place] + added + (rest if _starts_line(text, container.close) else newline + outer + rest.lstrip())
    if last.comma is not None:
        return f"{text[:place]}{added},{rest}"
    return f"{text[: last.end]},{text[last.end : place]}{added}{rest}"


def _dumps(text: str, value: object, indent: str | None) -> str:
    # A file with bytes that are not UTF-8 is in some other encoding, and only ASCII is safe to add to it.
    escaped = re.search("[\udc80-\udcff]", text) is not None
    if indent is None:
        return json.dumps(value, ensure_ascii=escaped)
    return json.dumps(value, ensure_ascii=escaped, indent=_unit(text)).replace("\n", _newline(text) + indent)


def _newline(text: str) -> str:
    found = re.search(r"\r\n|\r|\n", text)
    return found[0] if found else "\n"


def _unit(text: str) -> str:
    found = re.search(r'[\r\n]([ \t]+)"', text)
    return found[1] if found else "  "


def _starts_line(text: str, position: int) -> bool:
    while position and text[position - 1] in " \t":
        position -= 1
    return text.endswith(("\r", "\n"), 0, position)


def _indent_at(text: str, position: int) -> str:
    line = text[max(text.rfind("\n", 0, position), text.rfind("\r", 0, position)) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _value(text: str, start: int) -> tuple[Any, int]:
    try:  # plain JSON, which is nearly all of a large file, goes at the speed of the C decoder
        return _DECODER.raw_decode(text, start)
    except ValueError:
        if text[start : start + 1] not in _CLOSERS:
            raise
    container = _container(text, start)
    if text[start] == "[":
        return [item.value for item in container.items], container.close + 1
    return {item.key: item.value for item in container.items}, container.close + 1


def _container(text: str, start: int) -> _Container:
    closer = _CLOSERS[text[start]]
    items: list[_Item] = []
    position = _skip(text, start + 1)
    while not text.startswith(closer, position):
        if items and items[-1].comma is None:
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, position)
        key, value_start = _key(text, position) if closer == "}" else (len(items), position)
        value, end = _value(text, value_start)
        following = _skip(text, end)
        comma = following if text.startswith(",", following) else None
        items.append(_Item(key, value, position, value_start, end, comma))
        position = following if comma is None else _skip(text, comma + 1)
    return _Container(start, position, items)


def _key(text: str, start: int) -> tuple[str, int]:
    """Gives a member's key, and where its value starts."""
    if not text.startswith('"', start):
        raise json.JSONDecodeError("Expecting a key in double quotes", text, start)
    key, end = _DECODER.raw_decode(text, start)
    colon = _skip(text, end)
    if not text.startswith(":", colon):
        raise json.JSONDecodeError("Expecting ':'", text, colon)
    return key, _skip(text, colon + 1)
