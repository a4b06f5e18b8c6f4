"""`setup` finds the user's projects in their tools' history, and offers to learn from the last month of it."""

import os
import time
from collections.abc import Collection, Sequence
from functools import partial

from atlaso import hosts
from atlaso.cli import importing, learned_notes, other_sources
from atlaso.cli.choosing import agreed_numbers
from atlaso.cli.common import at_terminal, count, daemon, say, settings, warn
from atlaso.cli.other_sources import OtherSource
from atlaso.cli.progress_bar import progress_bar
from atlaso.cli.writer_run import IN_CHAT_REQUEST, WriterRun, about_tokens
from atlaso.errors import AtlasoError
from atlaso.install.faults import shown
from atlaso.notes.writer import choice
from atlaso.records import one_line
from atlaso.settings import Settings
from atlaso.store import Store, pauses
from atlaso.store.account import account_for
from atlaso.transfer import recent_chats
from atlaso.transfer.recent_chats import RecentProject, Survey

DAYS = 30


def offer_imports(tools: list[str], yes: bool, only_in: str | None) -> None:
    """`--yes` agrees to the plan, not to reading old chats and files: that takes an answer or a command of its own.

    `only_in` is the folder of the one project that is being set up.
    """
    if yes or not at_terminal():
        say("No earlier chat was read. `atlaso setup` offers that at a terminal; or see `atlaso import --help`.")
        return
    with Store(settings().folder) as store:
        _Offer(store, tools, only_in).make()


class _Offer:
    def __init__(self, store: Store, tools: list[str], only_in: str | None) -> None:
        self._store, self._account = store, account_for(settings())
        self._settings = Settings(os.environ)  # anew, as the writer may just have been chosen
        self._backlog, self._since = store.backlog(self._account), time.time() - DAYS * 86_400
        self._allowed = choice.allowed_tools(self._settings)
        self._tools = [tool for tool in tools if tool in self._allowed]
        self._with_a_model = choice.by_tool(self._settings)
        self._only = store.projects.of_folder(only_in)

    def make(self) -> None:
        journal = self._store.journal
        if not self._tools or pauses.read(self._store.folder).everywhere:
            return
        projects, stray_chats = self._survey()
        elsewhere = {project.key for project in projects if self._only and project.key != self._only.project}
        marks = journal.marks()
        left_out = elsewhere | {project.key for project in projects if f"left-out:{project.key}" in marks}
        listed = [p for p in projects if p.chats and p.key not in left_out and self._mark(p) not in marks]
        chosen = self._ask_about_chats(listed, stray_chats) if listed else []
        for project in listed:
            if project not in chosen:
                journal.stamp(self._mark(project))
            if chosen and project not in chosen:
                journal.stamp(f"left-out:{project.key}")
                left_out.add(project.key)
                self._backlog.leave_out(project.key)
        sources = self._ask_about(other_sources.not_yet_offered(self._store, self._tools, projects, left_out))
        if chosen:
            learned_notes.start(self._store, self._account)
        if sources or any(project.transcripts for project in chosen):
            self._import(chosen, sources)
        self._read(chosen)
        for project in chosen:  # only now, so that `setup` takes up a run that was stopped
            journal.stamp(self._mark(project))
        learned_notes.review(self._store, self._account, {project.key: _name(project) for project in projects})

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

    def _ask_about_chats(self, projects: list[RecentProject], stray_chats: int) -> list[RecentProject]:
        say(f"\nYour chats of the last {DAYS} days:")
        width = max(len(_name(project)) for project in projects)
        for number, project in enumerate(projects, 1):
            tokens = about_tokens(turns) if (turns := self._turns_to_read([project])) else ""
            say(f"{number:>4}  {_name(project):{width}}  {count(project.chats, 'chat'):>9}  {tokens}".rstrip())
        if stray_chats:
            say(f"      Not offered: {count(stray_chats, 'chat')} in temporary or deleted folders, or in none.")
        if turns := self._turns_to_read(projects):
            say(f"In all, {about_tokens(turns)}. What the day's cap leaves is read on later days.")
        else:
            say("Importing spends no quota. It makes them searchable, and finds your explicit statements.")
        numbers = agreed_numbers("Read them?" if turns else "Import them?", len(projects))
        return [projects[number - 1] for number in sorted(numbers)]

    def _ask_about(self, sources: list[OtherSource]) -> list[OtherSource]:
        if not sources:
            return []
        say("\nThese can be imported too, which spends no quota:")
        for number, source in enumerate(sources, 1):
            say(f"{number:>4}  {source.description}")
        numbers = agreed_numbers("Import them?", len(sources))
        for number, source in enumerate(sources, 1):
            if number not in numbers:
                self._store.journal.stamp(source.mark)
        return [sources[number - 1] for number in sorted(numbers)]

    def _import(self, projects: Sequence[RecentProject], sources: Sequence[OtherSource]) -> None:
        transcripts = sorted({transcript for project in projects for transcript in project.transcripts})
        imported = []
        with importing.with_progress(dry_run=False) as (importer, progress):
            importing.add_chats(importer, progress, transcripts, self._since, {project.key for project in projects})
            for source in sources:
                try:
                    source.add(importer, progress)
                    imported.append(source)
                except (AtlasoError, OSError) as failure:
                    warn(f"{source.description} was skipped: {failure}")
        for source in imported:
            self._store.journal.stamp(source.mark)

    def _read(self, projects: Sequence[RecentProject]) -> None:
        tools = {tool for project in projects for tool in project.turns}
        if tools & self._with_a_model.keys():
            self._keep_to(projects)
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
        if on_request := self._read_on_request(tools):
            say(f"To have the chats of {on_request} read, type {IN_CHAT_REQUEST} in a chat of each project.")

    def _keep_to(self, projects: Sequence[RecentProject]) -> None:
        """The writer is told a time and no projects, so the older chats of all others must leave its queue."""
        until = self._backlog.read_unasked_since()
        waiting = {chat.project for chat in self._backlog.chats(self._since, until) if chat.tool in self._with_a_model}
        for key in waiting - {project.key for project in projects}:
            self._backlog.leave_out(key, self._since, until)

    def _read_on_request(self, tools: Collection[str]) -> str:
        left = (tool for tool in tools if tool not in self._with_a_model and self._allowed[tool].writer == "own")
        return " and ".join(sorted(hosts.load(tool).TITLE for tool in left))

    def _turns_to_read(self, projects: Sequence[RecentProject]) -> int:
        return sum(project.turns[tool] for project in projects for tool in self._with_a_model)

    def _mark(self, project: RecentProject) -> str:
        """A project that was offered with no writer is offered again once there is one."""
        return f"offer:{'read' if self._with_a_model else 'import'}:{project.key}"


def _name(project: RecentProject) -> str:
    return one_line(shown(project.root) if project.root else project.key)
