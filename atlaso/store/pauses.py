"""Where the user has paused the memory: everywhere, or in some projects."""

import os
from typing import NamedTuple

from atlaso.errors import StorageError
from atlaso.system import files

VERSION = 1


class Pauses(NamedTuple):
    everywhere: bool = False
    projects: tuple[str, ...] = ()

    def cover(self, project: str) -> bool:
        return self.everywhere or project in self.projects


def read(folder: str) -> Pauses:
    """Raises if it cannot tell, so that nothing is captured."""
    path = os.path.join(folder, "paused.json")
    fields = files.read_json(path, VERSION) or {}
    if unknown := sorted(fields.keys() - {"version", *Pauses._fields}):  # a misspelt pause must not read as none
        raise StorageError(f'"{unknown[0]}" in {path} must be "everywhere" or "projects"; mend or remove the file')
    projects = fields.get("projects", [])
    if not isinstance(projects, list) or not all(isinstance(project, str) for project in projects):
        raise StorageError(f"projects in {path} must be a list of keys; mend or remove the file")
    return Pauses(bool(fields.get("everywhere")), tuple(projects))


def write(folder: str, pauses: Pauses) -> None:
    files.write_json(os.path.join(folder, "paused.json"), pauses._asdict(), VERSION)


def change(folder: str, *, adding: str | None = None, without: str | None = None) -> None:
    now = read(folder)
    if (projects := {*now.projects, *filter(None, [adding])} - {without}) != set(now.projects):
        write(folder, now._replace(projects=tuple(sorted(filter(None, projects)))))
