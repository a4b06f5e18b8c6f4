"""Where a chat is: its project, branch and package."""

import os
from typing import NamedTuple

from atlaso.domain.records import NO_PROJECT
from atlaso.hosts.base.events import Event
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.settings import Settings
from atlaso.store import Store, pauses
from atlaso.store.projects import Folder
from atlaso.store.sessions import CaptureSettings
from atlaso.workspace.project import Site, package_of, site_of

_MOST_ROOTS = 5  # whose notes are given


class ChatPlace(NamedTuple):
    filing: CaptureSettings
    touches_a_pause: bool  # it can see a paused project's files, so nothing of it may be stored


def place_of(event: Event, settings: Settings, store: Store) -> ChatPlace | None:
    """None if all that the chat works on is paused."""
    projects, paused = store.projects, pauses.read(store.folder)
    began = projects.root_of_chat(event.tool, event.session, event.workspace)
    sites = list(filter(None, map(site_of, dict.fromkeys([began, *event.roots]))))
    folders = list(map(projects.of_site, sites)) or [Folder("", NO_PROJECT)]
    if settings.project:
        folders = [Folder(folders[0].root, projects.of_key(valid_unicode(settings.project)))]
    if not (open_to_us := [folder for folder in folders if not paused.cover(folder.project)]):
        return None
    here = event.cwd or event.workspace
    visited = projects.of_folder(here) if paused.projects and here != began else None
    touches_a_pause = open_to_us != folders or bool(visited and paused.cover(visited.project))
    root, project = open_to_us[0]
    others = tuple(dict.fromkeys(f.project for f in open_to_us if f.project != project))[: _MOST_ROOTS - 1]
    filing = CaptureSettings.of(settings, event.tool, project, event.session, "", "")._replace(other_projects=others)
    if root:
        site = next(site for site in sites if site.root == root)
        filing = placed(filing, site, began if began and root == folders[0].root else root)
    return ChatPlace(filing, touches_a_pause)


def placed(filing: CaptureSettings, site: Site, workspace: str) -> CaptureSettings:
    """With the root, the branch and the package of that folder."""
    root, repository, _ = site
    branch = repository.branch() if repository else None
    return filing._replace(
        root=root,
        branch=valid_unicode(branch or ""),
        on_side_branch=bool(repository and branch and repository.is_side_branch(branch)),
        package="" if workspace == root else valid_unicode(package_of(root, os.path.realpath(workspace)) or ""),
    )
