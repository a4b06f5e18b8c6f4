"""What all commands share: settings, output and questions."""

import json
import os
import sys
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from atlaso.client import daemon_calls
from atlaso.client.public import Client, Found
from atlaso.recall.render import branch_mark, checked_text, origin
from atlaso.records import Record, one_line, replacement, writer_of
from atlaso.settings import Settings
from atlaso.system import processes, shell
from atlaso.workspace.project import project_key

if TYPE_CHECKING:
    from atlaso.daemon.operations import Operations

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would happen, and change nothing.")]
_ORIGINS = {"user": "your words in a chat", "commit": "from a commit", "imported": "imported"}


@cache
def settings() -> Settings:
    loaded = Settings(os.environ)
    for warning in loaded.warnings:
        warn(warning)
    return loaded


def client() -> Client:
    settings()
    return Client()


def daemon(project: str | None = None) -> "Operations":
    return daemon_calls.daemon_in(settings().folder, project=project)


def current_project() -> str:
    """It may differ from the folder's own key, as in a fork or after a merge."""
    from atlaso.store import project_of

    return project_of(settings(), client().project, None if settings().project else os.getcwd())


def project_meant(typed: str) -> str:
    """From a key, the end of one, a folder or a remote's address."""
    from atlaso.store import known_projects, pauses, project_of
    from atlaso.workspace.project import project_named

    here = current_project()
    if os.path.abspath(typed) == os.getcwd() and typed.strip():
        return here
    key = project_named(typed, {here, *pauses.read(settings().folder).projects, *known_projects(settings())})
    path = os.path.abspath(os.path.expanduser(typed.strip()))
    return project_of(settings(), key, path if project_key(path) == key else None)


def say(text: str = "") -> None:
    print(text, flush=True)


def warn(text: str) -> None:
    print(f"atlaso: {text}", file=sys.stderr, flush=True)


def emit_json(value: object) -> None:
    say(json.dumps(value, ensure_ascii=False, indent=2))


def at_terminal() -> bool:
    """Whether someone can answer a question. That holds also when the output goes to a pipe."""
    return shell.stdin_is_terminal()


def confirm(question: str, yes: bool, default: bool = True) -> bool:
    """True with `--yes`. With no terminal nothing is asked, and the answer is no."""
    return yes or (at_terminal() and typer.confirm(question, default=default, err=not sys.stdout.isatty()))


def prompt(question: str, default: str | None = None, **options: Any) -> str:
    """`options` are those of `typer.prompt`."""
    return str(typer.prompt(question, default=default, **options))


def count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def describe(record: Record, *, with_project: bool = False, with_writer: bool = False) -> str:
    """On one line, and with no control character for the terminal to obey."""
    marks: list[str] = [
        (with_project and record["project"]) or record["scope"],
        *[record["kind"]] * (record["kind"] != "note"),
    ]
    if "team" in record:
        marks.append(f"{record.get('author')} in team {record['team']}")
    elif with_writer and record["kind"] == "note":
        marks += filter(None, [record.get("type"), _writer(record)])
    marks += filter(None, [branch_mark(record), replacement(record)])
    return one_line(f"{record['id']} {record['stated_at'][:10]} [{', '.join(marks)}] {checked_text(record)}")


def _writer(note: Record) -> str:
    writer = writer_of(note)
    if writer == "gate":
        return _ORIGINS.get(origin(note), "picked from a chat")
    return {"user": "by you", "session": "by the session writer", "agent": "by an agent"}[writer]


def show(found: Found, as_json: bool, if_empty: str, *, with_project: bool = False) -> None:
    if found.offline:
        warn(f"{_why_offline()}, so this comes from the local copy; see `atlaso status`")
    if as_json:
        emit_json(found.records)
    else:
        lines = [describe(record, with_project=with_project, with_writer=True) for record in found.records]
        say("\n".join(lines) or if_empty)


def queued() -> str:
    return f"That waits to be sent, since {_why_offline()}."


def _why_offline() -> str:
    from atlaso.store.account import why_offline  # most commands never need the store, which is slow to load

    return why_offline(settings().folder)


def open_browser(address: str) -> None:
    if not settings().no_browser:
        processes.open_browser(address)
