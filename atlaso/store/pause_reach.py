"""What the pauses cover: every file below a paused folder or repository, and every project that has a folder there."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Protocol

from atlaso.store import pauses
from atlaso.system import paths
from atlaso.workspace.git import repository_at
from atlaso.workspace.project import Site, project_root, site_at

EVERYWHERE = "everywhere"


class KnownProjects(Protocol):
    def of_key(self, key: str) -> str: ...

    def of_site(self, site: Site) -> tuple[str, str]: ...

    def in_window(self, key: str) -> list[str]: ...

    def roots_of(self, project: str) -> list[str]: ...


class PauseReach:
    """It keeps its answers, so each hook call or request makes a new one."""

    def __init__(self, projects: KnownProjects, data_folder: str, everywhere_too: bool) -> None:
        self._projects, self._data_folder = projects, data_folder
        self._named = pauses.read(data_folder)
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
        return _first(map(self._at, _upwards(path)))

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
                self._named = pauses.read(self._data_folder)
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


def _upwards(path: str) -> Iterator[str]:
    yield path
    while os.path.dirname(path) != path:
        path = os.path.dirname(path)
        yield path


def _first(answers: Iterable[str | None]) -> str | None:
    return next(filter(None, answers), None)
