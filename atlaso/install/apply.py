"""Carries out a plan: all of it, or none."""

import os
from collections.abc import Callable

from filelock import FileLock, Timeout

from atlaso.errors import Unavailable
from atlaso.install import disk
from atlaso.install.manifest import Manifest
from atlaso.install.plan import Change, Plan
from atlaso.system import files

_LOCK_SECONDS = 30
_ATTEMPTS = 5


def apply(data_folder: str, make_plan: Callable[[], Plan]) -> Plan:
    """Plans afresh, because a running host may have saved its config since the plan was shown."""
    folder = os.path.join(data_folder, "install")
    files.make_folder(folder)
    try:
        with FileLock(os.path.join(folder, "lock"), timeout=_LOCK_SECONDS, mode=0o600):
            for _ in range(_ATTEMPTS):
                if not (contested := _attempt(plan := make_plan())):
                    return plan
    except Timeout:
        raise Unavailable("another `atlaso setup` or `uninstall` is running; wait for it to end") from None
    raise Unavailable(f"{contested} keeps changing, so nothing was changed; close the tool that writes it")


def _attempt(plan: Plan) -> str | None:
    """None if it is done, else the file that changed meanwhile."""
    plan.check_writable()
    earlier, manifest = Manifest(plan.data_folder), plan.manifest
    made = [folder for change in plan.pending if change.after for folder in disk.missing_folders(change.file)]
    earlier.made_folders = manifest.made_folders = sorted({*manifest.made_folders, *made})
    # What is being added goes on record first, and what is being removed last, so a crash strands nothing.
    if {install.key for install in manifest.installs} >= {install.key for install in earlier.installs}:
        manifest.save()
    done: list[Change] = []
    complete = False
    try:
        for change in plan.pending:
            if disk.read(change.file) != change.before:
                return change.file
            disk.write(change.file, change.after, change.mode)
            done.append(change)
        complete = True
    finally:
        for change in () if complete else reversed(done):
            if disk.read(change.file) == change.after:
                disk.write(change.file, change.before, change.mode)
        (manifest if complete else earlier).tidy()
    return None
