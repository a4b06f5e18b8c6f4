"""The files that a note is about."""

import re

_PATH = (
    r"(?<![\w@:/.~-])(?:/?(?:[\w.@()\[\]-]+/)+[\w.@\[\]-]*"
    r"|[\w.-]*[\w-]\.[A-Za-z]\w{0,7}\b|(?:Make|Docker|Gem|Proc)file\b)"
)


def paths_in(text: str) -> list[str]:
    """Whatever in a text could be the path or the name of a file."""
    found = (path.rstrip(".").lstrip("(").removeprefix("./").rstrip("/") for path in re.findall(_PATH, text[:2_000]))
    return list(dict.fromkeys(filter(None, found)))


def names(given: str, path: str) -> bool:
    """Whether `given` is `path`, or the end of it."""
    return f"/{path}".endswith(f"/{given}")
