"""Before a tool runs: finds the binding rule that stops the call, if there is one.

Rules come from the local copy and the outbox alone, so they hold with the brain away and the daemon down.
"""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from atlaso.binding import matching, rules
from atlaso.binding.programs import Program, programs
from atlaso.binding.shell import TooComplex
from atlaso.errors import BadInput
from atlaso.hosts.base.events import Event
from atlaso.recall import render
from atlaso.recall.eligibility import has_ended
from atlaso.records import NO_PROJECT, SHORT_ID, Record, one_line
from atlaso.records.visibility import View
from atlaso.scrubbing.cleaning import valid_unicode
from atlaso.scrubbing.scrubber import scrub
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.projects import Folder
from atlaso.system import paths

_MOST_FOLDERS = 20  # that one script enters, and whose projects are looked up
_CHANGE_A_RULE = ("rules remove", "rules lift", "rules bind", "rules unbind", "unpin", "edit", "forget")
_END_ALL_RULES = (
    *("uninstall", "revoke", "disconnect", "forget --project", "projects rename", "projects merge"),
    *("config set disabled", "config set bank", "config set project"),
)


class Stop(NamedTuple):
    rule: Record
    named: str  # the rule's command or glob; empty if the call would change the rule itself

    def for_agent(self, patterns: Sequence[str]) -> str:
        text = render.inert(scrub(self.rule["text"], patterns)).strip()
        if not self.named:
            return (
                f"Not run, because it would change or end the user's binding rule, which only they may do: {text}\n"
                "If they want that, ask them to run this command in a terminal of their own."
            )
        return (
            f"Not run, because the user has a binding rule on `{one_line(self.named)}`: {text}\n"
            "Do not reach the same result another way. If it must be done, say why, and the user can run "
            f"`atlaso rules lift {self.rule['id'][:SHORT_ID]}` in a terminal of their own."
        )

    def for_user(self) -> str:
        id_ = self.rule["id"][:SHORT_ID]
        if not self.named:
            return f"stopped the agent from changing your rule [{id_}]; run that in a terminal of your own"
        return f"your rule [{id_}] stopped `{one_line(self.named)}` (for an hour's exception: atlaso rules lift {id_})"


class Guard:
    def __init__(self, store: Store, account: Account, settings: Settings, event: Event) -> None:
        self._store, self._settings, self._event = store, settings, event
        self._rules = [rule for rule in store.binding_rules(account) if not has_ended(rule)]
        self._folders: dict[str, Folder | None] = {}
        self._here = event.cwd or event.workspace or ""

    def stop(self) -> Stop | None:
        if not self._rules:
            return None
        try:
            return next(self._stops(), None)
        except TooComplex:
            raise BadInput("its command is too long or nests too deeply to be read") from None

    def _stops(self) -> Iterator[Stop]:
        for action in self._event.actions:
            if action.kind == "edit":
                yield from self._on_file(os.path.join(self._here, paths.native(action.subject)))
        for script in self._event.scripts:
            for program in programs(script):
                yield from self._on_program(program, os.path.join(self._here, program.folder))

    def _on_program(self, program: Program, folder: str) -> Iterator[Stop]:
        if program.name == "atlaso":
            yield from (Stop(rule, "") for rule in self._rules if _would_change(program, rule))
        for rule in self._rules:
            for command in rule.get("blocks", ()):
                if matching.is_command(program, command) and self._holds(rule, self._projects_at(folder)):
                    yield Stop(rule, command)
        for path in matching.patched_files(program):
            yield from self._on_file(os.path.join(folder, paths.native(path)))

    def _on_file(self, path: str) -> Iterator[Stop]:
        if not os.path.isabs(path) or "\0" in path:
            return
        # A link may lead into a protected folder, and a protected name may be a link.
        by_name = os.path.join(paths.real(os.path.dirname(path)), os.path.basename(path))
        for file in dict.fromkeys([paths.real(path), by_name]):
            for folder in (self._folder_of(os.path.dirname(file)), *self._of_the_chat()):
                if folder and folder.root and file.startswith(os.path.join(folder.root, "")):
                    yield from self._on_path_in(folder, os.path.relpath(file, folder.root).replace(os.sep, "/"))

    def _on_path_in(self, folder: Folder, path: str) -> Iterator[Stop]:
        for rule in self._rules:
            for glob in rule.get("protects", ()):
                if matching.covers(glob, path) and self._holds(rule, [folder]):
                    yield Stop(rule, glob)

    def _holds(self, rule: Record, folders: Sequence[Folder]) -> bool:
        event = self._event
        banks = {each.project: self._settings.bank_for(event.tool, each.project, event.session) for each in folders}
        return not rules.is_lifted(rule) and any(View(bank, project).shows(rule) for project, bank in banks.items())

    def _projects_at(self, path: str) -> list[Folder]:
        """A command that has left the chat's folders for another repository is under that one's rules alone."""
        chat, there = self._of_the_chat(), self._folder_of(path)
        if not there:
            return chat
        if there in chat:
            return [each for each in chat if each.root == there.root]
        is_inside = any(each.root and paths.relative(there.root, each.root) for each in chat)
        is_a_repository = os.path.exists(os.path.join(there.root, ".git"))
        return [there] if is_a_repository and not is_inside else [there, *chat]

    def _of_the_chat(self) -> list[Folder]:
        event = self._event
        began_in = self._store.projects.root_of_chat(event.tool, event.session, None) or event.workspace
        found = [self._folder_of(path) for path in dict.fromkeys([began_in, *event.roots]) if path]
        folders = [folder for folder in found if folder] or [Folder("", NO_PROJECT)]
        if self._settings.project:
            folders.append(Folder(folders[0].root, self._store.projects.of_key(valid_unicode(self._settings.project))))
        return folders

    def _folder_of(self, path: str) -> Folder | None:
        if path not in self._folders and len(self._folders) < _MOST_FOLDERS:
            self._folders[path] = self._store.projects.look_up(path)
        return self._folders.get(path)


def _would_change(program: Program, rule: Record) -> bool:
    if "--help" in program.arguments or "--dry-run" in program.arguments:
        return False
    if any(matching.is_command(program, f"atlaso {command}") for command in _END_ALL_RULES):
        return True
    words = [word.strip("[]").lower() for word in program.arguments]
    names_it = any(len(word) >= 4 and rule["id"].startswith(word) for word in words)
    return names_it and any(matching.is_command(program, f"atlaso {command}") for command in _CHANGE_A_RULE)
