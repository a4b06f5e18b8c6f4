"""Which tools are on this machine, which of them are set up, and whether their installs work."""

import json
import os
import shutil
import subprocess
import time
from glob import escape, glob

from atlaso import hosts
from atlaso.errors import AtlasoError, Unavailable
from atlaso.hosts.base.config import MARK, Hook, InstallTarget, OwnFile
from atlaso.hosts.base.payload import at, decoded
from atlaso.install import disk
from atlaso.install.manifest import Install
from atlaso.install.plan import Change, Plan
from atlaso.records import TOOLS
from atlaso.system import shell

_HOOK_SECONDS = 10
_VERDICTS = {"drift": "is not as setup writes it", "missing": "is missing"}


def detected(plan: Plan) -> list[str]:
    found = []
    for host in hosts.every():
        patterns = (escape(trace).replace("[*]", "*") for trace in host.traces(plan.site(Install(host.name))))
        on_path = any(shutil.which(program, path=plan.env.get("PATH", "")) for program in host.PROGRAMS)
        if on_path or any(map(glob, patterns)):
            found.append(host.name)
    return found


def installed(plan: Plan) -> list[Install]:
    """Gives what the manifest lists, and what the user's config shows, which outlives a deleted data folder."""
    found = [Install(install.tool, install.project, install.plugin) for install in plan.manifest.installs]
    for tool in TOOLS:
        if plan.manifest.find(tool, None):
            continue
        try:
            left = Plan(plan.env, plan.data_folder).take_down([Install(tool)]).changes
        except AtlasoError:  # a broken file with something of ours in it, which the caller will name
            found.append(Install(tool))
            continue
        files, bundle = [change.file for change in left if change.what != "skill"], hosts.load(tool).PLUGIN_BUNDLE
        if files:
            found.append(Install(tool, plugin=bool(bundle) and any(bundle in file for file in files)))
    return found


def faults(install: Install, survey: list[Change]) -> list[str]:
    """Says what is wrong with the files of one install, each time with the remedy."""
    if install.project and not os.path.isdir(install.project):
        return [f"the project {disk.shown(install.project)} is gone; run `{install.command('uninstall')}`"]
    remedy = f"run `{install.command('setup')}`"
    return [
        change.blocked or f"our part of {disk.shown(change.file)} {_VERDICTS[change.state]}; {remedy}"
        for change in survey
        if change.state != "ok"
    ]


def time_hook(site: InstallTarget) -> int:
    """Runs an installed hook as its host would, on a sample prompt that is not stored. Gives the milliseconds."""
    event, payload = hosts.load(site.tool).SAMPLE
    env = shell.bare_environment(site.home, site.env) | {"ATLASO_PROBE": "1"}
    command, sample, began = _hook_command(site, event), json.dumps(payload).encode(), time.perf_counter()
    try:
        done = subprocess.run(command, env=env, input=sample, capture_output=True, timeout=_HOOK_SECONDS)
    except subprocess.TimeoutExpired:
        raise Unavailable(f"its hook gave no answer in {_HOOK_SECONDS} s; run `atlaso restart`") from None
    except OSError as error:
        raise Unavailable(f"its hook cannot be started ({error.strerror}); run `atlaso setup`") from None
    if not done.returncode and at(decoded(done.stdout.decode(errors="replace")), "event") == "prompt":
        return round((time.perf_counter() - began) * 1000)
    last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    cause = f"failed ({last_words})" if last_words else "did nothing, as when atlaso has been moved or removed"
    raise Unavailable(f"its hook {cause}; run `atlaso setup`")


def _hook_command(site: InstallTarget, event: str) -> list[str]:
    """It is never a script of the user's own, which might act on the sample."""
    for piece in hosts.load(site.tool).config(site):
        if isinstance(piece, Hook) and piece.event == event:
            return shell.as_a_host_runs(piece.handler["command"], None)
        if isinstance(piece, OwnFile) and piece.event == event and MARK.encode() in (disk.read(piece.file) or b""):
            return shell.as_a_host_runs(site.command(event), piece.file)
    return shell.as_a_host_runs(site.command(event), None)
