"""Runs an installed hook as its host would, on a sample prompt that is not stored."""

import json
import shlex
import subprocess
import time
from typing import NamedTuple

from atlaso import hosts
from atlaso.hosts.base.config import MARK, Hook, InstallTarget, OwnFile
from atlaso.hosts.base.payload import at, decoded
from atlaso.install import disk

_SECONDS = 10
_BARE_PATH = "/usr/bin:/bin"  # an editor started from the desktop has little more


class Probe(NamedTuple):
    milliseconds: int
    problem: str | None


def probe(site: InstallTarget) -> Probe:
    event, payload = hosts.load(site.tool).SAMPLE
    env = {"HOME": site.home, "PATH": _BARE_PATH, "ATLASO_PROBE": "1"}
    began = time.perf_counter()
    try:
        done = subprocess.run(
            _command(site, event), shell=True, env=env, input=json.dumps(payload).encode(),
            capture_output=True, timeout=_SECONDS,
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        return Probe(_SECONDS * 1000, f"its hook gave no answer in {_SECONDS} s; run `atlaso restart`")
    milliseconds = round((time.perf_counter() - began) * 1000)
    if not done.returncode and at(decoded(done.stdout.decode(errors="replace")), "event") == "prompt":
        return Probe(milliseconds, None)
    last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    cause = f"failed ({last_words})" if last_words else "did nothing, as when atlaso has been moved or removed"
    return Probe(milliseconds, f"its hook {cause}; run `atlaso setup`")


def _command(site: InstallTarget, event: str) -> str:
    """Never a script of the user's own: that might act on the sample."""
    for piece in hosts.load(site.tool).config(site):
        if isinstance(piece, Hook) and piece.event == event:
            return str(piece.handler["command"])
        if isinstance(piece, OwnFile) and piece.event == event and MARK.encode() in (disk.read(piece.file) or b""):
            return shlex.quote(piece.file)
    return site.command(event)
