"""`atlaso pause` and `resume`."""

import os
from typing import Annotated

import typer

from atlaso import hosts
from atlaso.cli.common import client, say, settings
from atlaso.errors import BadInput
from atlaso.store import known_projects, pauses
from atlaso.workspace.names import project_named

Project = Annotated[
    str | None,
    typer.Option(
        "--project", metavar="PROJECT", help="Only this project: its key, its name or its folder, such as `.`."
    ),
]


def pause(project: Project = None) -> None:
    """Stop capturing and recalling until `atlaso resume`."""
    now, key = pauses.read(settings().folder), _key(project)
    paused = now._replace(projects=tuple(sorted({*now.projects, key}))) if key else now._replace(everywhere=True)
    pauses.write(settings().folder, paused)
    hosts.withdraw_notes(settings().folder)
    say(f"Paused {f'in {key}' if key else 'everywhere'}: agents capture and recall nothing until you resume.")


def resume(project: Project = None) -> None:
    """End a pause. What was said meanwhile stays out of the memory."""
    now, key = pauses.read(settings().folder), _key(project)
    if key and now.everywhere:
        raise BadInput("the memory is paused everywhere; run `atlaso resume` without --project")
    rest = tuple(other for other in now.projects if other != key) if key or now.everywhere else ()
    pauses.write(settings().folder, pauses.Pauses(False, rest))
    say(f"Resumed{f' in {key}' if key else ''}." + f" Still paused in {', '.join(rest)}." * bool(rest))


def _key(project: str | None) -> str | None:
    if project is None:
        return None
    here, folder = client().project, settings().folder
    if os.path.abspath(project) == os.getcwd() and project.strip():
        return here
    return project_named(project, {here, *pauses.read(folder).projects, *known_projects(settings())})
