"""Where things are on each system, and comparing paths as its file system does."""

import os
import sys
from collections.abc import Mapping


def home(env: Mapping[str, str]) -> str:
    """On Windows, HOME is only Git Bash's idea of it."""
    return env.get("USERPROFILE" if sys.platform == "win32" else "HOME") or os.path.expanduser("~")


def app_config(env: Mapping[str, str]) -> str:
    """Where desktop programs such as VS Code keep their settings."""
    if sys.platform == "win32":
        return env.get("APPDATA") or os.path.join(home(env), "AppData", "Roaming")
    if sys.platform == "darwin":
        return os.path.join(home(env), "Library", "Application Support")
    return env.get("XDG_CONFIG_HOME") or os.path.join(home(env), ".config")


def native(path: str) -> str:
    """A path as a host gave it. On Windows, editors write `/c:/work` and Git Bash `/c/work` for `C:\\work`."""
    if sys.platform == "win32":
        if path[:1] == "/" and path[1:2].isalpha() and path[2:3] in (":", "/", ""):
            path = f"{path[1]}:/{path[2:].lstrip(':/')}"
        if path[1:2] == ":":
            path = path[0].upper() + path[1:].replace("/", "\\")
    return path


def real(path: str) -> str:
    """Without links, and spelled as on the disk, so that two names of one file are equal."""
    path = os.path.realpath(native(path))  # on Windows this mends the case too
    if sys.platform == "darwin":
        import fcntl

        if os.path.isdir(path) or os.path.isfile(path):
            try:
                handle = os.open(path, os.O_RDONLY)
                try:
                    return os.fsdecode(fcntl.fcntl(handle, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
                finally:
                    os.close(handle)
            except OSError:
                return path
        if (parent := os.path.dirname(path)) != path:
            return os.path.join(real(parent), os.path.basename(path))
    return path


def relative(path: str, root: str) -> str | None:
    """The way from `root` down to `path`, with forward slashes. None if it is not below `root`."""
    path, root = real(os.path.join(native(root), native(path))), os.path.join(real(root), "")
    if not os.path.normcase(path).startswith(os.path.normcase(root)):
        return None
    return path[len(root) :].replace(os.sep, "/")


def is_inside(path: str, folder: str) -> bool:
    return relative(os.path.abspath(native(path)), folder) is not None
