"""The files and errors that a note is about."""

import re

from atlaso.records import Record

ELSEWHERE, IN_ITS_FOLDER, LISTED, SPOKEN_OF = range(4)
ON_A_COMMAND, PROPOSED = "$ command", "$ proposed"  # each is the one key of all such notes, which are few

_IN_EVERY_FOLDER = r"(?:index|main|mod|page|route|layout|types|utils|__init__)\.\w+"
_HOLDS_EVERYTHING = ("src", "lib", "app", "apps", "packages")
_PATH = (
    r"(?<![\w@:/.~-])(?:/?(?:[\w.@()\[\]-]+/)+[\w.@\[\]-]*"
    r"|[\w.-]*[\w-]\.[A-Za-z]\w{0,7}\b|(?:Make|Docker|Gem|Proc)file\b)"
)


def paths_in(text: str) -> list[str]:
    """Gives whatever in a text could be the path or the name of a file."""
    found = (path.rstrip(".").lstrip("(").removeprefix("./").rstrip("/") for path in re.findall(_PATH, text[:2_000]))
    return list(dict.fromkeys(filter(None, found)))


def names(given: str, path: str) -> bool:
    """Says whether `given` is `path`, or the end of it."""
    return f"/{path}".endswith(f"/{given}")


def files_of(record: Record) -> list[str]:
    """Gives its paths from the root, and those that only its text gives, as in a note that the user typed."""
    files = record.get("files", [])
    return [*files, *(given for given in paths_in(record["text"]) if not any(names(given, file) for file in files))]


def closeness(record: Record, path: str) -> int:
    """Says whether a note's text speaks of the file, its `files` list it, or it names a folder above it."""
    spoken_of = [given for given in paths_in(record["text"]) if names(given, path)]
    if path in record.get("files", []):
        return SPOKEN_OF if spoken_of else LISTED
    others = files_of(record)
    if any(given in others and (given == path or not re.fullmatch(_IN_EVERY_FOLDER, given)) for given in spoken_of):
        return SPOKEN_OF
    is_below = any(f"/{folder}/" in f"/{path}" for folder in others if folder not in _HOLDS_EVERYTHING)
    return IN_ITS_FOLDER if is_below else ELSEWHERE


def keys(record: Record) -> set[str]:
    """Gives what a record is looked up by while the agent works: file names, signatures of errors, and commands."""
    if record["kind"] not in ("note", "rule"):
        return set()
    found = {*record.get("errors", []), *(path.rpartition("/")[2] for path in files_of(record))}
    if "on_commands" in record:
        found.add(ON_A_COMMAND)
    if "proposed" in record:
        found.add(PROPOSED)
    return found
