"""Keeping the memory in step with the repositories on this device: their keys, their branches and their code."""

import threading
import time
from contextlib import suppress

from atlaso.errors import AtlasoError, NotFound
from atlaso.notes.commits import History
from atlaso.records import ALL_BANKS, Record, timestamp
from atlaso.records.times import seconds_of
from atlaso.records.visibility import View
from atlaso.store import Store
from atlaso.store.projects import Folder
from atlaso.sync.api import BrainApi
from atlaso.sync.loop import BrainSource, SyncLoop
from atlaso.workspace import code_changes
from atlaso.workspace.commits import Branches, GitFailed
from atlaso.workspace.git import repository_at

_EVERY_SECONDS = 15  # at most, and only while hooks fire
_MOST_NOTES, _MOST_CHATS = 5_000, 100  # the latest of a project


class Repositories:
    def __init__(self, store: Store, brains: BrainSource, sync_loop: SyncLoop) -> None:
        self._store, self._brains, self._sync_loop = store, brains, sync_loop
        self._looked_at = 0.0
        self._last_seen: dict[str, object] = {}
        self._lock = threading.Lock()
        self.woken = threading.Event()

    def look(self, active_since: float = 0) -> None:
        """At every known folder, or at those in which a hook has fired since then."""
        store = self._store
        with self._lock:
            roots = store.sessions.roots(active_since) if active_since else [f.root for f in store.projects.folders()]
            store.projects.prune()
            for root in roots:
                store.projects.of_folder(root)
            self._make_moves()
            paused = store.projects.paused()
            for folder in filter(None, map(store.projects.of_folder, roots)):
                with suppress(GitFailed):  # the notes then stay as they are
                    if not paused.cover(folder.project):
                        self._follow_commits(folder)
                        self._check(folder)

    def move(self, source: str, target: str, *, lasting: bool) -> int:
        """Gives the number of memories moved."""
        self._sync_loop.flush()
        moved = self._brain().move_project(source, target, lasting=lasting)
        self._store.projects.follow(
            [{"source": source, "target": target, "at": timestamp(time.time()), "lasting": lasting}]
        )
        self._sync_loop.flush()
        moved += self._brain().move_project(source, target, lasting=lasting)  # what was captured meanwhile
        self._store.projects.finish_move(source)
        self._sync_loop.flush()
        return moved

    def step(self) -> float | None:
        now = time.time()
        if 0 <= now - self._looked_at < _EVERY_SECONDS:
            return self._looked_at + _EVERY_SECONDS - now
        since, self._looked_at = self._looked_at or now - _EVERY_SECONDS, now
        with suppress(AtlasoError):  # the brain is away, which the sync loop reports
            if not self._sync_loop.away:
                self.look(since)
        return None

    def _make_moves(self) -> None:
        for source, target in self._store.projects.pending_moves().items():
            self.move(source, target, lasting=False)

    def _follow_commits(self, folder: Folder) -> None:
        if repository := repository_at(folder.root):
            history = History(self._store, self._brains.account(), repository, folder.project)
            if history.is_followed() and history.queue_later_commits(self._brains.settings()):
                self._sync_loop.flush()

    def _check(self, folder: Folder) -> None:
        copy = self._store.local_copy(self._brains.account())
        view = View(ALL_BANKS, folder.project)
        notes = [note for note in copy.newest(view, "note", _MOST_NOTES) if note["project"] and "team" not in note]
        repository = repository_at(folder.root)
        if not repository:
            return
        summaries = copy.newest(view, "summary", _MOST_CHATS)
        chats = [chat for chat in summaries if "branch" in chat and repository.is_side_branch(chat["branch"])]
        if not (notes or chats):
            return
        branches = Branches(repository)
        state = (branches.refs, copy.state("cursor"), time.time() // 86_400)
        if state == self._last_seen.get(folder.root):
            return
        tips = self._follow_branches(folder.project, repository.identity(), branches, [*notes, *chats])
        for branch, tip in {"": branches.trunk() or "HEAD", **tips}.items():
            own = [note for note in notes if note.get("branch", "") == branch]
            if not own:
                continue
            for id_, details in code_changes.check(folder.root, tip, own).items():
                with suppress(NotFound):
                    self._brain().amend(id_, details)
        self._sync_loop.flush()
        self._last_seen[folder.root] = state

    def _follow_branches(self, project: str, clone: str, branches: Branches, notes: list[Record]) -> dict[str, str]:
        """Gives the last commit of each branch that has notes or summaries, and is still open."""
        by_branch: dict[str, list[Record]] = {}
        for note in notes:
            names = [note["branch"]] if "branch" in note else []
            names += [entry.partition(" ")[0] for entry in note.get("replaced_on", [])]
            for name in names:
                by_branch.setdefault(name, []).append(note)
        seen = [branches.updated(self._store.projects.branch(clone, name)) for name in by_branch]
        self._store.projects.keep_branches(clone, seen)
        tips = {}
        for branch in seen:
            if not branch.tip:  # it was never in this clone, so another must say
                continue
            own = [note for note in by_branch[branch.name] if note.get("branch") == branch.name]
            last_note_at = max((seconds_of(note["stated_at"]) for note in own), default=0)
            fate = branches.fate(branch, last_note_at)
            has_notes = any(record["kind"] == "note" for record in by_branch[branch.name])
            is_marked_wrongly = any(("abandoned_at" in record) != (fate == "abandoned") for record in own)
            if (fate == "merged" and has_notes) or is_marked_wrongly:
                self._brain().set_branch_fate(project, branch.name, fate)
            if fate == "open":
                tips[branch.name] = branch.tip
        return tips

    def _brain(self) -> BrainApi:
        return self._brains.connection().api(None, timeout=120)
