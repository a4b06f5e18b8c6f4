"""`setup` finds the user's projects in their tools' history, offers to learn from it, and shows what it learned."""

import os
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import NamedTuple

from atlaso import hosts
from atlaso.cli.common import count, daemon, progress_bar, prompt, say, settings, warn
from atlaso.cli.importing import ImportRun, import_run
from atlaso.cli.writer import IN_CHAT_REQUEST, WriterRun, about_tokens
from atlaso.errors import AtlasoError
from atlaso.install.disk import shown
from atlaso.notes.host_memories.following import memory_of
from atlaso.notes.writer import choice
from atlaso.recall import eligibility
from atlaso.records import TRANSCRIPT, Record, one_line, timestamp
from atlaso.records.times import seconds_of
from atlaso.settings import Settings
from atlaso.store import Store, pauses
from atlaso.store.account import account_for
from atlaso.transfer import claude_mem, documents, recent_chats
from atlaso.transfer.recent_chats import RecentProject, Survey
from atlaso.workspace import commits
from atlaso.workspace.project import repository_of

DAYS = 30
_MOST_SHOWN = 20  # notes of one project, unless more than that apply always
_WIDEST = 110
_LEARNED_AFTER = "setup-learned-after"


class Source(NamedTuple):
    """Something to import besides chats."""

    mark: str  # set in the journal once the user has decided on it, so that it is offered only once
    description: str
    add: Callable[[ImportRun], object]
    is_empty: bool = False  # so far, which is not worth a question of its own


class ImportOffer:
    def __init__(self, store: Store, tools: list[str], only_in: str | None) -> None:
        """`only_in` is the folder of the one project that is being set up."""
        self._store, self._journal, self._account = store, store.journal, account_for(settings())
        self._backlog, self._since = store.backlog(self._account), time.time() - DAYS * 86_400
        current = Settings(os.environ)  # read anew, as the writer may just have been chosen
        self._allowed, self._with_a_model = choice.allowed_tools(current), choice.by_tool(current)
        self._tools = [tool for tool in tools if tool in self._allowed]
        self._only = store.projects.of_folder(only_in)

    def make(self) -> None:
        if not self._tools or pauses.read(self._store.folder).everywhere:
            return
        projects, stray_chats = self._survey()
        marks = self._journal.marks()
        left_out = {project.key for project in projects if f"left-out:{project.key}" in marks}
        if self._only:
            left_out |= {project.key for project in projects if project.key != self._only.project}
        listed = [p for p in projects if p.chats and p.key not in left_out and self._mark(p) not in marks]
        chosen = self._ask_about_chats(listed, stray_chats) if listed else []
        for project in listed:
            if project not in chosen:
                self._journal.stamp(self._mark(project))
                if chosen:
                    self._journal.stamp(f"left-out:{project.key}")
                    left_out.add(project.key)
                    self._backlog.leave_out(project.key)
        sources = [source for source in self._other_sources(projects, left_out) if source.mark not in marks]
        sources = [] if all(source.is_empty for source in sources) else self._ask_about_sources(sources)
        if chosen:
            self._mark_known_notes()
        if sources or any(project.transcripts for project in chosen):
            self._import(chosen, sources)
        self._read(chosen)
        for project in chosen:  # only now, so that `setup` takes up a run that was stopped
            self._journal.stamp(self._mark(project))
        self._review_new_notes({project.key: _name(project) for project in projects})

    def _survey(self) -> Survey:
        transcripts = recent_chats.transcripts_since(self._tools, self._since, os.environ)
        with progress_bar() as bar:
            task = bar.add_task("Looking for your projects", total=len(transcripts))
            chats = recent_chats.chats_in(transcripts, self._since, partial(bar.advance, task))
            typed = (chat for chat in chats if not settings().is_scripted(chat.scripted))
            found = recent_chats.survey(typed, self._store, self._account)
        # Chats that are stored already, and too old for the writer to read unasked, are part of the offer.
        projects, paused = {project.key: project for project in found.projects}, self._store.projects.paused()
        daemon().make_chats_due(self._since)
        for chat in self._backlog.chats(self._since, until=self._backlog.read_unasked_since()):
            if chat.tool in self._with_a_model and not paused.cover(chat.project):
                project = projects.setdefault(chat.project, RecentProject(chat.project, ""))
                project.chats += 1
                project.turns[chat.tool] += chat.episodes
        return Survey(recent_chats.in_order(projects.values()), found.stray_chats)

    def _other_sources(self, projects: list[RecentProject], left_out: Collection[str]) -> Iterator[Source]:
        for project in projects:
            if project.root and project.key not in left_out:
                yield from _commits(project)
                yield from _instruction_files(project)
        for tool in self._tools:
            yield from self._own_memory(tool, left_out)
        with suppress(AtlasoError):
            path = claude_mem.usual_database(os.environ)
            found = claude_mem.facts_in(path, self._store.projects, "", os.environ, lambda reason: None)
            facts = [fact for fact in found if fact.project not in left_out]
            if facts:
                yield Source(
                    "offer:claude-mem", f"claude-mem: {count(len(facts), 'note')}", lambda run: run.add_facts(facts)
                )

    def _own_memory(self, tool: str, left_out: Collection[str]) -> Iterator[Source]:
        if any(followed.tool == tool for followed in self._store.followed(self._account).all()):
            return
        memory = memory_of(tool, self._store, self._account, os.environ)
        if not memory:
            return
        wanted = memory.wanted(left_out)
        personal = sum(None in found.projects for found in wanted)
        about_you = f" ({personal:,} for all projects)" if personal else ""
        so_far = f"{count(len(wanted), 'note')}{about_you}, and " if wanted else ""
        description = f"{hosts.load(tool).TITLE}'s own memory: {so_far}what it writes later"

        def add(run: ImportRun) -> None:
            again = memory_of(tool, run.store, run.account, os.environ)  # the chats may have made more folders known
            if again:
                run.add_memory(again, left_out)

        yield Source(f"offer:memory:{self._account.key}:{tool}", description, add, is_empty=not wanted)

    def _ask_about_chats(self, projects: list[RecentProject], stray_chats: int) -> list[RecentProject]:
        say(f"\nYour chats of the last {DAYS} days:")
        width, all_turns = max(len(_name(project)) for project in projects), 0
        for number, project in enumerate(projects, 1):
            turns = sum(project.turns[tool] for tool in self._with_a_model)
            all_turns += turns
            tokens = f"  {about_tokens(turns)}" if turns else ""
            say(f"{number:>4}  {_name(project):{width}}  {count(project.chats, 'chat'):>9}{tokens}")
        if stray_chats:
            say(f"      Not offered: {count(stray_chats, 'chat')} in temporary or deleted folders, or in none.")
        if all_turns:
            say(f"In all, {about_tokens(all_turns)}. What the day's cap leaves is read on later days.")
        else:
            say("Importing spends no quota. It makes them searchable, and finds your explicit statements.")
        declined = _declined_numbers("Read them?" if all_turns else "Import them?", len(projects))
        return [project for number, project in enumerate(projects, 1) if number not in declined]

    def _ask_about_sources(self, sources: list[Source]) -> list[Source]:
        say("\nThese can be imported too, which spends no quota:")
        for number, source in enumerate(sources, 1):
            say(f"{number:>4}  {source.description}")
        declined = _declined_numbers("Import them?", len(sources))
        for number in declined:
            self._journal.stamp(sources[number - 1].mark)
        return [source for number, source in enumerate(sources, 1) if number not in declined]

    def _import(self, projects: list[RecentProject], sources: list[Source]) -> None:
        transcripts = sorted({transcript for project in projects for transcript in project.transcripts})
        imported = []
        with import_run() as run:
            run.add_chats(transcripts, self._since, {project.key for project in projects})
            for source in sources:
                try:
                    source.add(run)
                    imported.append(source)
                except (AtlasoError, OSError) as failure:
                    warn(f"{source.description} was skipped: {failure}")
        for source in imported:
            self._journal.stamp(source.mark)

    def _read(self, projects: list[RecentProject]) -> None:
        tools = {tool for project in projects for tool in project.turns}
        if tools & self._with_a_model.keys():
            self._read_with_the_writer({project.key for project in projects})
        on_request = [tool for tool in tools - self._with_a_model.keys() if self._allowed[tool].writer == "own"]
        if on_request:
            titles = " and ".join(sorted(hosts.load(tool).TITLE for tool in on_request))
            say(f"To have the chats of {titles} read, type {IN_CHAT_REQUEST} in a chat of each project.")

    def _read_with_the_writer(self, projects: set[str]) -> None:
        # The writer is told a time and no projects, so the older chats of all others must leave its queue.
        until = self._backlog.read_unasked_since()
        waiting = {chat.project for chat in self._backlog.chats(self._since, until) if chat.tool in self._with_a_model}
        for key in waiting - projects:
            self._backlog.leave_out(key, self._since, until)
        say("The writer is reading them. Ctrl-C stops it, and loses nothing.")
        run = WriterRun()
        try:
            run.read(self._since)
        except KeyboardInterrupt:
            say("\nThe last week's chats are still read in the background.")
            raise
        finally:
            run.report()
        # Only now, so that the older chats spend nothing more once the user has stopped the reading.
        self._backlog.agree_to_read_since(min(self._since, self._backlog.read_unasked_since()))
        left = count(run.waiting, "exchange")
        if run.cap:
            say(f"Today's cap is reached. It goes on by itself on later days, with {left} left.")
        elif run.waiting:
            say(f"It goes on by itself with the {left} left; see `atlaso status`.")
        daemon().flush()

    def _mark(self, project: RecentProject) -> str:
        """A project that was offered with no writer is offered again once there is one."""
        return f"offer:{'read' if self._with_a_model else 'import'}:{project.key}"

    def _mark_known_notes(self) -> None:
        """Saves the time of the latest note, by the brain's clock. The mark of a run that was stopped stays."""
        if self._journal.mark(_LEARNED_AFTER) is None:
            notes = self._store.local_copy(self._account).notes_of_chats("")
            self._journal.stamp(_LEARNED_AFTER, max((seconds_of(note["created_at"]) for note in notes), default=0))

    def _review_new_notes(self, project_names: Mapping[str, str]) -> None:
        after = self._journal.mark(_LEARNED_AFTER)
        if after is None:
            return
        stored = self._store.local_copy(self._account).notes_of_chats(timestamp(after + 0.001))
        notes = [note for note in stored if TRANSCRIPT not in note["tags"] and not eligibility.is_guess(note)]
        if notes:
            _keep_or_drop(notes, project_names)
        else:
            say("No note has come of these chats so far.")
        self._journal.release_claims(_LEARNED_AFTER)


def _name(project: RecentProject) -> str:
    return one_line(shown(project.root) if project.root else project.key)


def _commits(project: RecentProject) -> Iterator[Source]:
    with suppress(AtlasoError):
        repository = repository_of(project.root)
        if repository and (tip := commits.trunk_of(repository)):
            size = count(commits.count(repository.root, tip), "commit")
            description = f"{_name(project)}: the reasons given in {size}, and in later ones"
            yield Source(
                f"offer:git:{repository.root}", description, lambda run: run.add_commits(repository, project.key)
            )


def _instruction_files(project: RecentProject) -> Iterator[Source]:
    """A project's files are one source, since there may be many."""
    paths, items = [], 0
    for path in documents.instruction_files(project.root):
        with suppress(AtlasoError, OSError):
            if found := documents.count_items(path):
                paths.append(path)
                items += found

    def add(run: ImportRun) -> None:
        for failure in run.add_documents(documents.Documents(project.key, project.root, os.environ), paths):
            warn(failure)

    if paths:
        files = one_line(os.path.relpath(paths[0], project.root))
        if len(paths) > 1:
            files += f" and {count(len(paths) - 1, 'more file')}"
        yield Source(f"offer:{paths[0]}", f"{_name(project)}: {count(items, 'item')} in {files}", add)


def _keep_or_drop(notes: Sequence[Record], project_names: Mapping[str, str]) -> None:
    """Keeping a note changes nothing: it does not become the user's own."""
    say("\nLearned so far (* is given in every chat, the others when they come up):")
    width = max(40, min(shutil.get_terminal_size().columns - 1, _WIDEST))
    ordered = sorted(notes, key=lambda note: (note["project"] or "", not _is_always(note), note["stated_at"]))
    ids: list[str] = []
    for project, group in groupby(ordered, lambda note: note["project"]):
        own = list(group)
        most = max(_MOST_SHOWN, sum(map(_is_always, own)))
        say(f"\n{project_names.get(project) or one_line(project)}" if project else "\nAbout you, in all projects")
        for note in own[:most]:
            ids.append(note["id"])
            label = f"{len(ids):>4} {'*' if _is_always(note) else ' '} "
            text = f"{note['subject']}: {note['text']}" if note.get("subject") else note["text"]
            say(textwrap.fill(one_line(text), width, initial_indent=label, subsequent_indent=" " * len(label)))
        if len(own) > most:
            say(f"       and {len(own) - most:,} more; `atlaso review --new` in that project goes through them")
    say()
    while (numbers := numbers_in(_answer("Enter keeps them all, or type the numbers to drop"), len(ids))) is None:
        say(f"Press Enter, or type {_valid_numbers(len(ids))}.")
    if numbers:
        daemon().drop_notes([ids[number - 1] for number in sorted(numbers)])
        say(f"Dropped {count(len(numbers), 'note')}. The chats themselves stay stored and searchable.")


def _is_always(note: Record) -> bool:
    return note.get("applies") == "always"


def _declined_numbers(question: str, size: int) -> set[int]:
    """Asks about a list that is numbered from 1, and gives the numbers that the user leaves out."""
    choices = "[Y/n, or numbers to leave out]" if size > 1 else "[Y/n]"
    while True:
        typed = _answer(f"{question} {choices}")
        numbers = set(range(1, size + 1)) if typed in ("n", "no") else numbers_in(typed, size)
        if numbers is not None:
            return numbers
        say(f"Type y, n, or {_valid_numbers(size)}.")


def numbers_in(typed: str, size: int) -> set[int] | None:
    """Reads "2 5-7, 9". A yes names no number. Gives None if it is anything else, or goes past `size`."""
    numbers: set[int] = set()
    if typed in ("y", "yes"):
        return numbers
    for word in typed.replace(",", " ").split():
        span = re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", word)
        if not span:
            return None
        first, last = int(span[1]), int(span[2] or span[1])
        if not 1 <= first <= last <= size:
            return None
        numbers.update(range(first, last + 1))
    return numbers


def _answer(question: str) -> str:
    return prompt(question, "", show_default=False, err=not sys.stdout.isatty()).strip().lower()


def _valid_numbers(size: int) -> str:
    return f"numbers from 1 to {size}, with spaces between them" if size > 1 else "1"
