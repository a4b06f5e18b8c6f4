"""What one MCP call may read and write: the open projects, or the one that the user has approved."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from atlaso.capture import paused_turns
from atlaso.client.daemon_calls import daemon_in, ensure_running
from atlaso.client.public import Client, Found
from atlaso.errors import BadInput
from atlaso.mcp.project import SWITCHED_OFF, Where, named_project, open_projects
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.settings.table import data_folder
from atlaso.store import Store
from atlaso.system import paths
from atlaso.workspace.project import project_root, window_key

if TYPE_CHECKING:
    from atlaso.daemon.operations import Operations

EVERY_PROJECT = "*"
_ELSEWHERE = "call `other_project`, which asks the user first"


class McpCall:
    def __init__(self, tool: str, roots: Sequence[str], approved: str | None = None) -> None:
        """`approved` is the project that `other_project` was called for, which then stands in for the open ones."""
        self.tool, self.roots, self.approved = tool, roots, approved

    def to_read(self, named: str | None = None) -> list[Where]:
        """Gives the project that the caller names, or else all that are within reach."""
        if not (named := (named or "").strip()):
            return self._within_reach
        if named == EVERY_PROJECT:
            raise BadInput(f"this tool stays within the open project; to search all projects, {_ELSEWHERE}")
        with self._store() as store:
            wanted = named_project(store, valid_unicode(named))
        if wanted.is_paused:
            raise BadInput("the user has paused the memory in that project")
        if not any(wanted.project == each.project for each in self._within_reach):
            raise BadInput(f"that project is not open, and this tool stays within {self.names}; {_ELSEWHERE}")
        return [next(each for each in self._within_reach if each.project == wanted.project)]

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
            with self._store() as store:
                wanted = named_project(store, valid_unicode(self.approved))
            if wanted.is_paused:
                raise BadInput("the user has paused the memory in that project")
            return [wanted]
        return [*places, Where(window_key(each.project for each in places))] if len(places) > 1 else places

    def _store(self) -> Store:
        return Store(data_folder(os.environ))
