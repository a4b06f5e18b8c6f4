"""Running git itself, for what needs its objects. Never from a hook, and never so that a repository runs a program.

A repository's config can name programs for diffs, filters, signatures, paging, watching and fetching. So only commands
that read history are allowed, none of which touches the working tree, and each of those settings is overridden.
"""

import os
import subprocess

from atlaso.errors import Unavailable
from atlaso.system.processes import NO_WINDOW

_NO_DIFF_PROGRAMS = ("--no-ext-diff", "--no-textconv")
_COMMANDS: dict[str, tuple[str, ...]] = {
    "log": (*_NO_DIFF_PROGRAMS, "--no-show-signature", "--no-color", "--no-notes", "--encoding=UTF-8"),
    "diff-tree": _NO_DIFF_PROGRAMS,
    "grep": ("--no-textconv", "--no-color", "--no-recurse-submodules"),
    **dict.fromkeys(
        ("cat-file", "cherry", "for-each-ref", "ls-tree", "merge-base", "patch-id", "rev-list", "rev-parse"), ()
    ),
}
_OVERRIDES = (
    *("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "core.quotePath=false", "protocol.allow=never"),
    *("format.pretty=medium", "log.showSignature=false", "log.diffMerges=separate", "log.follow=false"),
    "core.bigFileThreshold=256k",  # a larger file counts as binary, so that its patch is not read into memory
)
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "none",  # a partial clone would fetch what it lacks, through a program that its config names
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}


class GitFailed(Unavailable):
    """Git is missing, took too long, or refused."""


def run_git(root: str, command: str, *arguments: str, stdin: str = "", timeout: float = 20) -> str:
    """Its output. Status 1 is how `grep` and `merge-base` say "none", so it is no failure."""
    overrides = [word for setting in _OVERRIDES for word in ("-c", setting)]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", "--no-pager", "-C", root, *overrides, command, *_COMMANDS[command], *arguments],
            input=stdin.encode(),
            capture_output=True,
            env=inherited | _ENVIRONMENT,
            timeout=timeout,
            check=False,
            creationflags=NO_WINDOW,
        )
    except FileNotFoundError:
        raise GitFailed("git is not on PATH; install it") from None
    except subprocess.TimeoutExpired:
        raise GitFailed(f"git {command} took more than {timeout:g} seconds in {root}") from None
    if done.returncode not in (0, 1):
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise GitFailed(f"git {command} failed in {root}: {cause}")
    return done.stdout.decode(errors="replace")
