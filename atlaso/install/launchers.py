"""The two scripts that hosts run. Their paths never change, so an upgrade or a move changes no host's config."""

import os
import shlex
import sys

import atlaso
from atlaso.hosts.base.config import MARK

_HEADER = f"#!/bin/sh\n# {MARK}, which rewrites it.\n"


def scripts(data_folder: str) -> dict[str, str]:
    python, data = shlex.quote(sys.executable), shlex.quote(data_folder)
    entry = shlex.quote(os.path.join(os.path.dirname(os.path.abspath(atlaso.__file__)), "hooks", "entry.py"))
    hook = f"""{_HEADER}
# Only built-in commands run before Python does. Hosts take some exit codes to mean "block", so it is 0.
[ -x {python} ] || exit 0
[ -r {entry} ] && exec {python} -I -S {entry} {data} "$@"
# An upgrade to another Python version moves the package.
{python} -I -m atlaso.hooks.entry {data} "$@" 2>/dev/null
exit 0
"""
    program = f"""{_HEADER}
# Hosts filter the environment, and start MCP servers in a project that may have its own Python path.
ATLASO_GLOBAL_PATH={data} exec {python} -E -P -m atlaso "$@"
"""
    return {os.path.join(data_folder, "bin", "hook"): hook, os.path.join(data_folder, "bin", "atlaso"): program}


def is_ours(program: object, data_folder: str) -> bool:
    """Whether a host's config names a launcher of ours: this data folder's, or that of one used before."""
    if not isinstance(program, str) or not program.endswith(("/bin/hook", "/bin/atlaso")):
        return False
    folder = os.path.dirname(os.path.dirname(program))
    if folder == data_folder or os.path.basename(folder) == ".atlaso":
        return True
    try:
        with open(program, "rb") as file:
            return file.read(len(_HEADER)) == _HEADER.encode()
    except (OSError, ValueError):
        return False
