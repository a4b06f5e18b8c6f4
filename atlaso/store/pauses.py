"""Where the user has paused the memory: everywhere, or in some projects."""

import os
from typing import NamedTuple

from atlaso.system import files

VERSION = 1


class Pauses(NamedTuple):
    everywhere: bool = False
    projects: tuple[str, ...] = ()

    def cover(self, project: str) -> bool:
        return self.everywhere or project in self.projects


def read(folder: str) -> Pauses:
    fields = files.read_json(os.path.join(folder, "paused.json"), VERSION) or {}
    return Pauses(bool(fields.get("everywhere")), tuple(fields.get("projects", ())))


def write(folder: str, pauses: Pauses) -> None:
    files.write_json(os.path.join(folder, "paused.json"), pauses._asdict(), VERSION)
