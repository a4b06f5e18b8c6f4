"""Where things are on each system, and comparing paths as its file system does."""

import os
import sys
from collections.abc import Mapping


def home(env: Mapping[str, str]) -> str:
    """On Windows, HOME is only Git Bash's idea of it."""
    return env.get("USERPROFILE" if sys.platform == "win32" else "HOME") or os.path.expanduser("~")


def from_home(path: str, env: Mapping[str, str]) -> str:
    """Writes a path in the home folder with `~/`, so that it holds in any home. Windows's cmd would not expand that."""
    prefix = os.path.join(os.path.normpath(home(env)), "")
    return f"~/{path.removeprefix(prefix)}" if path.startswith(prefix) and sys.platform != "win32" else path


def app_config(env: Mapping[str, str]) -> str:
    """Says where desktop programs such as VS Code keep their settings."""
    if sys.platform == "win32":
        return env.get("APPDATA") or os.path.join(home(env), "AppData", "Roaming")
    if sys.platform == "darwin":
        return os.path.join(home(env), "Library", "Application Support")
    return xdg_home("CONFIG", env)


def xdg_home(kind: str, env: Mapping[str, str]) -> str:
    """Some programs use these folders on every system."""
    usual = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state"}[kind]
    return env.get(f"XDG_{kind}_HOME") or f"{home(env)}/{usual}"


def native(path: str) -> str:
    """Mends a path that a host gave. On Windows, editors write `/c:/work` and Git Bash `/c/work` for `C:\\work`."""
    if sys.platform == "win32":
        if path[:1] == "/" and path[1:2].isalpha() and path[2:3] in (":", "/", ""):
            path = f"{path[1]}:/{path[2:].lstrip(':/')}"
        if path[1:2] == ":":
            path = path[0].upper() + path[1:].replace("/", "\\")
    return path


def real(path: str) -> str:
    """Resolves links and spells it as on the disk, so that two names of one file are equal."""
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
    """Gives the way from `root` down to `path`, with forward slashes, or None if it is not below `root`."""
    path, root = real(os.path.join(native(root), native(path))), os.path.join(real(root), "")
    if not os.path.normcase(path).startswith(os.path.normcase(root)):
        return None
    return path[len(root) :].replace(os.sep, "/")


def is_inside(path: str, folder: str) -> bool:
    return relative(os.path.abspath(native(path)), folder) is not None


def documents(env: Mapping[str, str]) -> str:
    """Finds the user's documents folder, wherever the desktop or OneDrive has put it."""
    if sys.platform == "win32":
        import ctypes

        found = ctypes.create_unicode_buffer(1024)
        ctypes.windll.shell32.SHGetFolderPathW(None, 5, None, 0, found)  # CSIDL_PERSONAL
        profile = ctypes.create_unicode_buffer(1024)
        ctypes.windll.shell32.SHGetFolderPathW(None, 40, None, 0, profile)  # CSIDL_PROFILE
        answer = str(found.value) if real(profile.value) == real(home(env)) else ""  # else `env` names another home
    else:
        import subprocess

        try:
            asked = subprocess.run(["xdg-user-dir", "DOCUMENTS"], env=dict(env), capture_output=True, timeout=5)
            answer = os.fsdecode(asked.stdout).strip()
        except (OSError, subprocess.TimeoutExpired):
            answer = ""
    return answer if os.path.isabs(answer) else os.path.join(home(env), "Documents")


def shared_folders() -> list[str]:
    """Lists those that hold many unrelated things: the home folder, the temporary one and the root."""
    temporary = os.environ.get("TEMP", "/") if sys.platform == "win32" else "/tmp"
    return [real(folder) for folder in (os.path.expanduser("~"), temporary, "/")]


def as_in_wsl(path: str) -> str:
    """Gives a folder's name under WSL, so that both sides name it alike. Other systems' paths stay as they are."""
    if sys.platform == "win32":
        path = path.replace("\\", "/")
        if path[1:2] == ":":
            return f"/mnt/{path[0].lower()}{path[2:]}".rstrip("/")
        if path.lower().startswith(("//wsl$/", "//wsl.localhost/")):
            return "/" + "/".join(path.split("/")[4:])
    return path


def without_spaces(path: str) -> str:
    """On Windows, puts in the short name, such as `JANEDO~1`, of each folder that would need quotes."""
    if sys.platform == "win32" and (parent := os.path.dirname(path)) != path:
        import ctypes

        name, short = os.path.basename(path), ctypes.create_unicode_buffer(1024)
        needs_quotes = not all(character.isalnum() or character in "_.-" for character in name)
        if needs_quotes and ctypes.windll.kernel32.GetShortPathNameW(path, short, len(short)):
            name = os.path.basename(short.value)
        return os.path.join(without_spaces(parent), name)
    return path
