"""`atlaso projects`."""

import os
from typing import Annotated

from typer import Argument, Context, Typer

from atlaso.cli.common import (
    Json,
    Yes,
    at_terminal,
    confirm,
    count,
    current_project,
    daemon,
    emit_json,
    say,
)
from atlaso.errors import BadInput
from atlaso.records import one_line

Project = Annotated[str, Argument(help="Its key, its name or its folder.")]


app = Typer()


@app.callback(invoke_without_command=True)
def projects(context: Context, as_json: Json = False) -> None:
    """List the projects that have memories. A star marks the one that you are in."""
    if context.invoked_subcommand:
        return
    found = daemon().projects()
    if as_json:
        emit_json(found)
        return
    here = current_project()
    for row in found:
        mark = "*" if row["project"] == here else " "
        say(f"{mark} {row['count']:>7,}  {row['last_stated_at'][:10]}  {one_line(row['project'])}")
    if not found:
        say("No project has memories yet.")


@app.command()
def merge(source: Project, target: Project, yes: Yes = False) -> None:
    """Move one project's memories into another. Its folders belong to that one from then on."""
    if at_terminal() and not confirm(f"Move all of {source} into {target}? They cannot be parted again.", yes, False):
        raise BadInput("nothing was moved")
    source, target, moved = daemon().merge_projects(_whole(source), _whole(target))
    say(f"Moved {count(moved, 'memory', 'memories')} from {source} into {target}.")


@app.command()
def rename(source: Project, name: Annotated[str, Argument(help="Its new key.")]) -> None:
    """Give a project another key."""
    source, name, moved = daemon().rename_project(_whole(source), name)
    say(f"Renamed {source} to {name}, with its {count(moved, 'memory', 'memories')}.")


def _whole(typed: str) -> str:
    """The daemon works in another folder."""
    return os.path.abspath(typed) if typed and os.path.isdir(typed) else typed
