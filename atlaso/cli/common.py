"""What all commands share: settings, arguments, output and questions."""

import json
import os
import sys
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from atlaso import hosts
from atlaso.binding.accepting import is_accepted
from atlaso.binding.rules import described
from atlaso.client.daemon_calls import daemon_in
from atlaso.client.public import Client, Found
from atlaso.errors import SignedOut, StorageError, Unavailable
from atlaso.recall import provenance
from atlaso.recall.render import branch_mark, checked_text
from atlaso.records import TOOLS, Record, one_line, replacement
from atlaso.settings import Settings
from atlaso.store import known_projects, pauses, project_of
from atlaso.store.account import Account, account_for, why_offline
from atlaso.system import processes, shell
from atlaso.workspace.project import project_key, project_named

if TYPE_CHECKING:
    from rich.progress import Progress

    from atlaso.daemon.operations import Operations

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would happen, and change nothing.")]
Personal = Annotated[bool, Option("--personal", help="For all projects.")]
Limit = Annotated[int, Option("--limit", "-n", help="How many, up to 100.")]
Ids = Annotated[list[str], Argument(metavar="ID...")]
OptionalIds = Annotated[list[str] | None, Argument(metavar="[ID]...")]
TOOL_NAMES = ", ".join(TOOLS)


@cache
def settings() -> Settings:
    loaded = Settings(os.environ)
    for warning in loaded.warnings:
        warn(warning)
    return loaded


def client() -> Client:
    settings()  # for its warnings
    return Client()


def daemon(project: str | None = None) -> "Operations":
    return daemon_in(settings().folder, project=project)


def flush(if_it_fails: str) -> None:
    try:
        daemon().flush()
    except (Unavailable, SignedOut, StorageError) as trouble:
        warn(f"{if_it_fails}: {trouble}")


def synced_account(if_it_fails: str) -> Account:
    """Brings the local copy up to date, which signs in to the embedded brain if this is its first use."""
    if account_for(settings()).ended == "disconnected":
        raise SignedOut("this device is signed out; run `atlaso connect`")
    flush(if_it_fails)
    return account_for(settings())


def current_project() -> str:
    """Gives the working directory's project. After a fork or a merge, that is not the folder's own key."""
    return project_of(settings(), client().project, None if settings().project else os.getcwd())


def project_named_by(typed: str) -> str:
    """Finds a project from its key, the end of its key, a folder or a remote's address."""
    here = current_project()
    if os.path.abspath(typed) == os.getcwd() and typed.strip():
        return here
    key = project_named(typed, {here, *pauses.read(settings().folder).projects, *known_projects(settings())})
    path = os.path.abspath(os.path.expanduser(typed.strip()))
    return project_of(settings(), key, path if project_key(path) == key else None)


def tool_named(typed: str) -> str:
    """Reads a tool's name as people type it, such as `Claude Code`. An unknown one is refused."""
    name = _dashed(typed)
    if name not in TOOLS:
        for host in hosts.every():
            if name in (*host.ALIASES, _dashed(host.TITLE)):
                return host.name
    return hosts.load(name).name


def tools_named(typed: list[str] | None) -> list[str]:
    """Reads a repeated option, where each value may be a list such as `cursor,codex`."""
    return list(dict.fromkeys(tool_named(name) for value in typed or () for name in value.split(",")))


def _dashed(name: str) -> str:
    return "-".join(name.lower().replace("_", " ").split())


def say(text: str = "") -> None:
    print(text, flush=True)


def warn(text: str) -> None:
    print(f"atlaso: {text}", file=sys.stderr, flush=True)


def emit_json(value: object) -> None:
    say(json.dumps(value, ensure_ascii=False, indent=2))


def count(number: int, noun: str) -> str:
    plural = "memories" if noun == "memory" else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def short_time(timestamp: str, *, seconds: bool = False) -> str:
    return timestamp[: 19 if seconds else 16].replace("T", " ")


def describe(record: Record, *, with_project: bool = False, with_writer: bool = False) -> str:
    """Puts a record on one line, with no control character for the terminal to obey."""
    marks: list[str | None] = [record["project"] if with_project and record["project"] else record["scope"]]
    if record["kind"] != "note":
        marks.append(record["kind"])
    if "team" in record:
        marks.append(f"{record.get('author')} in team {record['team']}")
    elif with_writer and record["kind"] == "note":
        marks += [record.get("type"), provenance.in_brief(record)]
    marks += [branch_mark(record), replacement(record), described(record)]
    marks += [f"with `{command}`" for command in record.get("on_commands", ())]
    listed = ", ".join(mark for mark in marks if mark)
    return one_line(f"{record['id']} {record['stated_at'][:10]} [{listed}] {checked_text(record)}")


def show_found(found: Found, as_json: bool, if_empty: str, *, with_project: bool = False) -> None:
    if found.offline:
        warn(f"{why_offline(settings().folder)}, so this comes from the local copy; see `atlaso status`")
    if as_json:
        emit_json(found.records)
    else:
        lines = []
        for record in found.records:
            if "team" in record and is_accepted(record, found.records):  # so it is not offered again
                record = {**record, "blocks": [], "protects": []}
            lines.append(describe(record, with_project=with_project, with_writer=True))
        say("\n".join(lines) or if_empty)


def say_list(heading: str, lines: Iterable[str]) -> None:
    """Says nothing if there are no lines."""
    listed = "".join(f"\n  {line}" for line in lines)
    if listed:
        say(f"\n{heading}:{listed}")


def say_if_unsent(sent: bool) -> None:
    if not sent:
        say(f"That waits to be sent, since {why_offline(settings().folder)}.")


def progress_bar() -> "Progress":
    """Makes a bar that is drawn only at a terminal, and leaves nothing on the screen."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def open_browser(address: str) -> None:
    if not settings().no_browser:
        processes.open_browser(address)


def at_terminal() -> bool:
    """Says whether someone can answer a question. That holds also when the output goes to a pipe."""
    return shell.stdin_is_terminal()


def confirm(question: str, yes: bool = False, default: bool = True) -> bool:
    """With `--yes` the answer is yes. With no terminal nothing is asked, and the answer is no."""
    return yes or (at_terminal() and typer.confirm(question, default=default, err=not sys.stdout.isatty()))


def prompt(question: str, default: str | None = None, **options: Any) -> str:
    return str(typer.prompt(question, default=default, **options))
