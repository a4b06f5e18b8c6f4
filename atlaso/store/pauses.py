"""Where the user has paused the memory: everywhere, or in some projects and folders."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from atlaso.errors import StorageError
from atlaso.system import files, paths
from atlaso.workspace.git import repository_at
from atlaso.workspace.project import project_root, site_at

if TYPE_CHECKING:
    from atlaso.store.projects import Projects

VERSION = 2  # the first has no folders
EVERYWHERE = "everywhere"


class Pauses(NamedTuple):
    """What the user named. `Projects.paused` says what that covers."""

    everywhere: bool = False
    projects: tuple[str, ...] = ()  # keys, and the absolute paths of folders that are no repository

    @property
    def folders(self) -> list[str]:
        return list(filter(os.path.isabs, self.projects))


def read(folder: str) -> Pauses:
    """Raises if it cannot tell, so that nothing is captured."""
    path = _path(folder)
    fields = files.read_json(path, VERSION) or {}
    if unknown := sorted(fields.keys() - {"version", *Pauses._fields}):  # a misspelt pause must not read as none
        raise StorageError(f'"{unknown[0]}" in {path} must be "everywhere" or "projects"; mend or remove the file')
    projects = fields.get("projects", [])
    if not isinstance(projects, list) or not all(isinstance(project, str) for project in projects):
        raise StorageError(f"projects in {path} must be a list of keys; mend or remove the file")
    return Pauses(bool(fields.get("everywhere")), tuple(projects))


def write(folder: str, pauses: Pauses) -> None:
    """A release that would take a folder for a key refuses the later version, and so captures nothing."""
    files.write_json(_path(folder), pauses._asdict(), VERSION if pauses.folders else 1)


def change(folder: str, *, adding: str | None = None, without: str | None = None) -> None:
    now = read(folder)
    projects = {key for key in (*now.projects, adding) if key and key != without}
    if projects != set(now.projects):
        write(folder, now._replace(projects=tuple(sorted(projects))))


def changed_at(folder: str) -> float:
    """Gives a time since which every present pause has held."""
    try:
        return os.path.getmtime(_path(folder))
    except OSError:
        return 0


def _path(folder: str) -> str:
    return os.path.join(folder, "paused.json")


class PauseReach:
    """What the pauses cover: every file below a paused folder or repository, and every project with a folder there.

    It keeps its answers, so each hook call or request makes a new one.
    """

    def __init__(self, projects: "Projects", data_folder: str, everywhere_too: bool) -> None:
        self._projects, self._data_folder = projects, data_folder
        self._named = read(data_folder)
        self._everywhere = everywhere_too and self._named.everywhere
        self._by_project: dict[str, str | None] = {}
        self._by_folder: dict[str, str | None] = {}
        self._keys: dict[str, str] = {}

    def __bool__(self) -> bool:
        return self._everywhere or bool(self._named.projects)

    def cover(self, project: str | None) -> bool:
        return bool(project and self.of_project(project))

    def cover_any(self, files: Iterable[str]) -> bool:
        return bool(self) and any(map(self.of_path, files))

    def of_project(self, project: str) -> str | None:
        """Gives the key or folder whose pause covers the project, or `EVERYWHERE`."""
        if self._everywhere:
            return EVERYWHERE
        if project in self._named.projects:
            return project
        if self and project not in self._by_project:
            self._by_project[project] = None  # a merge may have made a window's key stand for one of its own projects
            members = map(self._projects.of_key, self._projects.in_window(project))
            by_folder = _first(map(self._above, self._projects.roots_of(project)))
            self._by_project[project] = by_folder or _first(map(self.of_project, members))
        return self._by_project.get(project)

    def of_path(self, path: str) -> str | None:
        """Gives the same for a file or folder, which need not exist."""
        if self._everywhere:
            return EVERYWHERE
        if not self or not os.path.isabs(path):
            return None
        try:
            real = paths.real(path)
            # A link may lead out of a paused folder as well as into one.
            return (
                self._above(real)
                or self._above(os.path.normpath(path))
                or self.of_project(self._key(project_root(real)))
            )
        except ValueError:  # no file can have this name
            return None

    def _above(self, path: str) -> str | None:
        """Gives the pause of this path, or of the nearest folder above it that has one."""
        while not self._at(path) and os.path.dirname(path) != path:
            path = os.path.dirname(path)
        return self._at(path)

    def _at(self, folder: str) -> str | None:
        """Gives the pause of this very folder."""
        if folder in self._by_folder:
            return self._by_folder[folder]
        self._by_folder[folder] = found = self._folders.get(os.path.normcase(folder))
        # A paused repository of dotfiles at home does not stand for everything below it.
        if not found and folder not in paths.shared_folders():
            key, repository = self._key(folder), repository_at(folder)
            if key in self._named.projects:
                found = key
            elif repository and repository.main_root != folder:  # a worktree may lie anywhere
                found = self._above(paths.real(repository.main_root))
        self._by_folder[folder] = found
        return found

    def _key(self, root: str) -> str:
        if root not in self._keys:
            site = site_at(root)
            self._keys[root] = self._projects.of_site(site)[1] if site.repository else self._projects.of_key(site.key)
            if site.repository:  # a changed remote takes the pause along as soon as it is noticed
                self._named = read(self._data_folder)
        return self._keys[root]

    @cached_property
    def _folders(self) -> dict[str, str]:
        """The paused folders, and the repositories that are linked into them, which hosts report by their real path."""
        found = {}
        for folder in self._named.folders:
            found[os.path.normcase(paths.real(folder))] = folder
            with suppress(OSError), os.scandir(folder) as entries:
                links = [paths.real(entry.path) for entry in entries if entry.is_symlink()]
                found |= {os.path.normcase(target): folder for target in links if repository_at(target)}
        return found


def _first(answers: Iterable[str | None]) -> str | None:
    return next(filter(None, answers), None)
