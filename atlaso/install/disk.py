"""Other people's files: read with their encoding, and replaced in one step with their mode, owner and links."""

import codecs
import os
import stat
from contextlib import suppress
from dataclasses import dataclass

from atlaso.errors import BadInput, StorageError

MAX_BYTES = 64 * 1024 * 1024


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


def read(path: str) -> bytes | None:
    """None if there is no such file."""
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


def missing_folders(path: str) -> list[str]:
    """The folders that writing `path` would make, outermost first."""
    folder = os.path.dirname(os.path.realpath(path))
    return [] if os.path.lexists(folder) else [*missing_folders(folder), folder]


def why_unwritable(path: str) -> str | None:
    target = os.path.realpath(path)
    folder = os.path.dirname(next(iter(missing_folders(path)), target))
    if not os.path.isdir(folder):
        return f"{folder} is a file where a folder is needed; move it out of the way"
    for place in (target, folder):
        # The mode counts even for root, who could ignore it: someone made this read-only on purpose.
        if os.path.exists(place) and not (os.access(place, os.W_OK) and os.stat(place).st_mode & 0o222):
            return f"{place} is read-only; make it writable"
    return None


def is_inside(path: str, folder: str) -> bool:
    return os.path.realpath(path).startswith(os.path.join(os.path.realpath(folder), ""))


def write(path: str, content: bytes | None, new_mode: int = 0o666) -> None:
    """Replaces the file that `path` leads to, or with None removes it. `new_mode` is for a file that is not there."""
    target = os.path.realpath(path)
    draft = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        if content is None:
            return os.remove(target)
        for folder in missing_folders(target):
            os.makedirs(folder, 0o777 if new_mode & 0o077 else 0o700, exist_ok=True)
        old = os.stat(target) if os.path.exists(target) else None
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else new_mode), "wb") as file:
            file.write(content)
            if old:
                with suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode) | new_mode & stat.S_IXUSR)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}; free some space or mend its permissions") from None
    finally:
        with suppress(OSError):
            os.remove(draft)
