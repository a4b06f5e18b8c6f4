"""Which projects are open for an MCP call. Some hosts start their servers in the home folder, or in their own."""

import os
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.records import NO_PROJECT
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.system import paths
from atlaso.workspace.git import repository_at
from atlaso.workspace.project import project_key, project_root

SWITCHED_OFF = "the user has switched the memory off here, with ATLASO_DISABLED or `atlaso pause`"


class Where(NamedTuple):
    project: str
    workspace: str | None = None
    is_paused: bool = False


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
    found = [_of_folder(store, folder) for folder in folders] or _without_a_word_from_the_host(store, tool)
    by_project: dict[str, Where] = {}
    for where in found:
        if where.is_paused or where.project not in by_project:
            by_project[where.project] = where
    return list(by_project.values())


def _from_variables(tool: str) -> list[str]:
    values = [os.environ.get(name, "") for name in hosts.load(tool).WORKSPACE_VARIABLES]
    listed = [folder for value in values for folder in ([value] if os.path.isdir(value) else value.split(","))]
    return [os.path.abspath(folder) for folder in listed if os.path.isdir(folder)]


def _without_a_word_from_the_host(store: Store, tool: str) -> list[Where]:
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
