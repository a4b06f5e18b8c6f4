"""What became of the files and symbols that notes name, as the history of one branch tells it.

A name counts as gone only if a commit later than the note removed it. So nothing is said of a library's function, an
ignored file, or code that this clone has yet to pull.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from atlaso.records import Details, Record, digest
from atlaso.records.authority import looked_at
from atlaso.records.times import seconds_of
from atlaso.workspace.commits import GitFailed, run_git

_COMMITS_FOR_FILES, _COMMITS_FOR_SYMBOLS = 2_000, 200  # the latest; what was found earlier stays with the note
_MOVED = " is now "
_MOST_SYMBOLS = 500
_FILE = re.compile(r"(?<![\w./-])(?:\./)?([\w.@-]+(?:/[\w.@-]+)*\.\w+)")
_SYMBOL = re.compile(r"(?<![\w./-])(?:\w+\.)*([A-Za-z_]\w{3,})(?!\w|[./-]\w)(\(\))?", re.ASCII)
_CODE_LIKE = re.compile(r"[a-zA-Z]_[a-zA-Z]|^[a-z]{2,}[A-Z][a-z]|[a-z][A-Z][a-z]+[A-Z]")
_HUMPED = re.compile(r"[a-z][A-Z]")
_ABOUT_ABSENCE = re.compile(r"\b(?:remov|delet|dropp|renam|replac|deprecat|no longer|instead of|(?:never|not|n't) use)")

_unchanged = deque[str](maxlen=100)  # the latest checks that found nothing to change


class _Change(NamedTuple):
    at: int
    path: str
    new_path: str | None  # None if it was deleted, and the same path if it was added


def check(root: str, ref: str, notes: Sequence[Record]) -> dict[str, Details]:
    """Gives, by id, the new `files`, `moved` and `missing` of each note for which one of them has changed."""
    tip, at = run_git(root, "log", "-1", "--format=%H %ct", ref, "--").split()
    notes = [note for note in notes if _since(note) <= int(at)]
    # New notes are later than the tip, so between commits nothing is read again.
    state = digest(tip, [(note["id"], note["text"], note.get("files"), note.get("missing")) for note in notes])
    if not notes or state in _unchanged:
        return {}
    history = _History(root, tip, notes)
    changed = {}
    for note in notes:
        details = history.details_of(note)
        if any(value != note.get(key, []) for key, value in details.items()):
            changed[note["id"]] = details
    if not changed:
        _unchanged.append(state)
    return changed


def symbols_in(text: str) -> list[str]:
    """Finds the names that only code has. `TypeScript` could be a class, but counts as one only in backticks."""
    symbols = []
    for match in _SYMBOL.finditer(text):
        name, is_called = match.groups()
        if is_called or _CODE_LIKE.search(name) or (_HUMPED.search(name) and text.count("`", 0, match.end()) % 2):
            symbols.append(name)
    return symbols


class _History:
    def __init__(self, root: str, ref: str, notes: Sequence[Record]) -> None:
        self._root, self._ref, self._notes = root, ref, notes
        self._oldest = f"--max-age={min(map(_since, notes))}"

    def details_of(self, note: Record) -> Details:
        since, anchors = _since(note), note.get("files", [])
        moved = dict(entry.partition(_MOVED)[::2] for entry in note.get("moved", []))
        named = {name: moved.get(name) or self._full_path(name) for name in _FILE.findall(note["text"])}
        now = {path: self._follow(path, since) for path in (*anchors, *named.values())}
        moved |= {name: new for name, path in named.items() if (new := now[path]) and new != path}
        gone = [path for path in named.values() if not now[path]]
        gone += [symbol for symbol in symbols_in(note["text"]) if self._removed_at.get(symbol, 0) >= since]
        if anchors and not any(now[path] for path in anchors):
            gone += anchors
        still = [name for name in note.get("missing", []) if not self._is_back(name)]
        return {
            "files": list(dict.fromkeys(now[path] or path for path in anchors)),
            "moved": [f"{old}{_MOVED}{new}" for old, new in moved.items() if not f"/{new}".endswith(f"/{old}")],
            "missing": [] if _ABOUT_ABSENCE.search(note["text"].lower()) else list(dict.fromkeys(still + gone))[:5],
        }

    def _follow(self, path: str, since: int) -> str | None:
        """Says where the file is today."""
        for _ in range(20):
            last = self._last_change.get(path)
            if not last or last.at < since or last.new_path == path:
                break
            if not last.new_path:
                return None
            path, since = last.new_path, last.at
        return path

    def _full_path(self, name: str) -> str:
        """Notes often give only the end of a path."""
        changed = [path for path in self._by_name.get(name.rpartition("/")[2], ()) if f"/{path}".endswith(f"/{name}")]
        left = [path for path in changed if self._last_change[path].new_path != path]
        return left[0] if len(left) == 1 and f"/{name}\0" not in self._tree else name

    def _is_back(self, name: str) -> bool:
        """Being there is not enough, since this clone may be older than the one that saw it go."""
        if change := self._last_change.get(name):
            return change.new_path == name
        return self._symbol_edits.get(name, (0, "-"))[1] == "+" and name not in self._removed_at

    @cached_property
    def _last_change(self) -> dict[str, _Change]:
        last: dict[str, _Change] = {}
        options = (f"-{_COMMITS_FOR_FILES}", "--name-status", "--find-renames", "-z")
        for at, body in self._commits(*options, self._oldest, self._ref):
            fields = iter(body.strip("\0\n").split("\0"))
            for status, path in zip(fields, fields, strict=False):
                if status[0] == "R":
                    new_path = next(fields)
                    last.setdefault(path, _Change(at, path, new_path))
                    last.setdefault(new_path, _Change(at, new_path, new_path))
                elif status in ("A", "D"):
                    last.setdefault(path, _Change(at, path, path if status == "A" else None))
        return last

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._last_change:
            found.setdefault(path.rpartition("/")[2], []).append(path)
        return found

    @cached_property
    def _tree(self) -> str:
        return "/" + run_git(self._root, "ls-tree", "-r", "-z", "--name-only", self._ref).replace("\0", "\0/")

    @cached_property
    def _symbol_edits(self) -> dict[str, tuple[int, str]]:
        """When a line with each symbol was last added (+) or removed (-)."""
        wanted = list(dict.fromkeys(name for note in self._notes for name in symbols_in(note["text"])))[:_MOST_SYMBOLS]
        edits: dict[str, tuple[int, str]] = {}
        names = set(wanted)
        for at, patch in self._patches(wanted) if names else ():
            for sign in "+-":
                for line in re.finditer(rf"(?m)^[{sign}](?![{sign}]{{2}} ).{{,1000}}", patch):
                    for name in names.intersection(re.findall(r"\w+", line[0])):
                        edits.setdefault(name, (at, sign))
        return edits

    @cached_property
    def _removed_at(self) -> dict[str, int]:
        removed = {name: at for name, (at, sign) in self._symbol_edits.items() if sign == "-"}
        if removed:
            options = ("-h", "-o", "-w", "-F", "-I", *(word for name in removed for word in ("-e", name)))
            for name in set(run_git(self._root, "grep", *options, self._ref, "--").split()):
                removed.pop(name, None)
        return removed

    def _patches(self, symbols: Sequence[str]) -> Iterator[tuple[int, str]]:
        """Reads the patches that touch one of them, a few commits at a time, since a patch can be of any size."""
        latest = ("--first-parent", f"-{_COMMITS_FOR_SYMBOLS}", self._oldest, self._ref, "--")
        commits = run_git(self._root, "rev-list", *latest).split()
        for first in range(0, len(commits), 10):
            some = ("--no-walk=unsorted", *commits[first : first + 10])
            with suppress(GitFailed):  # a partial clone lacks old contents, and still knows of its files
                yield from self._commits("--patch", "--unified=0", f"-G{'|'.join(symbols)}", *some)

    def _commits(self, *options: str) -> Iterator[tuple[int, str]]:
        """Lists them newest first. A merge is one change, dated when it reached this branch."""
        shown = ("--first-parent", "--diff-merges=first-parent", "--format=%x01%ct%x02", *options)
        for commit in re.split(r"\x01(?=\d+\x02)", run_git(self._root, "log", *shown, "--"))[1:]:
            at, _, body = commit.partition("\x02")
            yield int(at), body


def _since(note: Record) -> int:
    """What happened before the user last kept or mended a note, they have seen."""
    if kept_at := looked_at(note):
        return int(seconds_of(kept_at)) + 1
    return int(seconds_of(note["stated_at"]))
