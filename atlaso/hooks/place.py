"""Where a chat is: its project, branch and package, and the other projects of its window."""

from contextlib import suppress
from typing import NamedTuple

from atlaso.capture import roots
from atlaso.capture.roots import placed
from atlaso.errors import StorageError
from atlaso.hosts.base.actions import Touched, touched
from atlaso.hosts.base.events import Event
from atlaso.records import NO_PROJECT
from atlaso.records.visibility import View
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.local_recall import LocalRecall
from atlaso.store.projects import Folder
from atlaso.store.sessions import CaptureSettings, Session, WindowRoot
from atlaso.workspace.project import project_root, site_of

__all__ = ["ChatPlace", "for_recall", "place_of", "placed"]

_MOST_ROOTS = 5  # whose notes are given


class ChatPlace(NamedTuple):
    settings: CaptureSettings  # in a window of several projects, that of the whole window
    has_paused_root: bool  # it can see a paused project's files, so nothing of the chat may be stored
    touches_a_pause: bool  # this event does, so nothing of its turn may be stored
    files: Touched


def place_of(event: Event, settings: Settings, store: Store) -> ChatPlace | None:
    """None if all that the chat works on is paused."""
    projects = store.projects
    began = projects.root_of_chat(event.tool, event.session, event.workspace)
    sites = list(filter(None, map(site_of, dict.fromkeys([began, *event.roots]))))
    folders = list(map(projects.of_site, sites)) or [Folder("", NO_PROJECT)]
    paused = store.projects.paused()
    shut = {project_root(path) for path in (began, *event.roots) if path and paused.of_path(path)}
    if settings.project:
        folders = [Folder(folders[0].root, projects.of_key(valid_unicode(settings.project)))]
    open_to_us = [folder for folder in folders if folder.root not in shut and not paused.cover(folder.project)]
    if not open_to_us:
        return None
    here, (root, project) = event.cwd or event.workspace, open_to_us[0]
    capture_settings = CaptureSettings.of(settings, event.tool, project, event.session, "", "")
    keys = {folder.project for folder in open_to_us}
    if len(keys) > 1:
        entries = [*dict.fromkeys(open_to_us), Folder("", projects.of_window(keys))]
        window = (WindowRoot(*each, settings.bank_for(event.tool, each.project, event.session)) for each in entries)
        capture_settings = roots.of_whole(capture_settings._replace(window=tuple(window)))
    elif root:
        site = next(site for site in sites if site.root == root)
        capture_settings = placed(capture_settings, site, began if began and root == folders[0].root else root)
    files = touched(event.actions, event.reads, event.prompt, here) if paused or capture_settings.window else Touched()
    is_at_work = event.kind in ("prompt", "action", "reply")
    touches_a_pause = is_at_work and paused.cover_any([here or "", *files.all])
    return ChatPlace(capture_settings, bool(shut) or open_to_us != folders, touches_a_pause, files)


def for_recall(store: Store, account: Account, session: Session) -> Session:
    """Gives the chat as recall is to see it. A window's new chat takes up the work that was last done in any root."""
    capture_settings = session.settings
    if not capture_settings.window:
        return session

    def last_work(place: WindowRoot) -> str:
        with suppress(StorageError):
            summaries = LocalRecall(store, account, View(place.bank, place.project)).newest(["summary"], 2)
            return max((each["stated_at"] for each in summaries if each["session"] != session.id), default="")
        return ""

    given = [*capture_settings.window[:-1][:_MOST_ROOTS], capture_settings.window[-1]]
    if not capture_settings.root:
        capture_settings = roots.under(capture_settings, max(given, key=last_work))
    others = dict.fromkeys(each.project for each in given if each.project != capture_settings.project)
    return session._replace(settings=capture_settings._replace(other_projects=tuple(others)))
