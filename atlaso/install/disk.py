"""Other people's files: read with their encoding, and replaced in one step with their mode, owner and links."""

import codecs
import os
import stat
from dataclasses import dataclass
from typing import Literal

from atlaso.errors import BadInput, StorageError
from atlaso.system import files, paths

MAX_BYTES = 64 * 1024 * 1024
Action = Literal["create", "update", "remove"]


@dataclass(frozen=True)
class Encoding:
    marks: bytes = b""  # byte order marks; some editors write two
    name: str = "utf-8"

    @classmethod
    def of(cls, content: bytes) -> "Encoding":
        for name in ("utf-8", "utf-16-le", "utf-16-be"):
            mark, marks = codecs.encode("\ufeff", name), b""
            while content.startswith(mark, len(marks)):
                marks += mark
            if marks:
                return cls(marks, name)
        return cls()

    def decode(self, content: bytes) -> str:
        """Bytes that are not UTF-8 are carried through unchanged."""
        return content[len(self.marks) :].decode(self.name, "surrogateescape")

    def encode(self, text: str) -> bytes:
        return self.marks + text.encode(self.name, "surrogateescape")


def shown(path: str) -> str:
    """Gives a path as the user would type it, with `~` for the home folder."""
    path = paths.native(path)
    home = os.path.join(os.path.expanduser("~"), "")
    return f"~{os.sep}{path.removeprefix(home)}" if path.startswith(home) else path


def read(path: str) -> bytes | None:
    """Gives None if there is no such file."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise BadInput(f"{path} is not an ordinary file; move it out of the way")
        if status.st_size > MAX_BYTES:
            raise BadInput(f"{path} is larger than {MAX_BYTES >> 20} MB, the most that atlaso edits; trim it")
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}; check the file and its permissions") from None


def action(before: bytes | None, after: bytes | None) -> Action:
    if before is None:
        return "create"
    return "remove" if after is None else "update"


def missing_folders(path: str) -> list[str]:
    """Gives the folders that writing `path` would make, outermost first."""
    folder = os.path.dirname(os.path.realpath(path))
    return [] if os.path.lexists(folder) else [*missing_folders(folder), folder]


def why_unwritable(path: str) -> str | None:
    folder = _nearest_folder(path)
    if not os.path.isdir(folder):
        return f"{folder} is a file where a folder is needed; move it out of the way"
    place = read_only_place(path)
    return f"{place} is read-only; make it writable" if place else None


def read_only_place(path: str) -> str | None:
    """Gives the file, its link's target or the folder that keeps `path` from being written."""
    for place in (os.path.realpath(path), _nearest_folder(path)):
        # The mode counts even for root, who could ignore it: someone made this read-only on purpose.
        if os.path.exists(place) and not (os.access(place, os.W_OK) and os.stat(place).st_mode & 0o222):
            return place
    return None


def _nearest_folder(path: str) -> str:
    return os.path.dirname([*missing_folders(path), os.path.realpath(path)][0])


def write(path: str, content: bytes | None, new_mode: int = 0o666) -> None:
    """Replaces the file that `path` leads to, or with None removes it. `new_mode` is for a file that is not there."""
    if content is not None:
        return files.write(path, content, new_mode, keep_mode=True)
    try:
        return files.remove(os.path.realpath(path))
    except OSError as error:
        raise StorageError(f"cannot remove {path}: {error.strerror}; mend its permissions") from None
