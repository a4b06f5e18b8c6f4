"""The commands that count, arrange, clean and write out the memory as a whole."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Option, Typer

from atlaso import capture
from atlaso.cli import common, outcomes
from atlaso.cli.common import DryRun, Json, Yes, at_terminal, confirm, count, daemon, emit_json, say, settings
from atlaso.errors import BadInput
from atlaso.records import one_line, week
from atlaso.system import files
from atlaso.transfer import exports

projects = Typer()
Project = Annotated[str, Argument(help="A key, name or folder.")]


def export(
    file: Annotated[Path | None, Argument(help="Default: stdout.")] = None,
    format_: Annotated[
        Literal["jsonl", "markdown"] | None, Option("--format", help="Default: markdown for a .md file, else jsonl.")
    ] = None,
    project: Annotated[str | None, Option(metavar="KEY", help="Only this project, by key or folder.")] = None,
    personal: Annotated[bool, Option("--personal", help="With --project: your personal notes too.")] = False,
) -> None:
    """Write out the memories of every project and bank."""
    if personal and project is None:
        raise BadInput("--personal goes with --project; without that, personal notes are exported anyway")
    account = common.synced_account("this export is of the local copy, which may be behind")
    records = exports.everything(settings().folder, account)
    if project is not None:
        key = common.project_named_by(project)
        records = (each for each in records if each["project"] == key or (personal and each["scope"] == "personal"))
    if not format_ and file and file.suffix.lower() in (".md", ".markdown"):
        format_ = "markdown"
    if format_ == "markdown":
        lines = exports.as_markdown(records)
    else:
        lines = exports.as_json_lines(records, exports.owner(settings().folder))
    if file is None or str(file) == "-":
        sys.stdout.buffer.writelines(line.encode() for line in lines)
        sys.stdout.flush()
    elif file.exists() and not file.is_file():  # a pipe or a device must not be replaced by a file
        with file.open("w", encoding="utf-8") as stream:
            stream.writelines(lines)
    else:
        files.write(str(file.absolute()), lines)
        say(f"Wrote {file}.")


def stats(as_json: Json = False) -> None:
    """Show this week's activity, and count the memories."""
    found = daemon().stats()
    found["disk_bytes"] = 0
    for folder, _, names in os.walk(settings().folder):
        for name in names:
            with suppress(FileNotFoundError):
                found["disk_bytes"] += os.lstat(os.path.join(folder, name)).st_size
    if as_json:
        emit_json(found)
        return
    _say_week(found)
    span = f", from {found['oldest'][:10]} to {found['newest'][:10]}" if found["total"] else ""
    say(f"{count(found['total'], 'memory')}{span}; {found['replaced']:,} replaced")
    for group, unnamed in (("kinds", ""), ("scopes", ""), ("tools", "commands"), ("banks", "default")):
        if found[group]:
            say(f"  {group:7} " + ", ".join(f"{one_line(name) or unnamed} {n:,}" for name, n in found[group].items()))
    say(f"{found['disk_bytes'] / 1e6:,.1f} MB in {settings().folder}")


def _say_week(found: dict[str, Any]) -> None:
    if found.get("offline"):
        say(f"The memories are those of the local copy: {found['offline']}\n")
    rows = [["This week (UTC)", "total", *(day["day"][5:] for day in found["days"])]]
    for name, label in week.LABELS.items():
        if found[name] is not None:
            rows.append([f"  {label}", f"{found[name]:,}", *(f"{day[name]:,}" for day in found["days"])])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *numbers in rows:
        say("  ".join([label.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])]))
    if found["learned"] is None:
        say("  On this device alone. What was learned and repeated needs the brain, at this version.")
    say("")


def cleanup(
    days: Annotated[int | None, Option(help="Days to keep observations. Default: observation_days.")] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Delete old observations and episodes, and free their disk space."""
    if days is None:
        days = settings().observation_days or None
    ages = [] if days is None else [f"observations older than {count(days, 'day')}"]
    if settings().episode_days:
        ages.append(f"unused episodes older than {count(settings().episode_days, 'day')}")
    if not ages:
        raise BadInput("observation_days and episode_days are 0, which keeps them for good; give --days")
    result = daemon().cleanup(days=days, dry_run=dry_run)
    what = f"{count(result['removed'], 'record')} ({' and '.join(ages)})"
    if as_json:
        emit_json(result)
    elif dry_run:
        say(f"Would delete {what}.")
    else:
        say(f"Deleted {what}; the brain freed {result['freed_bytes'] / 1e6:,.1f} MB.")


def scrub() -> None:
    """Copy stdin to stdout without its secrets."""
    content = sys.stdin.buffer.read()
    encoding = files.encoding_of(content)
    text = content.decode(encoding, "surrogateescape" if encoding == "utf-8" else "replace")
    settings().require_privacy()
    sys.stdout.buffer.write(capture.scrub(text, settings().scrub_patterns).encode(errors="surrogateescape"))


@projects.callback(invoke_without_command=True)
def list_projects(context: Context, as_json: Json = False) -> None:
    """List the projects that have memories. A star marks this one."""
    if context.invoked_subcommand:
        return
    found = daemon().projects()
    if as_json:
        emit_json(found)
        return
    here = common.current_project()
    for row in found:
        mark = "*" if row["project"] == here else " "
        say(f"{mark} {row['count']:>7,}  {row['last_stated_at'][:10]}  {one_line(row['project'])}")
    if not found:
        say("No project has memories yet.")


@projects.command()
def merge(source: Project, target: Project, yes: Yes = False) -> None:
    """Move one project's memories and folders into another."""
    if at_terminal() and not confirm(f"Move all of {source} into {target}? They cannot be parted again.", yes, False):
        raise BadInput("nothing was moved")
    shared = daemon().shares()
    source, target, moved = daemon().merge_projects(_absolute(source), _absolute(target))
    say(f"Moved {count(moved, 'memory')} from {source} into {target}.")
    outcomes.say_effects_on_shared_notes(shared)


@projects.command()
def rename(source: Project, name: Annotated[str, Argument(help="Its new key.")]) -> None:
    """Give a project another key."""
    shared = daemon().shares()
    source, name, moved = daemon().rename_project(_absolute(source), name)
    say(f"Renamed {source} to {name}, with its {count(moved, 'memory')}.")
    outcomes.say_effects_on_shared_notes(shared)


def _absolute(project: str) -> str:
    """A folder needs its whole path, since the daemon has another working directory."""
    return os.path.abspath(project) if os.path.isdir(project) else project
