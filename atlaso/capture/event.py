"""Stores one event of a hook: finds its project and its chat, and keeps it out if a pause covers it."""

import time
from typing import NamedTuple

from atlaso.capture import paused_turns, record, roots
from atlaso.errors import StorageError
from atlaso.hosts.base.actions import Touched, named_in_plan, touched
from atlaso.hosts.base.events import Event
from atlaso.hosts.base.helper_chats import is_helpers_folder, is_helpers_prompt
from atlaso.records import NO_PROJECT
from atlaso.records.visibility import View
from atlaso.scrubbing.cleaning import MAX_TURN_TEXT, clean, valid_unicode
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.database import Busy
from atlaso.store.projects import Folder
from atlaso.store.sessions import CaptureSettings, Session, WindowRoot
from atlaso.workspace.project import project_root, site_of

_PARENT_SILENT_SECONDS = 3600  # at most
_PARENT_CANDIDATES = 20


class Stored(NamedTuple):
    session: Session
    event: Event  # with its prompt and its reply scrubbed
    is_captured: bool  # False if nothing of its turn may be kept
    is_echo: bool = False  # a start that another hook has just reported


class _Place(NamedTuple):
    settings: CaptureSettings  # in a window of several projects, those of the whole window
    has_paused_root: bool  # the chat can see a paused project's files, so nothing of it may be stored
    touches_a_pause: bool  # this event does, so nothing of its turn may be stored
    files: Touched


def store_event(store: Store, account: str, settings: Settings, raw: Event, via: str, capture: bool) -> Stored | None:
    """Returns None if all that the chat works on is paused, or if the chat is another program's helper.

    `via` names the installed hook, as a host may run two.
    """
    if _is_a_helpers_chat(store, account, raw):
        return None
    prompt, reply = (clean(text, MAX_TURN_TEXT, settings.scrub_patterns) for text in (raw.prompt, raw.reply))
    event = raw._replace(prompt=prompt, reply=reply)
    place = _open_place(store, settings, raw, event)
    if not place:
        return None
    capture = capture and not place.has_paused_root
    event = _with_parent(store, account, place.settings, event)
    with store.db.transaction():
        store.journal.stamp(f"seen:{event.tool}")
        known = store.sessions.find(account, event.tool, event.session)
        shown = known.settings.scripted if known and event.scripted is None else event.scripted
        own = place.settings._replace(scripted=settings.is_scripted(shown), attended_is_set=settings.attended != "auto")
        session = store.sessions.touch(account, event.tool, event.session, _under_last_root(own, known))
        if place.has_paused_root:
            store.journal.stamp(f"paused:{event.tool}")
        if event.kind == "start" and not store.sessions.start(session, via):
            return Stored(session, event, capture, is_echo=True)
        if event.kind == "compact" or event.fresh_context:
            store.sessions.reset_context(session)
        learned_from_tool = session.echoes.learn_from_tools([event.shown], own.patterns)
        if session.echoes.learn(raw.prompt, prompt, own.patterns) or learned_from_tool:
            store.sessions.save_echoes(session)
        if not capture:
            store.sessions.keep_off_the_record(event.tool, event.session)
            return Stored(session, event, is_captured=False)
        is_captured = _record_unless_paused(store, session, event, place._replace(settings=own))
        if own.window:  # the turn may have moved the chat to another root
            session = store.sessions.get(session.pk)
        return Stored(session, event, is_captured)


def known_chat(store: Store, account: str, settings: Settings, event: Event) -> Stored | None:
    """For an event that leaves nothing to store. Gives None if its chat is new or paused."""
    session = store.sessions.find(account, event.tool, event.session)
    paused = store.projects.paused()
    if not session or paused.cover(session.settings.project) or paused.cover_any([event.cwd or event.workspace or ""]):
        return None
    return Stored(session, event, is_captured=settings.auto_capture)


def _is_a_helpers_chat(store: Store, account: str, event: Event) -> bool:
    """A chat's first prompt decides, since the user may paste a helper's prompt into a chat of their own."""
    if event.kind == "prompt" and is_helpers_prompt(event.prompt):
        session = store.sessions.find(account, event.tool, event.session)
        if not (session and store.turns.last(session)):
            store.sessions.mark_paused(event.tool, event.session, "helper", event.session)
    return is_helpers_folder(event.workspace) or store.sessions.is_marked_paused(event.tool, "helper", event.session)


def _open_place(store: Store, settings: Settings, raw: Event, scrubbed: Event) -> _Place | None:
    """Finds the event's place. If that is paused or cannot be told, it marks the chat, so that no import takes it."""
    try:
        place = _place_of(store, settings, raw)
    except Busy:
        raise
    except StorageError:
        store.sessions.keep_off_the_record(raw.tool, raw.session)
        raise
    if not place or place.has_paused_root:
        paused_turns.note_unrecorded(store, scrubbed)
    if not place:
        store.journal.stamp(f"paused:{raw.tool}")
        store.sessions.keep_off_the_record(raw.tool, raw.session)
    return place


def _place_of(store: Store, settings: Settings, event: Event) -> _Place | None:
    projects = store.projects
    began_in = projects.root_of_chat(event.tool, event.session, event.workspace)
    paths = [path for path in dict.fromkeys([began_in, *event.roots]) if path]
    sites = [site for site in map(site_of, paths) if site]
    folders = [projects.of_site(site) for site in sites] or [Folder("", NO_PROJECT)]
    paused = projects.paused()
    paused_roots = {project_root(path) for path in paths if paused.of_path(path)}
    if settings.project:
        folders = [Folder(folders[0].root, projects.of_key(valid_unicode(settings.project)))]
    allowed = [folder for folder in folders if folder.root not in paused_roots and not paused.cover(folder.project)]
    if not allowed:
        return None
    root, project = allowed[0]
    own = CaptureSettings.of(settings, event.tool, project, event.session, "", "")
    keys = {folder.project for folder in allowed}
    if len(keys) > 1:
        entries = [*dict.fromkeys(allowed), Folder("", projects.of_window(keys))]
        window = (WindowRoot(*each, settings.bank_for(event.tool, each.project, event.session)) for each in entries)
        own = roots.of_whole(own._replace(window=tuple(window)))
    elif root:
        site = next(site for site in sites if site.root == root)
        own = roots.placed(own, site, began_in if began_in and root == folders[0].root else root)
    here = event.cwd or event.workspace
    files = touched(event.actions, event.reads, event.prompt, here) if paused or own.window else Touched()
    named = [here or "", *files.all, *(named_in_plan(event.plan, here) if paused and event.plan else ())]
    touches_a_pause = event.kind in ("prompt", "action", "reply") and paused.cover_any(named)
    if event.kind == "prompt" and is_helpers_prompt(event.prompt):  # it may quote any project's chats
        touches_a_pause = True
    return _Place(own, bool(paused_roots) or allowed != folders, touches_a_pause, files)


def _under_last_root(settings: CaptureSettings, known: Session | None) -> CaptureSettings:
    """In a window of several projects, a chat stays under the root that it last worked in."""
    for place in settings.window:
        if known and place.root == known.settings.root:
            return roots.under(settings, place)
    return settings


def _with_parent(store: Store, account: str, settings: CaptureSettings, event: Event) -> Event:
    """Some hosts give a subagent's calls under an id of its own.

    Its parent is the chat in this project that last started a subagent, or else the last that is still at work.
    """
    started = f"started a subagent:{event.tool}:"
    if event.kind == "subagent":
        store.journal.release_claims(started)
        store.journal.stamp(started + event.session)
    if not event.may_be_subagent or store.sessions.find(account, event.tool, event.session):
        return event
    views = {View(each.bank, each.project) for each in settings.window} or {settings.view}
    chats = [
        chat
        for view in views
        for chat in store.sessions.latest_in(account, view, _PARENT_CANDIDATES)
        if chat.tool == event.tool and chat.seen_at > time.time() - _PARENT_SILENT_SECONDS
    ]
    chats.sort(key=lambda chat: chat.seen_at, reverse=True)
    parents = [chat for chat in chats if store.journal.mark(started + chat.id)]
    for chat in chats:
        turn = store.turns.last(chat)
        if turn and not turn.reply_source:
            parents.append(chat)
    return event._replace(session=parents[0].id, agent=event.session, turn=None) if parents else event


def _record_unless_paused(store: Store, session: Session, event: Event, place: _Place) -> bool:
    """Returns False if the event's turn is withheld."""
    turn = paused_turns.turn_of(store, session, event)
    was_withheld = event.kind != "start" and paused_turns.is_withheld(store, session, turn)
    if not was_withheld:
        if not (place.touches_a_pause and event.kind == "action"):
            _record(store, session, event, place)
        if place.touches_a_pause:  # in the same transaction, so the turn is counted and its text is never stored
            paused_turns.withhold_current(store, session, event)
    elif event.kind in ("reply", "end"):  # the transcript is still read for the other turns
        record.record(store, session, event._replace(prompt="", reply=""))
    is_withheld = was_withheld or place.touches_a_pause
    if is_withheld:
        paused_turns.note_unrecorded(store, event)
    if is_withheld or event.kind == "prompt":
        paused_turns.note_progress(store, session, is_at_work=is_withheld and event.kind not in ("reply", "end"))
    return not is_withheld


def _record(store: Store, session: Session, event: Event, place: _Place) -> None:
    files = place.files
    if not place.settings.window:
        record.record(store, session, event)
    elif event.kind == "action":
        turn = store.turns.last(session)
        settings = roots.refile(store, session, turn, files.edited, files.read) if turn else place.settings
        if settings.window:
            settings = roots.of_action(settings, files.edited, files.all)
        record.record(store, session._replace(settings=settings), event)
    else:
        record.record(store, session._replace(settings=place.settings), event)
        turn = store.turns.last(session)
        if files.read and turn:
            roots.refile(store, session, turn, (), files.read)
