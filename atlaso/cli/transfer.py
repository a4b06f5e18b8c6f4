"""`atlaso export` and `import`."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from atlaso import hosts
from atlaso.cli.common import DryRun, count, current_project, daemon, say, settings, warn
from atlaso.errors import BadInput, SignedOut, StorageError, Unavailable
from atlaso.settings import Settings
from atlaso.store.account import Account, account_for
from atlaso.system import files, processes
from atlaso.transfer import exports, jsonl
from atlaso.transfer.importer import Importer, importing
from atlaso.workspace.project import project_root

if TYPE_CHECKING:
    from rich.progress import Progress

_BAD_LINES_SHOWN = 50


def export(
    file: Annotated[Path | None, typer.Argument(help="Default: stdout.")] = None,
    format_: Annotated[
        Literal["jsonl", "markdown"] | None,
        typer.Option("--format", help="Default: markdown for a .md file, else jsonl."),
    ] = None,
) -> None:
    """Write out every memory, of every project and bank."""
    account = _current_account("this export is of the local copy, which may be behind")
    markdown = format_ == "markdown" or (
        not format_ and file is not None and file.suffix.lower() in (".md", ".markdown")
    )
    records = exports.everything(settings().folder, account)
    lines = (f"{line}\n" for line in (exports.as_markdown if markdown else exports.as_json_lines)(records))
    if file is None or str(file) == "-":
        sys.stdout.buffer.writelines(line.encode() for line in lines)
        sys.stdout.flush()
    elif file.exists() and not file.is_file():  # a pipe or a device must not be replaced by a file
        with file.open("w", encoding="utf-8") as stream:
            stream.writelines(lines)
    else:
        files.write(str(file.absolute()), lines)
        say(f"Wrote {file}.")


def import_(
    file: Annotated[
        Path | None, typer.Argument(help="JSON Lines, or - for stdin. Each line needs only `text`.")
    ] = None,
    tool: Annotated[
        str | None, typer.Option("--from", metavar="TOOL", help="Learn from this tool's earlier chats.")
    ] = None,
    personal: Annotated[
        bool | None,
        typer.Option("--personal/--this-project", help="For lines with no scope. Default: the repository you are in."),
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Bring memories in. Repeating it adds no duplicates, and what you forgot stays forgotten."""
    if (file is None) == (tool is None):
        raise BadInput("say what to import: a FILE, or --from TOOL")
    if tool:
        from atlaso.install.tools import named

        import_history(named([tool])[0], dry_run)
    elif file:
        _import_file(file, personal, dry_run)


def import_history(tool: str, dry_run: bool) -> None:
    from atlaso.transfer.history import items_in

    host, own_settings = hosts.load(tool), Settings(os.environ, tool)
    own_settings.require_privacy()
    paths = sorted(host.find_transcripts(os.environ), key=os.path.getmtime)
    if not paths:
        raise BadInput(f"no {host.TITLE} transcripts were found in this home folder; there is nothing to import")
    with _importing(dry_run) as (importer, progress):
        task = progress.add_task(f"Reading {count(len(paths), 'chat')}", total=sum(map(os.path.getsize, paths)))
        for path in paths:
            try:
                for item, origin in items_in(path, tool, importer.store, own_settings):
                    importer.add(item, origin)
                progress.advance(task, os.path.getsize(path))
            except (OSError, BadInput) as error:
                warn(f"{path} was skipped: {error}")


def _import_file(file: Path, personal: bool | None, dry_run: bool) -> None:
    if personal is None:
        personal = not (settings().project or os.path.exists(os.path.join(project_root(os.getcwd()), ".git")))
    settings().require_privacy()
    project = current_project()
    bank = settings().bank_for(None, project, None)
    defaults = jsonl.Defaults("personal" if personal else "project", project, bank, settings().scrub_patterns)
    bad = remarks = 0
    source = cast(io.BufferedReader, sys.stdin.buffer) if str(file) == "-" else file.open("rb")
    with source, _importing(dry_run) as (importer, progress):
        size = os.fstat(source.fileno()).st_size if source.seekable() else None
        task = progress.add_task("Reading", total=size)
        for number, entry in enumerate(jsonl.read(source, defaults)):
            if not isinstance(entry, jsonl.BadLine):
                importer.add(entry)
            elif (remarks := remarks + 1) <= _BAD_LINES_SHOWN:
                warn(f"{file}, line {entry.number}: {entry.reason}")
            bad += isinstance(entry, jsonl.BadLine) and not entry.is_taken
            if size and number % 200 == 0 and not source.closed:
                progress.update(task, completed=source.tell())
    if bad:
        raise BadInput(f"{count(bad, 'line')} could not be read; mend them and import the file again")


@contextmanager
def _importing(dry_run: bool) -> Iterator[tuple[Importer, "Progress"]]:
    from rich.console import Console
    from rich.progress import Progress

    processes.lower_priority()  # prompts come first
    account = account_for(settings()) if dry_run else _current_account("the import will wait in the outbox")
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        with importing(settings().folder, account, None if dry_run else lambda: daemon().flush()) as importer:
            yield importer, progress
        if not dry_run:
            progress.add_task("Sending", total=None)
            _flush("the rest waits in the outbox")
    parts = [f"{'Would import' if dry_run else 'Imported'} {count(importer.new, 'memory', 'memories')}"]
    parts += [f"{importer.known:,} already known"] * bool(importer.known)
    parts += [f"{importer.forgotten:,} left out as forgotten"] * bool(importer.forgotten)
    say("; ".join(parts) + ".")


def _current_account(if_away: str) -> Account:
    if account_for(settings()).ended == "disconnected":
        raise SignedOut("this device is signed out; run `atlaso connect`")
    _flush(if_away)
    return account_for(settings())


def _flush(if_away: str) -> None:
    try:
        daemon().flush()
    except (Unavailable, SignedOut, StorageError) as trouble:
        warn(f"{if_away}: {trouble}")
