"""Each source that `atlaso import` and `setup` can learn from."""

import io
import os
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, cast

from atlaso import hosts
from atlaso.cli.common import at_terminal, confirm, count, current_project, daemon, say, settings, warn
from atlaso.cli.progress_bar import progress_bar
from atlaso.errors import BadInput, SignedOut, StorageError, Unavailable
from atlaso.notes.commits import MOST_COMMITS, History
from atlaso.notes.items import Fact, item_of_fact
from atlaso.records import one_line, scope_of, timestamp
from atlaso.settings import Settings
from atlaso.store import Store, project_of
from atlaso.store.account import Account, account_for
from atlaso.system import processes
from atlaso.transfer import documents, exports, jsonl, other_memories
from atlaso.transfer.importer import Importer, importing
from atlaso.transfer.other_memories import Memory
from atlaso.transfer.recent_chats import Transcript, transcripts_since
from atlaso.workspace.git import Repository
from atlaso.workspace.project import project_key, project_root, repository_of

if TYPE_CHECKING:
    from rich.progress import Progress

_BAD_LINES_SHOWN = 50


def from_git(folder: str | None, dry_run: bool, follow: bool = True) -> None:
    workspace = os.path.abspath(folder or os.getcwd())
    if not (os.path.isdir(workspace) and (repository := repository_of(workspace))):
        raise BadInput(f"{workspace} is not in a git repository")
    project = _unpaused(
        project_of(settings(), project_key(workspace) or "", workspace) if folder else current_project()
    )
    with with_progress(dry_run) as (importer, progress):
        in_all = add_commits(importer, progress, repository, project, None if dry_run else follow)
    size = min(in_all, MOST_COMMITS)
    latest = "the latest " if size < in_all else ""
    later = " Later commits will follow by themselves; `--no-follow` ends that." if follow and not dry_run else ""
    say(f"Of {latest}{count(size, 'commit')}, only reverts and those that give a reason are kept.{later}")


def from_tool(tool: str, dry_run: bool, skip_personal: bool = False, days: int | None = None) -> None:
    """Imports its earlier chats, of the last `days` if that is given, and its own memory."""
    host, since = hosts.load(tool), 0 if days is None else max(0, time.time() - days * 86_400)
    Settings(os.environ, tool).require_privacy()
    transcripts = transcripts_since([tool], since, os.environ)
    memories = [each for each in other_memories.of_tool(tool, os.environ, warn) if each.folder or not skip_personal]
    if not (transcripts or memories):
        when = "" if days is None else f" of the last {count(days, 'day')}"
        raise BadInput(f"no {host.TITLE} transcripts{when} were found in this home folder; there is nothing to import")
    if personal := sum(not memory.folder for memory in memories):
        _announce_personal(f"{count(personal, 'personal note')} that {host.TITLE} made about you")
    with with_progress(dry_run) as (importer, progress):
        add_memories(importer, progress, memories)
        add_chats(importer, progress, transcripts, since, skip_personal=skip_personal)


def from_claude_mem(database: str | None, dry_run: bool) -> None:
    path = database or other_memories.claude_mem_database(os.environ)
    with with_progress(dry_run) as (importer, progress):
        folders = [project_root(os.getcwd()), *(folder.root for folder in importer.store.projects.folders())]
        add_memories(importer, progress, list(other_memories.of_claude_mem(path, folders, os.environ, warn)))


def from_document(path: str, personal: bool, dry_run: bool) -> None:
    project = None if personal else current_project()
    facts = list(documents.facts_in(path, project, project_root(os.getcwd()), os.environ))
    if not facts:
        raise BadInput(f"{path} has no list item, paragraph or table row to import")
    if personal:
        say(f"This takes the {count(len(facts), 'item')} of {path} as your personal notes, for all your projects.")
    with with_progress(dry_run) as (importer, progress):
        add_facts(importer, progress.track(facts, description="Reading"))
    if readers := sorted({tool for fact in facts for tool in fact.details["loaded_by"]}):
        say(f"What a tool loads by itself is not repeated to it: {', '.join(readers)}.")


def from_json_lines(file: Path, personal: bool, dry_run: bool, skip_personal: bool) -> None:
    project = current_project()
    bank = settings().bank_for(None, project, None)
    defaults = jsonl.Defaults("personal" if personal else "project", project, bank, settings().scrub_patterns)
    bad = remarks = 0
    owners: dict[str, bool] = {}
    source = cast(io.BufferedReader, sys.stdin.buffer) if str(file) == "-" else file.open("rb")
    with source, with_progress(dry_run) as (importer, progress):
        size = os.fstat(source.fileno()).st_size if source.seekable() else None
        task = progress.add_task("Reading", total=size)

        def takes_personal(owner: str) -> bool:
            if owner not in owners:
                progress.stop()
                owners[owner] = not skip_personal and _agrees_to_take(owner, dry_run)
                progress.start()
            return owners[owner]

        for number, entry in enumerate(jsonl.read(source, defaults, takes_personal)):
            if not isinstance(entry, jsonl.BadLine):
                importer.add(entry)
            elif (remarks := remarks + 1) <= _BAD_LINES_SHOWN:
                warn(f"{file}, line {entry.number}: {entry.reason}")
            bad += isinstance(entry, jsonl.BadLine) and not entry.is_taken
            if size and number % 200 == 0 and not source.closed:
                progress.update(task, completed=source.tell())
    if bad:
        raise BadInput(f"{count(bad, 'line')} could not be read; mend them and import the file again")


def _agrees_to_take(owner: str, dry_run: bool) -> bool:
    """Another person's are asked about, if anyone is there to answer."""
    whose = (
        f"the personal notes of {one_line(owner)[:80]}"
        if owner
        else "personal notes whose owner the file does not name"
    )
    if owner and owner != exports.owner(settings().folder) and at_terminal() and not dry_run:
        return confirm(f"This file has {whose}. Take them as your own, for all your projects?", False, default=False)
    _announce_personal(whose)
    return True


def _announce_personal(what: str) -> None:
    say(f"This takes {what}. They hold in all your projects; `--skip-personal` leaves them out.")


def add_commits(
    importer: Importer, progress: "Progress", repository: Repository, project: str, follow: bool | None
) -> int:
    """Gives the number of commits that there are. `follow` is None in a dry run."""
    history = History(importer.store, account_for(settings()), repository, project)
    if not history.size:
        raise BadInput("this repository has no commit yet")
    size = min(history.size, MOST_COMMITS)
    task = progress.add_task(f"Reading {count(size, 'commit')}", total=size)
    for item in history.items(settings(), on_read=lambda: progress.advance(task)):
        importer.add(item)
    if follow is not None:
        importer.commit()
        history.follow(follow)
    progress.remove_task(task)
    return history.size


def add_chats(
    importer: Importer,
    progress: "Progress",
    transcripts: Sequence[Transcript],
    since: float,
    projects: Collection[str] | None = None,
    *,
    skip_personal: bool = False,
) -> None:
    """Takes the turns from `since` on, and with `projects` only theirs, as one file may hold the chats of many."""
    from atlaso.transfer.history import items_in

    earliest = timestamp(since)
    task = progress.add_task("Importing chats", total=sum(transcript.size for transcript in transcripts))
    for _, tool, path, size in transcripts:
        try:
            for item, origin in items_in(path, tool, importer.store, Settings(os.environ, tool), importer.withdraw):
                is_wanted = item["captured_at"] >= earliest and (
                    projects is None or origin.settings.project in projects
                )
                if is_wanted and not (skip_personal and scope_of(item["tags"])[0] == "personal"):
                    importer.add(item, origin)
        except (OSError, BadInput) as error:
            warn(f"{path} was skipped: {error}")
        progress.advance(task, size)
    progress.remove_task(task)


def add_memories(importer: Importer, progress: "Progress", memories: list[Memory]) -> None:
    projects = importer.store.projects
    places = {folder: projects.of_folder(folder) for folder in {memory.folder for memory in memories} if folder}
    facts, paused = [], projects.paused(everywhere_too=False)
    for text, at, folder, details in memories:
        project = place.project if folder and (place := places[folder]) else None
        if not folder or (project and not paused.cover(project) and not paused.of_path(folder)):
            facts.append(Fact(text, at, {**details, "writer": "agent"}, project, ("source:agent",)))
    add_facts(importer, progress.track(facts, description="Reading memories"))


def add_facts(importer: Importer, facts: Iterable[Fact]) -> None:
    for fact in facts:
        if item := item_of_fact(fact, settings()):
            importer.add(item)


def _unpaused(project: str) -> str:
    with Store(settings().folder) as store:
        pause = store.projects.paused(everywhere_too=False).of_project(project)
    if pause:
        raise BadInput(f"{project} is paused; run `atlaso resume --project {pause}` first")
    return project


@contextmanager
def with_progress(dry_run: bool) -> Iterator[tuple[Importer, "Progress"]]:
    """Sends what was added at the end, and says how much it was."""
    settings().require_privacy()
    processes.lower_priority()  # prompts come first
    account = account_for(settings()) if dry_run else current_account("the import will wait in the outbox")
    with progress_bar() as progress:
        with importing(settings().folder, account, None if dry_run else lambda: daemon().flush()) as importer:
            yield importer, progress
        if not dry_run:
            progress.add_task("Sending", total=None)
            _flush("the rest waits in the outbox")
    parts = [f"{'Would import' if dry_run else 'Imported'} {count(importer.new, 'memory', 'memories')}"]
    parts += [f"{importer.known:,} already known"] * bool(importer.known)
    parts += [f"{importer.forgotten:,} left out as forgotten"] * bool(importer.forgotten)
    say("; ".join(parts) + ".")


def current_account(if_away: str) -> Account:
    if account_for(settings()).ended == "disconnected":
        raise SignedOut("this device is signed out; run `atlaso connect`")
    _flush(if_away)
    return account_for(settings())


def _flush(if_away: str) -> None:
    try:
        daemon().flush()
    except (Unavailable, SignedOut, StorageError) as trouble:
        warn(f"{if_away}: {trouble}")
