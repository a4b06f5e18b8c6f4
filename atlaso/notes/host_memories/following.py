"""Bringing a tool's memory in, and then what it adds, corrects and deletes."""

import os
import re
import socket
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.language.prompts import key_words
from atlaso.notes import markdown
from atlaso.notes.host_memories.locations import FINDERS, VARIABLES, Env, MemoryFile, chat_that_wrote
from atlaso.notes.host_memories.reading import Memory, memories_in, names
from atlaso.notes.items import Fact
from atlaso.notes.sources import Outcome, Sources, stored_name
from atlaso.records import Details, Item, digest
from atlaso.scrubbing.scrubber import scrub
from atlaso.settings import Settings
from atlaso.store import Store, pauses, revocations
from atlaso.store.account import Account
from atlaso.store.followed import Followed
from atlaso.system import paths

_LIFTED = 0.6  # the share of a line's words that it has from another, if it is a summary of that one


class Found(NamedTuple):
    """One note of a file, and where it belongs."""

    memory: Memory
    path: str
    projects: Sequence[str | None]  # None stands for the personal notes; it is empty if it cannot be placed
    is_paused: bool


def has_a_memory(tool: str, env: Env) -> bool:
    """Says whether the tool is of those that keep one, and has a folder here. It may have written nothing yet."""
    return tool in FINDERS and os.path.isdir(hosts.load(tool).folder(env))


def memory_of(tool: str, store: Store, account: Account, env: Env, *, personal: bool = True) -> "HostMemory | None":
    """Gives the tool's memory as this environment has it."""
    if not has_a_memory(tool, env):
        return None
    folder = hosts.load(tool).folder(env)
    # Two devices may have one name and the same paths, and must not retire each other's notes.
    place = f"{socket.gethostname()}-{digest(folder, os.stat(folder).st_ino)[:4]}"
    earlier = [each for each in store.followed(account).all() if each.tool == tool]
    same = [each for each in earlier if each.folder == folder]
    moved_here = [each for each in earlier if not os.path.isdir(each.folder)]
    place = next((each.place for each in same or moved_here), place)
    variables = {name: env[name] for name in VARIABLES if name in env}
    followed = Followed(tool, folder, place, variables, personal, {})
    return HostMemory(store, account, Settings(env, tool, store.folder), followed)


def follow_all(store: Store, account: Account, env: Env) -> bool:
    """Queues what has changed in the memories that the user agreed to follow. Returns whether there was any."""
    outcomes = Counter[Outcome]()
    for followed in store.followed(account).all():
        settings = Settings(env, followed.tool, store.folder)
        if not settings.privacy_fault:
            outcomes += HostMemory(store, account, settings, followed).follow()
    return bool(outcomes)


class HostMemory:
    def __init__(self, store: Store, account: Account, settings: Settings, followed: Followed) -> None:
        self._store, self._account, self._settings, self._followed = store, account, settings, followed
        self._roots = [folder.root for folder in store.projects.folders() if folder.root not in paths.shared_folders()]
        self._paused = store.projects.paused(everywhere_too=False)
        self._project_of = cache(self._find_project)
        self._found: dict[str, list[Found] | None] = {}
        self._written_at: dict[str, float] = {}
        self.files = list(FINDERS[followed.tool](followed.variables, self._roots))
        self._stamps = _stamps_of(self.files)  # before any is read, so that no change is missed
        self.problems: list[str] = []  # what was left out, and why

    def wanted(self, left_out: Collection[str] = ()) -> list[Found]:
        """Gives the notes that an import would take."""
        every = [found for file in self.files for found in self._read(file) or ()]
        return [found for found in every if found.projects and not self._is_withheld(found, left_out)]

    def take_all(self, sources: Sources, left_out: Collection[str] = ()) -> Counter[Outcome]:
        """Imports it because the user asked, and so also takes what was written during a pause that is over."""
        if not sources.is_dry_run:
            self._store.journal.release_claims(self._held(""))
        outcomes = self._take(sources, self.files, lambda found: self._is_withheld(found, left_out))
        projects = {project for found in self.wanted(left_out) for project in found.projects}
        for note in list(sources.notes.values()):  # those that were stored before notes knew their sources
            is_its_own = note.get("writer") == "agent" and note.get("loaded_by") == [self._followed.tool]
            if is_its_own and note["project"] in projects and not (note.get("imported_from") or note["replaced_by"]):
                sources.unsay(note, "")
                outcomes["retired"] += 1
        return outcomes

    def set_following(self, wanted: bool) -> None:
        if wanted:
            self._store.followed(self._account).put(self._followed._replace(seen=self._stamps))
        else:
            self._store.followed(self._account).end(self._followed.tool)

    def follow(self) -> Counter[Outcome]:
        seen = self._followed.seen
        if self._stamps == seen or not os.path.isdir(self._followed.folder):
            return Counter()
        is_off = self._is_capture_off()
        changed = [file for file in self.files if seen.get(file.path) != self._stamps.get(file.path)]
        sources = Sources(self._store, self._account)
        outcomes = self._take(
            sources, changed, lambda found: is_off or self._is_withheld(found, ()) or self._was_kept_out(found)
        )
        self._store.followed(self._account).note_seen(self._followed, self._stamps)
        return outcomes

    def _was_kept_out(self, found: Found) -> bool:
        """Says whether it was withheld before, or is new and from a chat in which capture was off."""
        if any(map(self._store.journal.mark, self._holds(found))):
            return True
        session = "" if found.path in self._followed.seen else chat_that_wrote(found.path)
        return bool(session) and self._store.sessions.is_off_the_record(self._followed.tool, session)

    def _is_capture_off(self) -> bool:
        if self._settings.disabled or not self._settings.auto_capture:
            return True
        folder = self._store.folder
        return pauses.read(folder).everywhere or revocations.is_revoked(folder, self._followed.tool)

    def _take(
        self, sources: Sources, files: Sequence[MemoryFile], is_withheld: Callable[[Found], bool]
    ) -> Counter[Outcome]:
        outcomes = Counter[Outcome]()
        for file in files:
            found = self._read(file)
            if found is None:
                continue
            if file.workspaces is not None and found and not any(each.projects or each.is_paused for each in found):
                continue  # its project may be on a disk that is away
            items: list[Item] = []
            for place, each in enumerate(found):  # a briefing has the latest first, which must be the file's first
                items += self._items(each, self._written_at[file.path] - place / 1000, is_withheld(each), sources)
            outcomes += sources.take(self._name(file), items, lambda note: True)
        present = {self._name(file) for file in self.files}
        for name in sources.names(lambda note: True) - present:
            if name.endswith(f" on {self._followed.place}"):
                outcomes += sources.take(name, [], lambda note: True)
        return outcomes

    def _items(self, found: Found, at: float, is_withheld: bool, sources: Sources) -> list[Item]:
        """What is withheld now stays out later too. A note that was taken before then stays in."""
        text = found.memory.text
        readers = {self._followed.tool, *(other for other, texts in self._instructions.items() if text in texts)}
        details = Details(**found.memory.details) | Details(writer="agent", loaded_by=sorted(readers))
        facts = [Fact(text, at, details, key, ("source:agent",)) for key in found.projects]
        made = [sources.item_of(fact, self._settings) for fact in facts]
        items: list[Item] = [{**item, "tool": self._followed.tool} for item in made if item]
        if found.memory.is_a_whole_file:
            items = [item for item in items if not sources.only_adds_to_a_withdrawn_note(item, self._settings)]
        if is_withheld:
            items = [item for item in items if sources.is_said(item)]
            if not items and not sources.is_dry_run:
                for held in self._holds(found):
                    self._store.journal.stamp(held)
        return items

    def _is_withheld(self, found: Found, left_out: Collection[str]) -> bool:
        if found.is_paused or any(project in left_out for project in found.projects):
            return True
        if None not in found.projects:
            return False
        return not self._followed.personal or self._tells_of_a_paused_project(found.memory.text)

    def _tells_of_a_paused_project(self, text: str) -> bool:
        """A note for all projects may name one, or sum up one of its notes."""
        if not self._paused:
            return False
        if any(names(text, name) for name in self._paused_names):
            return True
        words = key_words(text)
        return bool(words) and any(len(words & other) >= _LIFTED * len(words) for other in self._paused_notes)

    @cached_property
    def _paused_names(self) -> list[str]:
        keys = [re.sub(r"-[\da-f]{12}$", "", key) for key in pauses.read(self._store.folder).projects]
        return keys + [root for root in self._roots if self._paused.of_path(root)]

    @cached_property
    def _paused_notes(self) -> list[frozenset[str]]:
        every = [found for file in self.files for found in self._read(file) or ()]
        return [key_words(found.memory.text) for found in every if found.is_paused]

    def _read(self, file: MemoryFile) -> list[Found] | None:
        """Gives None if the file cannot be read. Its notes then stay as they are."""
        if file.path not in self._found:
            try:
                self._written_at[file.path] = os.path.getmtime(file.path)
                found = [
                    self._place(memory, file) for memory in memories_in(file, self._followed.variables, self._roots)
                ]
            except (OSError, BadInput) as error:
                self._found[file.path] = None
                self.problems.append(f"{file.path} was skipped: {error}")
                return None
            self._found[file.path] = found
            lost = sum(not (each.projects or each.is_paused) for each in found)
            if lost:
                self.problems.append(
                    f"{file.path}: {lost} of {len(found)} notes were skipped, as their project is not known here"
                )
        return self._found[file.path]

    def _place(self, memory: Memory, file: MemoryFile) -> Found:
        if memory.workspaces is None:
            return Found(memory, file.path, [None], False)
        workspaces = memory.workspaces or self._where_its_chat_ran(file)
        projects = list(dict.fromkeys(filter(None, map(self._project_of, workspaces))))
        is_paused = self._paused.cover_any(workspaces) or any(map(self._paused.cover, projects))
        if file.workspaces is None and file.layout != "handbook":
            is_paused = is_paused or any(names(memory.text, name) for name in self._paused_names)
        return Found(memory, file.path, projects, is_paused)

    def _where_its_chat_ran(self, file: MemoryFile) -> list[str]:
        """A hook may have seen the chat whose transcript is gone."""
        session = chat_that_wrote(file.path)
        root = session and self._store.projects.root_of_chat(self._followed.tool, session, None)
        return [root] if root else []

    def _find_project(self, workspace: str) -> str | None:
        """A folder that is gone counts only if this device knew its project."""
        folder = self._store.projects.of_folder(workspace)
        is_known = folder and (os.path.isdir(workspace) or self._store.projects.roots_of(folder.project))
        return folder.project if folder and is_known else None

    @cached_property
    def _instructions(self) -> dict[str, set[str]]:
        """Gives what the user's own file of instructions says to each tool, since one often copies another."""
        texts: dict[str, set[str]] = {}
        for host in hosts.every():
            with suppress(OSError, BadInput):
                path = os.path.join(host.folder(self._followed.variables), host.RULES_FILE)
                entries = markdown.entries(markdown.read(path) if os.path.isfile(path) else "")
                texts[host.name] = {text for entry in entries for text in (entry.text, entry.in_context)}
        return texts

    def _name(self, file: MemoryFile) -> str:
        below = paths.relative(file.path, paths.home(self._followed.variables))
        path = scrub(f"~/{below}" if below else file.path, self._settings.scrub_patterns)
        return stored_name(f"{path} on {self._followed.place}")

    def _holds(self, found: Found) -> list[str]:
        """A file that is one note is held by its path too, since a later version still has what was withheld."""
        keys = [found.memory.text, found.path] if found.memory.is_a_whole_file else [found.memory.text]
        return [self._held(digest(key)) for key in keys]

    def _held(self, key: str) -> str:
        return f"held-memory:{self._followed.tool}:{key}"


def _stamps_of(files: Sequence[MemoryFile]) -> dict[str, str]:
    stamps = {}
    for file in files:
        with suppress(OSError):
            state = os.stat(file.path)
            stamps[file.path] = digest(state.st_mtime_ns, state.st_size, file.workspaces)[:12]
    return stamps
