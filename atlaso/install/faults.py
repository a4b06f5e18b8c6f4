"""What is wrong with the files of one install, for `doctor` and `setup --verify`."""

import os

from atlaso.install.manifest import Install
from atlaso.install.plan import Change
from atlaso.system import paths

_VERDICTS = {"drift": "is not as setup writes it", "missing": "is missing"}


def shown(path: str) -> str:
    path = paths.native(path)
    home = os.path.join(os.path.expanduser("~"), "")
    return f"~{os.sep}{path.removeprefix(home)}" if path.startswith(home) else path


def faults(install: Install, changes: list[Change]) -> list[str]:
    """Each is a cause and a remedy. `changes` is a survey of this install."""
    if install.project and not os.path.isdir(install.project):
        return [f"the project {shown(install.project)} is gone; run `{install.command('uninstall')}`"]
    return [
        change.blocked
        or f"our part of {shown(change.file)} {_VERDICTS[change.state]}; run `{install.command('setup')}`"
        for change in changes
        if change.state != "ok"
    ]
