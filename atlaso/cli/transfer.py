"""`atlaso export` and `import`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from atlaso.cli import importing
from atlaso.cli.common import DryRun, project_meant, say, settings
from atlaso.errors import BadInput
from atlaso.system import files
from atlaso.transfer import documents, exports
from atlaso.transfer.other_memories import CLAUDE_MEM
from atlaso.workspace.project import repository_of


def export(
    file: Annotated[Path | None, Argument(help="Default: stdout.")] = None,
    format_: Annotated[
        Literal["jsonl", "markdown"] | None,
        Option("--format", help="Default: markdown for a .md file, else jsonl."),
    ] = None,
    project: Annotated[str | None, Option(metavar="KEY", help="Only this project: `.`, a folder, or a key.")] = None,
    personal: Annotated[bool, Option("--personal", help="With --project: your personal notes too.")] = False,
) -> None:
    """Write out every memory, of every project and bank, or one project's."""
    if personal and project is None:
        raise BadInput("--personal goes with --project; without that, personal notes are exported anyway")
    account = importing.current_account("this export is of the local copy, which may be behind")
    markdown = format_ == "markdown" or (
        not format_ and file is not None and file.suffix.lower() in (".md", ".markdown")
    )
    records = exports.everything(settings().folder, account)
    if project is not None:
        wanted = {project_meant(project), *[None] * personal}
        records = (r for r in records if r["project"] in wanted and (r["project"] or r["scope"] == "personal"))
    owner = exports.owner(settings().folder)
    lines = (
        f"{line}\n" for line in (exports.as_markdown(records) if markdown else exports.as_json_lines(records, owner))
    )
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
        Path | None,
        Argument(
            help="Markdown, a claude-mem database, JSON Lines, or - for those on stdin. With --from git, a folder."
        ),
    ] = None,
    source: Annotated[
        str | None,
        Option(
            "--from", metavar="SOURCE", help="git, claude-mem, or a tool, for its earlier chats and its own memory."
        ),
    ] = None,
    personal: Annotated[
        bool | None,
        Option("--personal/--this-project", help="For text with no scope. Default: the repository you are in."),
    ] = None,
    skip_personal: Annotated[bool, Option("--skip-personal", help="Leave personal notes out.")] = False,
    follow: Annotated[bool, Option("--follow/--no-follow", help="With --from git: take later commits too.")] = True,
    days: Annotated[
        int | None, Option(metavar="N", help="With --from TOOL: only the chats of the last N days.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Bring memories in. Repeating it adds no duplicates, and what you forgot stays forgotten."""
    source, path = source and source.strip().lower().replace("_", "-"), str(file) if file else None
    if days is not None and (days < 1 or source in (None, "git", CLAUDE_MEM)):
        raise BadInput("--days takes a number from 1 on, and goes with --from TOOL")
    if source == "git":
        importing.from_git(path, dry_run, follow)
    elif source == CLAUDE_MEM or (not source and path and path.lower().endswith((".db", ".sqlite", ".sqlite3"))):
        importing.from_claude_mem(path, dry_run)
    elif source and not file:
        from atlaso.install.tools import named

        importing.from_tool(named([source])[0], dry_run, skip_personal, days)
    elif source or not file:
        raise BadInput("say what to import: a FILE, or --from TOOL, git or claude-mem")
    else:
        if personal is None:
            personal = not (skip_personal or settings().project or repository_of(os.getcwd()))
        elif personal and skip_personal:
            raise BadInput("--personal and --skip-personal contradict each other")
        if documents.is_document(str(file)):
            importing.from_document(str(file), personal, dry_run)
        else:
            importing.from_json_lines(file, personal, dry_run, skip_personal)
