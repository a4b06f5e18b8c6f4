"""`atlaso pause` and `resume`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from typer import Option

from atlaso import hosts
from atlaso.cli.common import project_named_by, say, settings
from atlaso.errors import BadInput, StorageError
from atlaso.notes.host_memories.following import follow_all
from atlaso.store import Store, pauses
from atlaso.store.account import saved_account
from atlaso.system import paths
from atlaso.workspace.git import repository_at
from atlaso.workspace.project import project_root

_LEVELS_SEARCHED = 3

Project = Annotated[
    str | None,
    Option(
        "--project",
        metavar="PROJECT",
        help="Only this project (key, name or folder) and all below it.",
    ),
]


def pause(project: Project = None) -> None:
    """Stop capturing and recalling until `atlaso resume`."""
    names = [] if project is None else _names(project)
    if not names:
        pauses.write(settings().folder, pauses.read(settings().folder)._replace(everywhere=True))
    else:
        pauses.change(settings().folder, adding=names[0])
    hosts.withdraw_notes(settings().folder)
    where = f"in {names[0]}" if names else "everywhere"
    if names and os.path.isabs(names[0]):
        where += " and all below it"
        with suppress(StorageError), Store(settings().folder) as store:
            for root in _repositories_below(names[0], _LEVELS_SEARCHED):
                store.projects.of_folder(root)  # so that it is paused by its key too, before any chat has begun there
    say(f"Paused {where}: agents capture and recall nothing until you resume.")


def resume(project: Project = None) -> None:
    """End a pause. What was said meanwhile stays out of the memory."""
    names = [] if project is None else _names(project)
    _hold_back_what_tools_wrote()
    now = pauses.read(settings().folder)
    if names and now.everywhere:
        raise BadInput("the memory is paused everywhere; run `atlaso resume` without --project")
    rest = tuple(other for other in now.projects if other not in names) if names or now.everywhere else ()
    pauses.write(settings().folder, pauses.Pauses(False, rest))
    if names and rest:
        with Store(settings().folder) as store:
            paused = store.projects.paused()
            wider = paused.of_path(names[0]) or paused.of_project(names[-1])
        if wider:
            raise BadInput(f"{names[0]} is still paused, as part of {wider}; run `atlaso resume --project {wider}`")
    still = f" Still paused in {', '.join(rest)}." if rest else ""
    say(f"Resumed in {names[0]}.{still}" if names else f"Resumed.{still}")


def _hold_back_what_tools_wrote() -> None:
    """Looks at the tools' own memories while the pause still holds, which keeps what they wrote in it out."""
    with suppress(StorageError), Store(settings().folder) as store:
        account = saved_account(store.folder)
        if account:
            follow_all(store, account, os.environ)


def _names(typed: str) -> list[str]:
    """Gives what a pause of that project is stored as. Its folder comes before its key, if it is no repository."""
    folder = os.path.abspath(os.path.expanduser(typed.strip()))
    is_folder = bool(typed.strip()) and os.path.isdir(folder)
    if not is_folder and paths.real(folder) in pauses.read(settings().folder).folders:
        return [paths.real(folder)]  # it was deleted since
    key = project_named_by(typed)
    if settings().project and key == settings().project:
        return [key]
    roots = [project_root(folder)] if is_folder else []
    if not is_folder:
        with suppress(StorageError), Store(settings().folder) as store:
            roots = store.projects.roots_of(key)
    is_plain = len(roots) == 1 and (not repository_at(roots[0]) or roots[0] in paths.shared_folders())
    return [roots[0], key] if is_plain else [key]


def _repositories_below(folder: str, levels: int) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or not entry.is_dir(follow_symlinks=False):
                continue
            if repository_at(entry.path):
                yield entry.path
            elif levels > 1:
                yield from _repositories_below(entry.path, levels - 1)
