"""Where the user has paused the memory: everywhere, or in some projects and folders."""

import os
from typing import NamedTuple

from atlaso.errors import StorageError
from atlaso.system import files

VERSION = 2  # the first has no folders


class Pauses(NamedTuple):
    """What the user named. `Projects.paused` says what that covers."""

    everywhere: bool = False
    projects: tuple[str, ...] = ()  # keys, and the absolute paths of folders that are no repository

    @property
    def folders(self) -> list[str]:
        return list(filter(os.path.isabs, self.projects))


def read(folder: str) -> Pauses:
    """Raises if it cannot tell, so that nothing is captured."""
    path = _path(folder)
    fields = files.read_json(path, VERSION) or {}
    if unknown := sorted(fields.keys() - {"version", *Pauses._fields}):  # a misspelt pause must not read as none
        raise StorageError(f'"{unknown[0]}" in {path} must be "everywhere" or "projects"; mend or remove the file')
    projects = fields.get("projects", [])
    if not isinstance(projects, list) or not all(isinstance(project, str) for project in projects):
        raise StorageError(f"projects in {path} must be a list of keys; mend or remove the file")
    return Pauses(bool(fields.get("everywhere")), tuple(projects))


def write(folder: str, pauses: Pauses) -> None:
    """A release that would take a folder for a key refuses the later version, and so captures nothing."""
    files.write_json(_path(folder), pauses._asdict(), VERSION if pauses.folders else 1)


def change(folder: str, *, adding: str | None = None, without: str | None = None) -> None:
    now = read(folder)
    if (projects := {*now.projects, *filter(None, [adding])} - {without}) != set(now.projects):
        write(folder, now._replace(projects=tuple(sorted(filter(None, projects)))))


def changed_at(folder: str) -> float:
    """Gives a time since which every present pause has held."""
    try:
        return os.path.getmtime(_path(folder))
    except OSError:
        return 0


def _path(folder: str) -> str:
    return os.path.join(folder, "paused.json")
