"""Owner-only files that are either wholly written or not at all."""

import errno
import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from atlaso.errors import StorageError

if sys.platform == "win32":
    from atlaso.system import windows as native
else:
    from atlaso.system import unix as native

__all__ = ["native"]

make_private, replace = native.make_private, native.replace


class Garbled(StorageError):
    """A file is there, but does not hold what it should."""


def encoding_of(head: bytes) -> str:
    """Gives the encoding of a file that starts with these bytes. Windows tools save UTF-16, with a byte order mark."""
    return "utf-16" if head.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8"


def decode(content: bytes, errors: str = "strict") -> str:
    return content.decode(encoding_of(content), errors).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str, limit: int = 1 << 20) -> str:
    """Gives an empty text for anything but a readable file, since opening a named pipe would block."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                content = file.read(min(limit, os.path.getsize(path)))
            return content.decode("utf-8-sig", "surrogateescape").replace("\0", "")
    return ""


def make_folder(path: str, *, private: bool = True) -> None:
    if not os.path.isdir(path):
        parent = os.path.dirname(path) or "."
        if parent != path:  # a drive that does not exist is its own parent
            make_folder(parent, private=private)
        with suppress(FileExistsError):
            os.mkdir(path, 0o700 if private else 0o777)
            if private:
                make_private(path)


def write(path: str, content: str | bytes | Iterable[str], mode: int = 0o600, *, keep_mode: bool = False) -> None:
    """With `keep_mode`, a file that is there keeps its owner and permissions, and only gains `mode`'s right to run."""
    path = os.path.realpath(path)  # a linked dotfile stays a link
    draft, private = f"{path}.{os.urandom(4).hex()}.tmp", not mode & 0o077
    try:
        make_folder(os.path.dirname(path), private=private)
        keeps = keep_mode and os.path.exists(path)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if keeps else mode)) as file:
            if keeps:
                native.copy_permissions(path, draft, executable=bool(mode & 0o100))
            elif private:
                make_private(draft)
            for part in [content] if isinstance(content, str | bytes) else content:
                file.write(part if isinstance(part, bytes) else part.encode())
            file.flush()
            os.fsync(file.fileno())
        try:
            replace(draft, path)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            import shutil

            shutil.copyfile(draft, path)  # a file that is mounted by itself, as in a container, cannot be replaced
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}; free some space or mend its permissions") from None
    finally:
        with suppress(OSError):
            os.unlink(draft)


def remove(path: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        native.remove(path)


def write_json(path: str, fields: dict[str, Any], version: int) -> None:
    write(path, json.dumps({"version": version, **fields}, indent=2) + "\n")


def read_json(path: str, version: int) -> dict[str, Any] | None:
    """Gives the object in a file, or None if there is no such file. A later version than `version` is refused."""
    try:
        with open(path, "rb") as file:
            fields = json.loads(decode(file.read()))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}; mend its permissions") from None
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise Garbled(f"{path} does not hold a JSON object; mend or remove it")
    found = fields.get("version")
    if isinstance(found, int) and found > version:
        raise StorageError(f"{path} is from a newer atlaso; upgrade atlaso")
    return fields
