"""What Claude Code, Codex, Gemini CLI and claude-mem have remembered by themselves. Their files are only read."""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache
from glob import escape, glob
from pathlib import Path
from typing import NamedTuple

from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.language.sentences import join, shorten
from atlaso.notes import markdown
from atlaso.notes.items import Fact
from atlaso.records import Details, NoteType
from atlaso.scrubbing.scrubber import scrub
from atlaso.store.projects import Projects
from atlaso.system import paths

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
_CODEX_FOLDER = r"(?m)^applies_to: *cwd=`?((?:/|~|\\\\|[A-Za-z]:).*?)`?(?:;|,| and | plus |\s*$)"
_GEMINI_HEADING = "gemini added memories"
_LASTING_CONCEPTS = {"gotcha", "trade-off", "why-it-exists", "problem-solution"}


class Memory(NamedTuple):
    text: str
    at: float
    folder: str | None  # None if its tool uses it in every project
    details: Details


def of_tool(tool: str, env: Env, skip: Skip) -> Iterator[Memory]:
    readers = {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini}
    if tool in readers:
        for memory in readers[tool](hosts.load(tool).folder(env), skip):
            yield memory._replace(details={**memory.details, "loaded_by": [tool]})


def facts_of(memories: Sequence[Memory], projects: Projects) -> Iterator[Fact]:
    """Leaves out the memories of a folder that is paused or has no project."""
    places = {folder: projects.of_folder(folder) for folder in {memory.folder for memory in memories}}
    paused = projects.paused(everywhere_too=False)
    for text, at, folder, details in memories:
        place = places[folder]
        project = place.project if place else None
        if not folder or (project and not paused.cover(project) and not paused.of_path(folder)):
            yield Fact(text, at, {**details, "writer": "agent"}, project, ("source:agent",))


def _claude_code(home: str, skip: Skip) -> Iterator[Memory]:
    for folder in sorted(glob(os.path.join(escape(home), "projects", "*", "memory"))):
        documents = list(_documents(folder, "*.md", skip))
        workspace = _claude_workspace(os.path.dirname(folder))
        if workspace:
            for path, document in documents:
                yield from _topic_file(path, document, workspace)
        elif documents:
            skip(f"{folder} was skipped: its project's folder is not on this machine")


def _topic_file(path: str, document: str, workspace: str) -> Iterator[Memory]:
    """A file with front matter holds one fact. `MEMORY.md` is mostly an index of those."""
    fields = markdown.front_matter(document)
    entries = [entry for entry in markdown.entries(document) if not re.match(r"\[[^\]]+\]\([^)]+\.md\)", entry.text)]
    texts = [entry.in_context for entry in entries]
    whole = join([entry.text for entry in entries])
    if fields and len(whole) <= ONE_FACT:
        texts = [whole or fields.get("description", "")]
    details = Details(type=_CLAUDE_TYPES.get(fields.get("type", "").lower(), "decision"))
    return (Memory(text, os.path.getmtime(path), workspace, details) for text in texts)


def _claude_workspace(folder: str) -> str | None:
    """The folder's name is the workspace's path with a hyphen for all but letters and digits."""
    name = os.path.basename(folder)
    start = f"{name[0]}:{os.sep}" if re.match("[A-Za-z]--", name) else os.sep
    for path in _folders_with_slug(start, name.removeprefix(_slug(start))):
        return path
    for transcript in glob(os.path.join(escape(folder), "*.jsonl")):
        with suppress(OSError, ValueError), open(transcript, encoding="utf-8", errors="replace") as file:
            if cwd := re.search(r'"cwd": ?("(?:[^"\\]|\\.)+")', file.read(200_000)):
                return str(json.loads(cwd[1]))
    return None


def _folders_with_slug(folder: str, rest: str) -> Iterator[str]:
    with suppress(OSError):
        for name in os.listdir(folder):
            path, slug = os.path.join(folder, name), _slug(name)
            if rest == slug and os.path.isdir(path):
                yield path
            elif rest.startswith(f"{slug}-"):
                yield from _folders_with_slug(path, rest[len(slug) + 1 :])


def _slug(path: str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", path)


def _codex(home: str, skip: Skip) -> Iterator[Memory]:
    """`MEMORY.md` has a group of tasks for each folder, and `memory_summary.md` what holds everywhere."""
    folder = os.path.join(home, "memories")
    for path, document in _documents(folder, "MEMORY.md", skip):
        for group in re.split(r"(?m)^(?=# )", document):
            cwd = re.search(_CODEX_FOLDER, group)
            if cwd:
                yield from _codex_lessons(path, group, os.path.expanduser(cwd[1].removeprefix("\\\\?\\")))
            elif group.startswith("# ") and any(_codex_lessons(path, group, None)):
                skip(f'"{group.partition(chr(10))[0][2:80]}" in {path} was skipped: it names no folder')
    for path, document in _documents(folder, "memory_summary.md", skip):
        yield from _codex_lessons(path, document, None)


def _codex_lessons(path: str, document: str, workspace: str | None) -> Iterator[Memory]:
    for entry in markdown.entries(document):
        kind = _CODEX_TYPES.get(entry.headings[-1].lower()) if entry.headings else None
        if kind:
            text = re.sub(r" ?\[Task \d+\]", "", entry.text)
            yield Memory(text, os.path.getmtime(path), workspace, Details(type=kind))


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


def of_claude_mem(path: str, folders: Sequence[str], env: Env, skip: Skip) -> Iterator[Memory]:
    """Reads the database at `path`, or in its usual place. It knows a project only by its folder's name.

    Of several folders with that name, only the first of `folders` is taken, as the user is in it.
    """
    usual_folder = env.get("CLAUDE_MEM_DATA_DIR") or os.path.join(paths.home(env), ".claude-mem")
    chats = glob(os.path.join(escape(hosts.load("claude-code").folder(env)), "projects", "*"))
    known = {paths.real(folder) for folder in (*folders, *map(_claude_workspace, chats)) if folder}

    @cache
    def folder_named(name: str) -> str | None:
        fitting = [folder for folder in folders[:1] if os.path.basename(folder) == name]
        fitting = fitting or [folder for folder in known if os.path.basename(folder) == name]
        if len(fitting) == 1:
            return fitting[0]
        skip(f'"{name}" was skipped, as its folder is not clear; run this again from inside it')
        return None

    for row in claude_mem_lessons(path or os.path.join(usual_folder, "claude-mem.db")):
        folder = folder_named(str(row.get("project")).partition("/")[0])  # a worktree is "parent/own"
        at = row.get("created_at_epoch")
        if not folder or not isinstance(at, int | float):
            continue
        told = _strings(row.get("facts")) or [str(row.get("narrative") or row.get("text") or "")]
        text = shorten(join([part for part in (str(row.get("title") or ""), *told) if part]), 4 * ONE_FACT)
        files = [paths.relative(os.path.join(folder, file), folder) for file in _strings(row.get("files_modified"))[:8]]
        kind: NoteType = "decision" if row.get("type") == "decision" else "gotcha"
        details = Details(type=kind, files=[file for file in files if file])
        yield Memory(shorten(scrub(text), ONE_FACT), at / 1000 if at > 1e11 else at, folder, details)


def claude_mem_lessons(path: str) -> Iterator[dict[str, object]]:
    """Gives its decisions, traps and reasons. The other observations narrate work."""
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
    """Reads a column that holds a JSON list."""
    with suppress(ValueError):
        if isinstance(listed := json.loads(str(column or "[]")), list):
            return [entry for entry in listed if isinstance(entry, str)]
    return []
