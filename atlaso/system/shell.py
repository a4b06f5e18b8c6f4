"""Command lines, for the shell that will read them.

On Windows, Cursor, Copilot, Gemini CLI and Cline's extension start hooks through PowerShell, and Codex does unless its
session has no shell. Claude Code and Qwen Code use Git Bash or cmd, and plugins no shell. Droid's shell is not known.
"""

import os
import re
import sys
from collections.abc import Mapping, Sequence

# Windows PowerShell may read a program's output in a legacy code page, so there only ASCII passes unharmed.
GARBLES_OUTPUT = sys.platform == "win32"
# Ends a command, so that it succeeds even if its program is gone. Elsewhere `if_present` has seen to that.
NEVER_FAIL = "; exit 0" if sys.platform == "win32" else ""

_PLAIN = r"[\w./:~+-]+"  # means the same in cmd, PowerShell and Git Bash
_QUOTE = "['‘’‚‛]"  # PowerShell takes each of these for a single quote


def join(words: Sequence[str]) -> str:
    """Quotes for `sh`, or on Windows for PowerShell. A command that needs no quotes suits cmd and Git Bash too."""
    import shlex

    return join_for_powershell(words) if sys.platform == "win32" else shlex.join(words)


def split(command: str) -> list[str]:
    """Undoes `join`. Raises ValueError for an unclosed quote."""
    import shlex

    return split_powershell(command) if sys.platform == "win32" else shlex.split(command)


def call(words: Sequence[str]) -> str:
    """Is `join`, but a `~/` that opens the program's path stays outside the quotes, for the shell to expand."""
    return "~/" + join([words[0][2:], *words[1:]]) if words[0].startswith("~/") else join(words)


def if_present(words: Sequence[str]) -> str:
    """Gives a command that becomes the program, or succeeds in silence if that is absent.

    The program comes last, where it gets a here-document that a host appends. Windows's shells share no such syntax.
    """
    return join(words) if sys.platform == "win32" else f"[ ! -x {call(words[:1])} ] || exec {call(words)}"


def for_no_shell(words: Sequence[str]) -> list[str]:
    """Gives arguments that find a program under `~/`. Hosts differ in the variables that they expand, if any."""
    return ["/bin/sh", "-c", f"exec {call(words)}"] if words[0].startswith("~/") else list(words)


def needs_powershell(command: str) -> bool:
    return command.startswith("& ")


def join_for_powershell(words: Sequence[str]) -> str:
    words = [word.replace(os.sep, "/") if os.path.isabs(word) else word for word in words]
    quoted = [word if re.fullmatch(_PLAIN, word) else quote_for_powershell(word) for word in words]
    line = " ".join(quoted)
    return line if quoted[0] == words[0] else f"& {line}"  # without the &, a quoted program is only printed


def quote_for_powershell(word: str) -> str:
    return "'" + re.sub(_QUOTE, r"\g<0>\g<0>", word) + "'"


def split_powershell(command: str) -> list[str]:
    words = re.findall(r"'((?:[^']|'')*)'|(\S+)", command.removeprefix("& "))
    return [bare or re.sub(f"({_QUOTE})\\1", r"\1", quoted) for quoted, bare in words]


def as_a_host_runs(command: str, script: str | None) -> list[str]:
    """Gives the arguments that run a hook's `command` or its `script`. On Windows no shell is used."""
    if sys.platform == "win32":
        return split(command.removesuffix(NEVER_FAIL))
    return ["/bin/sh", "-c", join([script]) if script else command]


def bare_environment(home: str, env: Mapping[str, str]) -> dict[str, str]:
    """An editor started from the desktop has little more."""
    if sys.platform == "win32":
        windows = env.get("SYSTEMROOT", "C:\\Windows")
        return {"USERPROFILE": home, "SYSTEMROOT": windows, "PATH": f"{windows}\\System32", "PATHEXT": ".EXE"}
    return {"HOME": home, "PATH": "/usr/bin:/bin"}


def stdin_is_terminal() -> bool:
    if sys.platform == "win32" and sys.stdin.isatty():  # which NUL is too
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdin.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return sys.stdin.isatty()


def prepare_streams() -> None:
    """A note may hold what the locale cannot show. On Windows a pipe would get a legacy code page, so it gets UTF-8."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            encoding = "utf-8" if sys.platform == "win32" else None
            reconfigure(encoding=encoding, errors=stream.errors if stream is sys.stdin else "backslashreplace")
