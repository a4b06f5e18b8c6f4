"""Runs an installed hook as its host would, on a sample prompt that is not stored."""

import json
import subprocess
import time
from typing import NamedTuple

from atlaso import hosts
from atlaso.hosts.base.config import MARK, Hook, InstallTarget, OwnFile
from atlaso.hosts.base.payload import at, decoded
from atlaso.install import disk
from atlaso.system import shell

_SECONDS = 10


class Probe(NamedTuple):
    milliseconds: int
    problem: str | None


def probe(site: InstallTarget) -> Probe:
    event, payload = hosts.load(site.tool).SAMPLE
    env = shell.bare_environment(site.home, site.env) | {"ATLASO_PROBE": "1"}
    began = time.perf_counter()
    try:
        done = subprocess.run(
            _command(site, event), env=env, input=json.dumps(payload).encode(),
            capture_output=True, timeout=_SECONDS,
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        return Probe(_SECONDS * 1000, f"its hook gave no answer in {_SECONDS} s; run `atlaso restart`")
    except OSError as error:
        return Probe(0, f"its hook cannot be started ({error.strerror}); run `atlaso setup`")
    milliseconds = round((time.perf_counter() - began) * 1000)
    if not done.returncode and at(decoded(done.stdout.decode(errors="replace")), "event") == "prompt":
        return Probe(milliseconds, None)
    last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    cause = f"failed ({last_words})" if last_words else "did nothing, as when atlaso has been moved or removed"
    return Probe(milliseconds, f"its hook {cause}; run `atlaso setup`")


def _command(site: InstallTarget, event: str) -> list[str]:
    """Never a script of the user's own: that might act on the sample."""
    for piece in hosts.load(site.tool).config(site):
        if isinstance(piece, Hook) and piece.event == event:
            return shell.as_a_host_runs(piece.handler["command"], None)
        if isinstance(piece, OwnFile) and piece.event == event and MARK.encode() in (disk.read(piece.file) or b""):
            return shell.as_a_host_runs(site.command(event), piece.file)
    return shell.as_a_host_runs(site.command(event), None)
