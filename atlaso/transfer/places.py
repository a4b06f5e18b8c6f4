"""Which project an earlier chat belongs to. A chat that has none is not imported, since it may be a paused one's."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from atlaso import hosts
from atlaso.hosts.base.actions import touched_in
from atlaso.store import Store, pauses
from atlaso.store.projects import Folder
from atlaso.workspace.project import project_key

Chat = tuple[str, str]  # a tool and a session


class Places:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._placed: set[Chat] = set()
        self._unplaced: dict[Chat, float] = {}  # with the time of its last turn

    def of_folder(self, workspace: str | None, remote: str | None = None) -> Folder | None:
        """A folder that is gone, and whose project is unknown, may have been a clone of a paused one, if any is."""
        projects = self._store.projects
        folder = projects.of_folder(workspace, remote)
        if not folder or os.path.isdir(folder.root):
            return folder
        paused = projects.paused(everywhere_too=False)
        is_unknown = folder.project == project_key(workspace) and not projects.roots_of(folder.project)
        return None if is_unknown and paused and not paused.cover_any([folder.root]) else folder

    def workspace_of(self, tool: str, session: str, path: str) -> str | None:
        """Finds the folder of a chat whose transcript does not state it. A hook may have seen where it began."""
        return self._store.projects.root_of_chat(tool, session, None) or self._by_its_name(tool, path)

    def _by_its_name(self, tool: str, path: str) -> str | None:
        """Finds the folder of a transcript that has only a hash or a slug of it.

        It tries the folders that are known here, and then those above the files that the chat worked on.
        """
        host = hosts.load(tool)
        names = {_slug(name) for name in host.folder_names(path)} - {"", "tmp"}
        found = {folder for name in names for folder in self._known.get(name, ())}
        if names and not found:
            files = {file for turn in host.read_transcript(path) for file in touched_in(turn, "").all}
            above = _by_name(_with_parents(files))
            found = {folder for name in names for folder in above.get(name, ())}
        return found.pop() if len(found) == 1 else None  # two folders may have one slug

    def note(self, chat: Chat, at: float, *, is_placed: bool) -> None:
        if is_placed:
            self._placed.add(chat)
        else:
            self._unplaced[chat] = at

    def count_unplaced(self, since: float) -> int:
        """A chat may be in several files, of which one is enough to place it."""
        return sum(at >= since and chat not in self._placed for chat, at in self._unplaced.items())

    @cached_property
    def _known(self) -> dict[str, set[str]]:
        folders = [*self._store.projects.all_roots(), *pauses.read(self._store.folder).folders, os.getcwd()]
        return _by_name(_with_parents([*folders, os.environ.get("PWD", "")]))  # the last may lead through a link


def _with_parents(paths: Iterable[str]) -> Iterator[str]:
    for path in (Path(os.path.normpath(path)) for path in paths if os.path.isabs(path)):
        yield from map(str, (path, *path.parents))


def _by_name(folders: Iterable[str]) -> dict[str, set[str]]:
    named = defaultdict(set)
    for folder in set(folders):
        named[_slug(folder)].add(folder)
        for spelling in (folder, folder.lower()):  # Qwen Code takes lower case on Windows
            named[hashlib.sha256(spelling.encode(errors="replace")).hexdigest()].add(folder)
    return named


def _slug(name: str) -> str:
    """Gives what the hosts' slugs of one folder have in common."""
    return re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")
