"""What Claude Code, Codex, Gemini CLI and claude-mem have remembered by themselves. Their files are only read."""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from glob import escape, glob
from pathlib import Path
from typing import NamedTuple

from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.language.sentences import join, shorten
from atlaso.records import Details, NoteType
from atlaso.scrubbing.scrubber import scrub
from atlaso.system import paths
from atlaso.transfer import markdown

CLAUDE_MEM = "claude-mem"
ONE_FACT = 900  # characters; a memory file no longer than this is one note

Env = Mapping[str, str]
Skip = Callable[[str], object]  # is told why something was left out

_CLAUDE_TYPES: dict[str, NoteType] = {"user": "preference", "feedback": "convention", "reference": "environment"}
_CODEX_TYPES: dict[str, NoteType] = {
    "user profile": "environment",
    "user preferences": "preference",
    "general tips": "convention",
    "reusable knowledge": "convention",
    "learnings": "convention",
    "failures and how to do differently": "gotcha",
}
_GEMINI_HEADING = "gemini added memories"
_LASTING_CONCEPTS = {"gotcha", "trade-off", "why-it-exists", "problem-solution"}


class Memory(NamedTuple):
    text: str
    at: float
    folder: str | None  # None if its tool uses it in every project
    details: Details


def of_tool(tool: str, env: Env, skip: Skip) -> Iterator[Memory]:
    """Nothing for a tool with no memory of its own."""
    if reader := {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini}.get(tool):
        for memory in reader(hosts.load(tool).folder(env), skip):
            yield memory._replace(details={**memory.details, "loaded_by": [tool]})


def _claude_code(home: str, skip: Skip) -> Iterator[Memory]:
    for folder in sorted(glob(os.path.join(escape(home), "projects", "*", "memory"))):
        if found := list(_documents(folder, "*.md", skip)):
            if workspace := _claude_workspace(os.path.dirname(folder)):
                yield from (memory for path, text in found for memory in _topic_file(path, text, workspace))
            else:
                skip(f"{folder} was skipped: its project's folder is not on this machine")


def _topic_file(path: str, document: str, workspace: str) -> Iterator[Memory]:
    """A file with front matter holds one fact. `MEMORY.md` is mostly an index of those."""
    fields = markdown.front_matter(document)
    entries = [entry for entry in markdown.entries(document) if not re.match(r"\[[^\]]+\]\([^)]+\.md\)", entry.text)]
    texts = [entry.in_context for entry in entries]
    if fields and len(whole := join([entry.text for entry in entries])) <= ONE_FACT:
        texts = [whole or fields.get("description", "")]
    details = Details(type=_CLAUDE_TYPES.get(fields.get("type", "").lower(), "decision"))
    return (Memory(text, os.path.getmtime(path), workspace, details) for text in texts)


def _claude_workspace(folder: str) -> str | None:
    """The folder's name is the workspace's path with a hyphen for all but letters and digits."""
    name = os.path.basename(folder)
    start = f"{name[0]}:{os.sep}" if re.match("[A-Za-z]--", name) else os.sep
    if found := next(_spelled(start, name.removeprefix(_slug(start))), None):
        return found
    for transcript in glob(os.path.join(escape(folder), "*.jsonl")):
        with suppress(OSError, ValueError), open(transcript, encoding="utf-8", errors="replace") as file:
            if cwd := re.search(r'"cwd": ?("(?:[^"\\]|\\.)+")', file.read(200_000)):
                return str(json.loads(cwd[1]))
    return None


def _spelled(folder: str, rest: str) -> Iterator[str]:
    with suppress(OSError):
        for name in os.listdir(folder):
            path, slug = os.path.join(folder, name), _slug(name)
            if rest == slug and os.path.isdir(path):
                yield path
            elif rest.startswith(f"{slug}-"):
                yield from _spelled(path, rest[len(slug) + 1 :])


def _slug(path: str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", path)


def _codex(home: str, skip: Skip) -> Iterator[Memory]:
    """`MEMORY.md` has a group of tasks for each folder, and `memory_summary.md` what holds everywhere."""
    folder = os.path.join(home, "memories")
    for path, document in _documents(folder, "MEMORY.md", skip):
        for group in re.split(r"(?m)^(?=# )", document):
            if cwd := re.search(
                r"(?m)^applies_to: *cwd=`?((?:/|~|\\\\|[A-Za-z]:).*?)`?(?:;|,| and | plus |\s*$)", group
            ):
                yield from _codex_lessons(path, group, os.path.expanduser(cwd[1].removeprefix("\\\\?\\")))
            elif group.startswith("# ") and any(_codex_lessons(path, group, None)):
                skip(f'"{group.partition(chr(10))[0][2:80]}" in {path} was skipped: it names no folder')
    for path, document in _documents(folder, "memory_summary.md", skip):
        yield from _codex_lessons(path, document, None)


def _codex_lessons(path: str, document: str, workspace: str | None) -> Iterator[Memory]:
    for entry in markdown.entries(document):
        if entry.headings and (kind := _CODEX_TYPES.get(entry.headings[-1].lower())):
            yield Memory(
                re.sub(r" ?\[Task \d+\]", "", entry.text), os.path.getmtime(path), workspace, Details(type=kind)
            )


def _gemini(home: str, skip: Skip) -> Iterator[Memory]:
    """Facts for every project are under one heading of the user's own file. A project's have a folder."""
    for path, document in _documents(home, "GEMINI.md", skip):
        saved = (entry for entry in markdown.entries(document) if _GEMINI_HEADING in map(str.lower, entry.headings))
        yield from (Memory(entry.text, os.path.getmtime(path), None, Details(type="preference")) for entry in saved)
    for marker in sorted(glob(os.path.join(escape(home), "tmp", "*", ".project_root"))):
        workspace = Path(marker).read_text(encoding="utf-8", errors="replace").strip()
        for path, document in _documents(os.path.join(os.path.dirname(marker), "memory"), "*.md", skip):
            yield from _topic_file(path, re.sub(f"(?im)^#+ {_GEMINI_HEADING}", "", document), workspace)


def _documents(folder: str, pattern: str, skip: Skip) -> Iterator[tuple[str, str]]:
    for path in sorted(glob(os.path.join(escape(folder), pattern))):
        try:
            yield path, scrub(markdown.read(path))
        except (OSError, BadInput) as error:
            skip(f"{path} was skipped: {error}")


def claude_mem_database(env: Env) -> str:
    return os.path.join(env.get("CLAUDE_MEM_DATA_DIR") or os.path.join(paths.home(env), ".claude-mem"), "claude-mem.db")


def of_claude_mem(path: str, folders: Sequence[str], env: Env, skip: Skip) -> Iterator[Memory]:
    """It knows a project only by its folder's name."""
    chats = glob(os.path.join(escape(hosts.load("claude-code").folder(env)), "projects", "*"))
    known = {paths.real(folder) for folder in (*folders, *filter(None, map(_claude_workspace, chats)))}
    places: dict[str, str] = {}
    for row in claude_mem_lessons(path):
        if (name := str(row.get("project")).partition("/")[0]) not in places:  # a worktree is "parent/own"
            fitting = [folder for folder in folders[:1] if os.path.basename(folder) == name]
            fitting = fitting or [folder for folder in known if os.path.basename(folder) == name]
            places[name] = fitting[0] if len(fitting) == 1 else ""
            if not places[name]:
                skip(f'"{name}" was skipped, as its folder is not clear; run this again from inside it')
        told = _strings(row.get("facts")) or [str(row.get("narrative") or row.get("text") or "")]
        text = shorten(join([part for part in (str(row.get("title") or ""), *told) if part]), 4 * ONE_FACT)
        if places[name] and isinstance(at := row.get("created_at_epoch"), int | float):
            named = _strings(row.get("files_modified"))[:8]
            files = [paths.relative(os.path.join(places[name], file), places[name]) for file in named]
            details = Details(
                type="decision" if row.get("type") == "decision" else "gotcha", files=list(filter(None, files))
            )
            yield Memory(shorten(scrub(text), ONE_FACT), at / 1000 if at > 1e11 else at, places[name], details)


def claude_mem_lessons(path: str) -> Iterator[dict[str, object]]:
    """Its decisions, traps and reasons. The other observations narrate work."""
    if not os.path.isfile(path):
        raise BadInput(f"there is no claude-mem database at {path}; give its path")
    try:
        with closing(sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory, database.text_factory = sqlite3.Row, lambda data: data.decode(errors="replace")
            for row in map(dict, database.execute("SELECT * FROM observations ORDER BY created_at_epoch")):
                lasts = row.get("type") == "decision" or _LASTING_CONCEPTS & {*_strings(row.get("concepts"))}
                if lasts and row.get("type") != "sensitive":
                    yield row
    except sqlite3.Error as error:
        raise BadInput(f"{path} cannot be read as a claude-mem database: {error}") from None


def _strings(column: object) -> list[str]:
    """A column that holds a JSON list."""
    with suppress(ValueError):
        if isinstance(listed := json.loads(str(column or "[]")), list):
            return [entry for entry in listed if isinstance(entry, str)]
    return []
