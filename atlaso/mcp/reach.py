"""What one MCP call may read and write: the open projects, or the one that the user has approved."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urlsplit

from atlaso import hosts
from atlaso.capture import paused_turns
from atlaso.client.daemon_calls import daemon_in, ensure_running
from atlaso.client.public import Client, Found
from atlaso.errors import BadInput
from atlaso.records import NO_PROJECT
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.settings import Settings
from atlaso.settings.table import data_folder
from atlaso.store import Store
from atlaso.system import paths
from atlaso.workspace.git import repository_at
from atlaso.workspace.project import project_key, project_root, window_key

if TYPE_CHECKING:
    from atlaso.daemon.operations import Operations

EVERY_PROJECT = "*"
SWITCHED_OFF = "the user has switched the memory off here, with ATLASO_DISABLED or `atlaso pause`"
_ELSEWHERE = "call `other_project`, which asks the user first"


class Where(NamedTuple):
    project: str
    workspace: str | None = None
    is_paused: bool = False


class McpCall:
    def __init__(self, tool: str, roots: Sequence[str], approved: str | None = None) -> None:
        """`approved` is the project that `other_project` was called for, which then stands in for the open ones."""
        self.tool, self.roots, self.approved = tool, roots, approved

    def to_read(self, named: str | None = None) -> list[Where]:
        """Gives the project that the caller names, or else all that are within reach."""
        named = (named or "").strip()
        if not named:
            return self._within_reach
        if named == EVERY_PROJECT:
            raise BadInput(f"this tool stays within the open project; to search all projects, {_ELSEWHERE}")
        wanted = self._unpaused(named)
        for where in self._within_reach:
            if where.project == wanted.project:
                return [where]
        raise BadInput(f"that project is not open, and this tool stays within {self.names}; {_ELSEWHERE}")

    def to_write(self, named: str | None, files: Sequence[str]) -> Where:
        """In a window of several projects, the caller must name one, or files that lie in one."""
        places = self.to_read(named)
        absolute = [file for file in map(paths.native, files) if os.path.isabs(file) and "\0" not in file]
        with self._store() as store:
            if any(each.is_paused for each in self._open) or store.projects.paused().cover_any(absolute):
                raise BadInput("nothing was stored: the user has paused the memory in a project that this is about")
            if any(paused_turns.is_under_way(store, self.tool, each.project) for each in self._open):
                raise BadInput("nothing was stored: this turn has touched a project in which the memory is paused")
            if len(places) > 1:
                of_files = {named_project(store, project_root(os.path.dirname(file))).project for file in absolute}
                places = [each for each in places if {each.project} == of_files]
        if len(places) != 1:
            raise BadInput(f"nothing was stored: several projects are open, so give `project`, one of {self.names}")
        return places[0]

    def require_own(self, ids: Sequence[str]) -> Where:
        """Refuses the ids of other projects' records. Gives the project through which to ask for them."""
        places = self._within_reach
        projects = self.daemon(places[0]).projects_of(list(ids))
        if self.approved != EVERY_PROJECT and set(projects) - {each.project for each in places}:
            raise BadInput(f"that id belongs to another project, and this tool stays within {self.names}; {_ELSEWHERE}")
        return next((each for each in places if each.project in projects), places[0])

    def own(self, found: Found) -> Found:
        """Leaves out what belongs to other projects, such as the chat in which a personal note was said."""
        if self.approved == EVERY_PROJECT:
            return found
        projects = {each.project for each in self._within_reach}
        return found._replace(
            records=[r for r in found.records if r["scope"] == "personal" or r["project"] in projects]
        )

    def memory(self, where: Where) -> Client:
        return Client(tool=self.tool, workspace=where.workspace, project=None if where.workspace else where.project)

    def daemon(self, where: Where) -> "Operations":
        """For what `Client` does not offer to programs."""
        return daemon_in(data_folder(os.environ), tool=self.tool, project=where.project, workspace=where.workspace)

    @property
    def names(self) -> str:
        return ", ".join(each.project for each in self._within_reach)

    @cached_property
    def _open(self) -> list[Where]:
        ensure_running(data_folder(os.environ))  # which mends a damaged store
        with self._store() as store:
            return open_projects(store, self.tool, self.roots)

    @cached_property
    def _within_reach(self) -> list[Where]:
        places = [each for each in self._open if not each.is_paused]
        if not places:
            raise BadInput(SWITCHED_OFF)
        if self.approved == EVERY_PROJECT:
            return places[:1]
        if self.approved:
            return [self._unpaused(self.approved)]
        return [*places, Where(window_key(each.project for each in places))] if len(places) > 1 else places

    def _unpaused(self, named: str) -> Where:
        with self._store() as store:
            where = named_project(store, valid_unicode(named))
        if where.is_paused:
            raise BadInput("the user has paused the memory in that project")
        return where

    def _store(self) -> Store:
        return Store(data_folder(os.environ))


def named_project(store: Store, named: str) -> Where:
    """`named` is a project's key, or the absolute path of a folder."""
    named = paths.native(named.strip())
    return _of_folder(store, named) if os.path.isabs(named) else _of_key(store, named)


def open_projects(store: Store, tool: str, root_uris: Sequence[str]) -> list[Where]:
    """Gives one for each project of the host's window. Nothing that the agent says has a part in this."""
    settings = Settings(os.environ, tool)
    folders = [paths.native(unquote(urlsplit(uri).path)) for uri in root_uris if uri.startswith("file:")]
    folders = folders or _from_variables(tool)
    if settings.project:
        where = _of_key(store, settings.project)
        return [
            where._replace(is_paused=where.is_paused or store.projects.paused().cover_any(folders or [os.getcwd()]))
        ]
    found = [_of_folder(store, folder) for folder in folders] or _guess_from_hooks(store, tool)
    by_project: dict[str, Where] = {}
    for where in found:
        if where.is_paused or where.project not in by_project:
            by_project[where.project] = where
    return list(by_project.values())


def _from_variables(tool: str) -> list[str]:
    values = [os.environ.get(name, "") for name in hosts.load(tool).WORKSPACE_VARIABLES]
    listed = [folder for value in values for folder in ([value] if os.path.isdir(value) else value.split(","))]
    return [os.path.abspath(folder) for folder in listed if os.path.isdir(folder)]


def _guess_from_hooks(store: Store, tool: str) -> list[Where]:
    """Some hosts name no folder, and start their servers in the home folder or in their own."""
    here, root = _of_folder(store, os.getcwd()), project_root(os.getcwd())
    at_home = root == paths.real(paths.home(os.environ))  # which can be a repository of dotfiles
    latest = store.sessions.latest_of(tool)
    if not at_home and (repository_at(root) or here.is_paused or here.project in store.sessions.recent_projects(tool)):
        return [here]
    # The calling chat is most likely the one whose hook fired last, and a paused chat leaves no session.
    if store.projects.paused() and (store.journal.mark(f"paused:{tool}") or 0) > (latest.seen_at if latest else 0):
        raise BadInput(SWITCHED_OFF)
    if not latest:
        return [here]
    window = [_of_folder(store, each.root) for each in latest.settings.window if each.root]
    return window or [_of_key(store, latest.settings.project)]


def _of_folder(store: Store, folder: str) -> Where:
    known = store.projects.of_folder(folder) if os.path.isdir(folder) else None
    project = known.project if known else store.projects.of_key(project_key(folder) or NO_PROJECT)
    paused = store.projects.paused()
    return Where(project, folder, paused.cover(project) or bool(paused.of_path(folder)))


def _of_key(store: Store, key: str) -> Where:
    project = store.projects.of_key(key)
    return Where(project, None, store.projects.paused().cover(project))
