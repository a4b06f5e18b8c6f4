"""`atlaso pause` and `resume`."""

from typing import Annotated

from atlaso import hosts
from atlaso.cli.common import project_meant, say, settings
from atlaso.cli.declaring import Option
from atlaso.errors import BadInput
from atlaso.store import pauses

Project = Annotated[
    str | None,
    Option("--project", metavar="PROJECT", help="Only this project: its key, its name or its folder, such as `.`."),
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
    return None if project is None else project_meant(project)
