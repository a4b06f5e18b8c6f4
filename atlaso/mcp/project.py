"""Which project an MCP call is about. Some hosts start their servers in the home folder, or in their own."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from atlaso import hosts
from atlaso.errors import StorageError
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.system import paths
from atlaso.workspace.git import repository_at
from atlaso.workspace.project import project_key, project_root


class Where(NamedTuple):
    workspace: str | None = None
    project: str | None = None


def find_project(tool: str, named: str | None, root_uris: Sequence[str]) -> Where:
    """`named` is the caller's own choice: a project's key, or the absolute path of a folder."""
    if named := paths.native((named or "").strip()):
        return Where(named) if os.path.isabs(named) else Where(project=named)
    settings = Settings(os.environ, tool)
    if settings.project:
        return Where(project=settings.project)
    if roots := [unquote(urlsplit(uri).path) for uri in root_uris if uri.startswith("file:")]:
        return Where(paths.native(roots[0]))
    for name in hosts.load(tool).WORKSPACE_VARIABLES:
        if os.path.isdir(folder := os.environ.get(name, "").split(",")[0]):
            return Where(folder)
    here, root, hooked = project_key(os.getcwd()), project_root(os.getcwd()), []
    at_home = root == paths.real(paths.home(os.environ))  # which can be a repository of dotfiles
    if repository_at(root) and not at_home:
        return Where()
    with suppress(StorageError), Store(settings.folder) as store:
        hooked, here = store.sessions.recent_projects(tool), store.projects.of_key(here or "")
    return Where(project=hooked[0]) if hooked and (at_home or here not in hooked) else Where()
