"""Command lines, for the shell that will read them."""

import os
import re
import shlex
import sys
from collections.abc import Sequence

_PLAIN = re.compile(r"[\w./:~+-]+")  # means the same in cmd, PowerShell and Git Bash
_QUOTE = re.compile("['‘’‚‛]")  # PowerShell takes each of these for a single quote
_WORD = re.compile(r"'((?:[^']|'')*)'|(\S+)")


def join(words: Sequence[str]) -> str:
    """For `sh`, or on Windows for PowerShell. There, a command that needs no quotes suits cmd and Git Bash too."""
    return join_for_powershell(words) if sys.platform == "win32" else shlex.join(words)


def split(command: str) -> list[str]:
    """Undoes `join`. Raises ValueError for an unclosed quote."""
    return split_powershell(command) if sys.platform == "win32" else shlex.split(command)


def join_for_powershell(words: Sequence[str]) -> str:
    words = [word.replace(os.sep, "/") if os.path.isabs(word) else word for word in words]
    quoted = [word if _PLAIN.fullmatch(word) else "'" + _QUOTE.sub(r"\g<0>\g<0>", word) + "'" for word in words]
    return "& " * (quoted[0] != words[0]) + " ".join(quoted)  # without the &, a quoted program is only printed


def split_powershell(command: str) -> list[str]:
    words = _WORD.findall(command.removeprefix("& "))
    return [bare or re.sub(f"({_QUOTE.pattern})\\1", r"\1", quoted) for quoted, bare in words]
