"""Which project an MCP call is about. Some hosts start their servers in the home folder, or in their own."""

import os
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from atlaso import hosts
from atlaso.errors import StorageError
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.workspace.project import project_key, project_root


def find_project(tool: str, named: str | None, root_uris: Sequence[str]) -> str | None:
    """`named` is the caller's own choice: a project's key, or the absolute path of a folder."""
    if named := (named or "").strip():
        return project_key(named) if os.path.isabs(named) else named
    settings = Settings(os.environ, tool)
    if settings.project:
        return settings.project
    if roots := [unquote(urlsplit(uri).path) for uri in root_uris if uri.startswith("file:")]:
        return project_key(roots[0])
    for name in hosts.load(tool).WORKSPACE_VARIABLES:
        if os.path.isdir(folder := os.environ.get(name, "").split(",")[0]):
            return project_key(folder)
    here, root, hooked = project_key(os.getcwd()), project_root(os.getcwd()), []
    at_home = root == os.path.realpath(os.path.expanduser("~"))  # which can be a repository of dotfiles
    if os.path.exists(os.path.join(root, ".git")) and not at_home:
        return here
    with suppress(StorageError), Store(settings.folder) as store:
        hooked = store.sessions.recent_projects(tool)
    return hooked[0] if hooked and (at_home or here not in hooked) else here
