"""Owner-only files that are either wholly written or not at all."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from atlaso.errors import StorageError


class Garbled(StorageError):
    pass


def encoding_of(head: bytes) -> str:
    """The encoding of a file that starts with these bytes. Windows tools save UTF-16, with a byte order mark."""
    return "utf-16" if head.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8"


def decode(content: bytes) -> str:
    return content.decode(encoding_of(content)).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def make_folder(path: str) -> None:
    if not os.path.isdir(path):
        make_folder(os.path.dirname(path) or ".")
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)


def write(path: str, content: str | Iterable[str]) -> None:
    path = os.path.realpath(path)  # a linked dotfile stays a link
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        make_folder(os.path.dirname(path))
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
            file.writelines([content] if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}; free some space or mend its permissions") from None
    finally:
        with suppress(OSError):
            os.unlink(draft)


def remove(path: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        os.unlink(path)


def write_json(path: str, fields: dict[str, Any], version: int) -> None:
    write(path, json.dumps({"version": version, **fields}, indent=2) + "\n")


def read_json(path: str, version: int) -> dict[str, Any] | None:
    """The object in a file, or None if there is no such file. A later version than `version` is refused."""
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
    if isinstance(found := fields.get("version"), int) and found > version:
        raise StorageError(f"{path} is from a newer atlaso; upgrade atlaso")
    return fields
