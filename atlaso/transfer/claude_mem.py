"""The decisions and traps in claude-mem's database, which is only read."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import cache
from glob import escape, glob
from pathlib import Path

from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.hosts.base.payload import decoded, first_text, items
from atlaso.language.sentences import join, shorten
from atlaso.notes.host_memories.locations import expanded, workspace_of
from atlaso.notes.items import Fact
from atlaso.records import CLAUDE_MEM, Details
from atlaso.scrubbing.scrubber import scrub
from atlaso.store.projects import Projects
from atlaso.system import files, paths

LONGEST = 900  # characters

Env = Mapping[str, str]


def usual_database(env: Env) -> str:
    usual = os.path.join(paths.home(env), ".claude-mem")
    settings = decoded(files.read_text(os.path.join(usual, "settings.json")))
    moved = env.get("CLAUDE_MEM_DATA_DIR") or first_text(settings, "env.CLAUDE_MEM_DATA_DIR", "CLAUDE_MEM_DATA_DIR")
    return os.path.join(expanded(moved, env) or usual, "claude-mem.db")


def facts_in(path: str, projects: Projects, here: str, env: Env, skip: Callable[[str], object]) -> Iterator[Fact]:
    """claude-mem knows a project only by its folder's name. Of several with that name, `here` is taken.

    If any of them is paused none is, since their notes cannot be told apart.
    """
    chats = glob(os.path.join(escape(hosts.load("claude-code").folder(env)), "projects", "*"))
    folders = (here, *(folder.root for folder in projects.folders()), *map(workspace_of, chats))
    known = {paths.real(folder) for folder in folders if os.path.isdir(folder)}
    paused = projects.paused(everywhere_too=False)

    @cache
    def folder_named(name: str) -> str | None:
        fitting = [folder for folder in known if os.path.basename(folder) == name]
        if paused.cover_any(fitting):
            return None
        if here in fitting or len(fitting) == 1:
            return here if here in fitting else fitting[0]
        skip(f'"{name}" was skipped, as its folder is not clear; run this again from inside it')
        return None

    project_of = cache(projects.of_folder)
    for row in lessons(path):
        folder = folder_named(str(row.get("project")).partition("/")[0])  # a worktree is "parent/own"
        place, at = project_of(folder), row.get("created_at_epoch")
        if not (folder and place and isinstance(at, int | float)):
            continue
        modified = [os.path.join(folder, file) for file in _strings(row.get("files_modified"))]
        read = [os.path.join(folder, file) for file in _strings(row.get("files_read"))]
        if paused.cover_any([*modified, *read]):
            continue
        told = _strings(row.get("facts")) or [str(row.get("narrative") or row.get("text") or "")]
        text = shorten(join([part for part in (str(row.get("title") or ""), *told) if part]), 4 * LONGEST)
        own_files = list(filter(None, (paths.relative(file, folder) for file in modified[:8])))
        details = Details(type="decision" if row.get("type") == "decision" else "gotcha", files=own_files)
        details["writer"] = "agent"
        seconds = at / 1000 if at > 1e11 else at
        yield Fact(shorten(scrub(text), LONGEST), seconds, details, place.project, ("source:agent", CLAUDE_MEM))


def lessons(path: str) -> Iterator[dict[str, object]]:
    """Its model puts the other concepts on most of its narration, and calls many a plain change a trap too."""
    if not os.path.isfile(path):
        raise BadInput(f"there is no claude-mem database at {path}; give its path")
    try:
        with closing(sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory, database.text_factory = sqlite3.Row, lambda data: data.decode(errors="replace")
            for row in map(dict, database.execute("SELECT * FROM observations ORDER BY created_at_epoch")):
                is_a_trap = row.get("type") in ("bugfix", "discovery") and "gotcha" in _strings(row.get("concepts"))
                if is_a_trap or row.get("type") == "decision":
                    yield row
    except sqlite3.Error as error:
        raise BadInput(f"{path} cannot be read as a claude-mem database: {error}") from None


def _strings(column: object) -> list[str]:
    """Reads a column that holds a JSON list."""
    return [entry for entry in items(decoded(column)) if isinstance(entry, str)]
