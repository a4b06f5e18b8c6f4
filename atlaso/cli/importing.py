"""`atlaso import`. `setup` offers the same sources, through `ImportRun`."""

import io
import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Option

from atlaso import hosts
from atlaso.cli import common
from atlaso.cli.common import at_terminal, count, current_project, daemon, say, settings, warn
from atlaso.errors import BadInput
from atlaso.notes.commits import MOST_COMMITS, History
from atlaso.notes.host_memories.following import HostMemory, has_a_memory, memory_of
from atlaso.notes.items import Fact, item_of_fact
from atlaso.records import Record, one_line, record_id, scope_of, timestamp
from atlaso.settings import Settings
from atlaso.store import Store, project_of
from atlaso.store.account import Account, account_for
from atlaso.system import processes
from atlaso.transfer import claude_mem, documents, exports, history, jsonl, recent_chats
from atlaso.transfer.importer import Importer
from atlaso.transfer.places import Places
from atlaso.workspace.git import Repository
from atlaso.workspace.project import project_key, project_root, repository_of

_MOST_REMARKS = 50  # on the lines of one file


def import_(
    files: Annotated[
        list[Path] | None,
        Argument(
            help="Markdown files or folders, a claude-mem database, or JSON Lines (- for stdin)."
            " With --from git, a folder."
        ),
    ] = None,
    source: Annotated[
        str,
        Option("--from", metavar="SOURCE", help="git, claude-mem, or a tool, for its chats and memory."),
    ] = "",
    personal: Annotated[
        bool | None,
        Option("--personal/--this-project", help="For text with no scope. Default: this repository."),
    ] = None,
    skip_personal: Annotated[bool, Option("--skip-personal", help="Leave personal notes out.")] = False,
    follow: Annotated[bool, Option(help="With --from git or TOOL: also take later commits or memories.")] = True,
    days: Annotated[int | None, Option(metavar="N", help="With --from TOOL: only the last N days' chats.")] = None,
    dry_run: common.DryRun = False,
) -> None:
    """Bring memories in, except duplicates and what you forgot."""
    source, paths = source.strip().lower().replace("_", "-"), [str(file) for file in files or ()]
    path = paths[0] if paths else ""
    if not source and path.lower().endswith((".db", ".sqlite", ".sqlite3")):
        source = "claude-mem"
    if days is not None and (days < 1 or source in ("", "git", "claude-mem")):
        raise BadInput("--days takes a number from 1 on, and goes with --from TOOL")
    if source and len(paths) > 1:
        raise BadInput(f"an import from {source} takes one path at most")
    if source == "git":
        _from_git(path, dry_run, follow)
    elif source == "claude-mem":
        _from_claude_mem(path, dry_run)
    elif source and not path:
        _from_tool(common.tool_named(source), dry_run, skip_personal, days, follow)
    elif source or not path:
        raise BadInput("say what to import: a FILE, or --from TOOL, git or claude-mem")
    elif personal and skip_personal:
        raise BadInput("--personal and --skip-personal contradict each other")
    else:
        if personal is None:
            personal = not (skip_personal or settings().project or repository_of(os.getcwd()))
        _from_files(paths, personal, dry_run, skip_personal)


class ImportRun(Importer):
    """An import with a progress bar. It has one method for each kind of source."""

    def __init__(self, store: Store, account: Account, dry_run: bool) -> None:
        super().__init__(store, account, None if dry_run else daemon().flush)
        self.progress = common.progress_bar()

    def add_commits(self, repository: Repository, project: str, follow: bool = True) -> int:
        """Gives the number of commits that there are."""
        commits = History(self.store, self.account, repository, project)
        if not commits.size:
            raise BadInput("this repository has no commit yet")
        size = min(commits.size, MOST_COMMITS)
        task = self.progress.add_task(f"Reading {count(size, 'commit')}", total=size)
        for item in commits.items(settings(), on_read=lambda: self.progress.advance(task)):
            self.add(item)
        if not self.is_dry_run:
            self.commit()
            commits.follow(follow)
        self.progress.remove_task(task)
        return commits.size

    def add_chats(
        self,
        transcripts: Sequence[recent_chats.Transcript],
        since: float,
        projects: Collection[str] | None = None,
        skip_personal: bool = False,
    ) -> None:
        """Takes the turns from `since` on, and with `projects` only theirs, as one file may hold the chats of many."""
        earliest, places = timestamp(since), Places(self.store)
        task = self.progress.add_task("Importing chats", total=sum(transcript.size for transcript in transcripts))
        for _, tool, path, size in transcripts:
            try:
                own = Settings(os.environ, tool)
                for item, origin in history.items_in(path, tool, self.store, own, self.withdraw, places):
                    is_elsewhere = projects is not None and origin.settings.project not in projects
                    is_skipped = skip_personal and scope_of(item["tags"])[0] == "personal"
                    if item["captured_at"] >= earliest and not is_elsewhere and not is_skipped:
                        self.add(item, origin)
            except (OSError, BadInput) as error:
                warn(f"{path} was skipped: {error}")
            self.progress.advance(task, size)
        self.progress.remove_task(task)
        unplaced = places.count_unplaced(since)
        if unplaced and projects is None:
            warn(
                f"{count(unplaced, 'chat')} could not be placed in a project and stayed out, as the folder is gone or "
                "not named. Put it back where it was, if it is gone, and run this again from inside it"
            )

    def add_memory(self, memory: HostMemory, left_out: Collection[str] = (), follow: bool = True) -> None:
        self.tally(memory.take_all(self.imported, left_out))
        for problem in memory.problems:
            warn(problem)
        if not self.is_dry_run:
            memory.set_following(follow)

    def add_source(self, name: str, project: str | None, facts: Iterable[Fact]) -> None:
        """Makes these facts all that the file says, in this project or, with None, in the personal notes."""
        items = filter(None, (self.imported.item_of(fact, settings()) for fact in facts))
        self.tally(self.imported.take(name, items, _notes_of(project)))

    def add_documents(self, reader: documents.Documents, paths: Sequence[str]) -> list[str]:
        """Takes files and folders, and gives the reason for each file that it could not take."""
        known, paused = self.sources(reader.project), self.store.projects.paused(everywhere_too=False)
        files: list[str] = []
        failures: list[str] = []
        all_gone: set[str] = set()
        for path in paths:
            gone = [name for name in sorted(known) if reader.is_gone_from(name, path)]
            with _noting(failures):
                if os.path.isdir(path):
                    files += documents.in_folder(path)
                elif not gone:
                    files.append(path)
                all_gone.update(gone)
        for path in self.progress.track(list(dict.fromkeys(files)), description="Reading"):
            with _noting(failures):
                if pause := paused.of_path(os.path.abspath(path)):
                    raise BadInput(f"{path} is paused; run `atlaso resume --project {pause}` first")
                self.add_source(reader.name_of(path), reader.project, reader.facts_in(path))
                self._retire_fragments(reader, path)
                for older in reader.superseded_by(path):
                    if older not in files and reader.name_of(older) in known:
                        self.add_source(reader.name_of(older), reader.project, reader.facts_in(older))
        for name in sorted(all_gone):  # last, so that a renamed file's notes simply stay
            self.add_source(name, reader.project, [])
        return failures

    def _retire_fragments(self, reader: documents.Documents, path: str) -> None:
        """Earlier releases stored a decision record item by item, and with no source."""
        for item in filter(None, (self.imported.item_of(fact, settings()) for fact in reader.fragments_of(path))):
            note = self.imported.notes.get(record_id(item["client_id"]))
            if note and not note.get("imported_from") and not note["replaced_by"]:
                self.retired += self.imported.unsay(note, "")

    def sources(self, project: str | None) -> set[str]:
        return self.imported.names(_notes_of(project))

    def add_facts(self, facts: Iterable[Fact]) -> None:
        for fact in self.progress.track(list(facts), description="Reading"):
            item = item_of_fact(fact, settings())
            if item:
                self.add(item)


def _notes_of(project: str | None) -> Callable[[Record], bool]:
    place = project, settings().bank_for(None, project, None)
    return lambda note: (note["project"], note["bank"]) == place


@contextmanager
def import_run(dry_run: bool = False) -> Iterator[ImportRun]:
    """Sends what was added at the end, and says how much it was."""
    settings().require_privacy()
    processes.lower_priority()  # prompts come first
    account = account_for(settings()) if dry_run else common.synced_account("the import will wait in the outbox")
    with Store(settings().folder) as store:
        run = ImportRun(store, account, dry_run)
        with run.progress:
            yield run
            run.commit()
            if not dry_run:
                run.progress.add_task("Sending", total=None)
                common.flush("the rest waits in the outbox")
    outcome = f"{'Would import' if dry_run else 'Imported'} {count(run.new, 'memory')}"
    if run.known:
        outcome += f"; {run.known:,} already known"
    if run.retired:
        outcome += f"; {run.retired:,} retired as no longer said"
    if run.forgotten:
        outcome += f"; {run.forgotten:,} left out as forgotten"
    say(f"{outcome}.")


def _from_git(folder: str, dry_run: bool, follow: bool) -> None:
    workspace = os.path.abspath(folder)
    repository = repository_of(workspace) if os.path.isdir(workspace) else None
    if not repository:
        raise BadInput(f"{workspace} is not in a git repository")
    project = project_of(settings(), project_key(workspace) or "", workspace) if folder else current_project()
    _refuse_if_paused(project)
    with import_run(dry_run) as run:
        size = run.add_commits(repository, project, follow)
    read = count(size, "commit") if size <= MOST_COMMITS else f"the latest {count(MOST_COMMITS, 'commit')}"
    later = " Later commits will follow by themselves; `--no-follow` ends that." if follow and not dry_run else ""
    say(f"Of {read}, only reverts and those that give a reason are kept.{later}")


def _from_tool(tool: str, dry_run: bool, skip_personal: bool, days: int | None, follow: bool) -> None:
    title, since = hosts.load(tool).TITLE, max(0, time.time() - days * 86_400) if days else 0
    Settings(os.environ, tool).require_privacy()
    transcripts = recent_chats.transcripts_since([tool], since, os.environ)
    if not transcripts:
        when = f" of the last {count(days, 'day')}" if days else ""
        none_found = f"no {title} transcripts{when} were found in this home folder"
        if not has_a_memory(tool, os.environ):
            raise BadInput(f"{none_found}; there is nothing to import")
        warn(none_found)
    with import_run(dry_run) as run:
        run.add_chats(transcripts, since, skip_personal=skip_personal)  # first, since it finds the projects' folders
        memory = memory_of(tool, run.store, run.account, os.environ, personal=not skip_personal)
        if memory:
            personal = sum(None in found.projects for found in memory.wanted())
            if personal:
                _announce_personal(f"{count(personal, 'personal note')} from {title}'s memory")
            run.add_memory(memory, follow=follow)
    if memory and follow and not dry_run:
        say(f"What {title} adds, corrects or deletes in its memory will follow by itself; `--no-follow` ends that.")


def _from_claude_mem(database: str, dry_run: bool) -> None:
    with import_run(dry_run) as run:
        path, here = database or claude_mem.usual_database(os.environ), project_root(os.getcwd())
        run.add_facts(claude_mem.facts_in(path, run.store.projects, here, os.environ, warn))


def _refuse_if_paused(project: str) -> None:
    with Store(settings().folder) as store:
        pause = store.projects.paused(everywhere_too=False).of_project(project)
    if pause:
        raise BadInput(f"{project} is paused; run `atlaso resume --project {pause}` first")


@contextmanager
def _noting(failures: list[str]) -> Iterator[None]:
    """One bad file does not stop the others."""
    try:
        yield
    except BadInput as error:
        failures.append(str(error))
    except OSError as error:
        failures.append(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _from_files(paths: list[str], personal: bool, dry_run: bool, skip_personal: bool) -> None:
    markdown = [path for path in paths if documents.is_document(path) or os.path.isdir(path)]
    failures = _from_documents(markdown, personal, dry_run) if markdown else []
    for path in paths:
        if path not in markdown:
            with _noting(failures):
                _from_json_lines(path, personal, dry_run, skip_personal)
    for failure in failures[:-1]:
        warn(failure)
    if failures:
        raise BadInput(failures[-1])


def _from_documents(paths: list[str], personal: bool, dry_run: bool) -> list[str]:
    reader = documents.Documents(None if personal else current_project(), project_root(os.getcwd()), os.environ)
    if reader.project:
        _refuse_if_paused(reader.project)
    else:
        say(f"This takes {', '.join(paths)} as your personal notes, for all your projects.")
    with import_run(dry_run) as run:
        failures = run.add_documents(reader, paths)
    if reader.not_in_force:
        say(f"{count(len(reader.not_in_force), 'decision record')} not in force will be found only by a search.")
    if reader.readers:
        say(f"What a tool loads by itself is not repeated to it: {', '.join(sorted(reader.readers))}.")
    for path in sorted(reader.damaged):
        warn(f"{path} has bytes that are not UTF-8, which were read as \ufffd; save it as UTF-8 and import it again")
    if not (failures or run.new or run.known or run.forgotten or run.retired):
        return [f"found nothing to import in {', '.join(paths)}; templates and indexes are skipped"]
    return failures


def _from_json_lines(path: str, personal: bool, dry_run: bool, skip_personal: bool) -> None:
    project = current_project()
    bank = settings().bank_for(None, project, None)
    defaults = jsonl.Defaults("personal" if personal else "project", project, bank, settings().scrub_patterns)
    bad = remarks = withheld = 0
    file = Path(path)
    source = cast(io.BufferedReader, sys.stdin.buffer) if path == "-" else file.open("rb")
    with source, import_run(dry_run) as run:
        size = os.fstat(source.fileno()).st_size if source.seekable() else None
        task = run.progress.add_task("Reading", total=size)
        paused = run.store.projects.paused(everywhere_too=False)

        @cache
        def is_paused(key: str | None) -> bool:
            return bool(key and paused and (paused.cover(run.store.projects.of_key(key)) or paused.of_path(key)))

        @cache
        def takes_personal(owner: str) -> bool:
            run.progress.stop()
            agreed = not skip_personal and _agrees_to_take(owner, dry_run)
            run.progress.start()
            return agreed

        for number, entry in enumerate(jsonl.read(source, defaults, takes_personal)):
            if isinstance(entry, jsonl.BadLine):
                remarks += 1
                if not entry.is_taken:
                    bad += 1
                if remarks <= _MOST_REMARKS:
                    warn(f"{path}, line {entry.number}: {entry.reason}")
            elif is_paused(scope_of(entry["tags"])[1]):
                withheld += 1
            else:
                run.add(entry)
            if size and number % 200 == 0 and not source.closed:
                run.progress.update(task, completed=source.tell())
    if withheld:
        warn(f"{count(withheld, 'line')} of paused projects stayed out; `atlaso resume` and import again to take them")
    if bad:
        raise BadInput(f"{count(bad, 'line')} could not be read; mend them and import the file again")


def _agrees_to_take(owner: str, dry_run: bool) -> bool:
    """Asks about another person's personal notes, if anyone is there to answer."""
    whose = "personal notes whose owner the file does not name"
    if owner:
        whose = f"the personal notes of {one_line(owner)[:80]}"
        if owner != exports.owner(settings().folder) and at_terminal() and not dry_run:
            question = f"This file has {whose}. Take them as your own, for all your projects?"
            return common.confirm(question, default=False)
    _announce_personal(whose)
    return True


def _announce_personal(what: str) -> None:
    say(f"This takes {what}. They hold in all your projects; `--skip-personal` leaves them out.")
