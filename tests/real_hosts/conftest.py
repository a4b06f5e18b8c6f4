import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.real_hosts.drivers import DRIVERS, UNSHARE


def require(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") == "1" else pytest.skip)(reason)


class Desk:
    """One real host with atlaso set up for it, in a home folder whose name needs quoting."""

    def __init__(self, tool, folder):
        self.tool = tool
        self.home, self.project = folder / "Zoë Dev", folder / "shop"
        self.home.mkdir()
        subprocess.run(["git", "init", "-q", self.project], check=True)
        self.host = DRIVERS[tool](self.home, self.project)
        self.host.env["ATLASO_EMBEDDING_MODEL"] = "none"

    def atlaso(self, *arguments, check=True):
        command = [Path(sys.executable).with_name("atlaso"), *arguments]
        done = subprocess.run(command, cwd=self.project, env=self.host.env, input="", capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def memories(self):
        self.atlaso("sync")
        return [json.loads(line) for line in self.atlaso("export").splitlines()]


@pytest.fixture
def desk(tool, tmp_path):
    require(DRIVERS[tool].executable(), f"{tool} is not installed; run scripts/install-hosts")
    isolates = shutil.which("unshare") and not subprocess.run([*UNSHARE, "true"], capture_output=True).returncode
    require(
        isolates and shutil.which("ip", path="/usr/sbin:/sbin:/usr/bin:/bin"), "needs Linux's `unshare -n` and `ip`"
    )
    desk = Desk(tool, tmp_path)
    try:
        desk.atlaso("setup", "--yes", "--tool", tool)
        desk.host.prepare()
        yield desk
    finally:
        desk.atlaso("stop", check=False)
