import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from atlaso.hooks import live_test
from atlaso.store import Store
from tests.real_hosts.drivers import DRIVERS, UNSHARE


def pytest_collection_modifyitems(items):
    # The longest test starts first, so that no worker is left to run it alone at the end.
    items.sort(key=lambda item: item.path.name != "test_ring.py")


def sample(names):
    """All of them would take the suite past its time, so that needs `ALL_HOSTS=1`."""
    return [name for name in names if name in ("claude-code", "codex", "gemini") or os.environ.get("ALL_HOSTS") == "1"]


def require(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") == "1" else pytest.skip)(reason)


class Desk:
    """Real hosts with atlaso set up for them, in a home folder whose name needs quoting."""

    def __init__(self, names, folder):
        for name in names:
            require(DRIVERS[name].executable(), f"{name} is not installed; run scripts/install-hosts")
        isolates = shutil.which("unshare") and not subprocess.run([*UNSHARE, "true"], capture_output=True).returncode
        has_ip = shutil.which("ip", path="/usr/sbin:/sbin:/usr/bin:/bin")
        require(isolates and has_ip, "needs Linux's `unshare -n` and `ip`")
        self.home, self.project = folder / "Zoë Dev", folder / "shop"
        self.home.mkdir()
        subprocess.run(["git", "init", "-q", self.project], check=True)
        self.hosts = {name: DRIVERS[name](self.home, self.project) for name in names}
        self.host = self.hosts[names[0]]
        self.tools = list(dict.fromkeys(host.tool for host in self.hosts.values()))

    def __enter__(self):
        try:
            self.atlaso("setup", "--yes", "--tool", ",".join(self.tools))
            for host in self.hosts.values():
                host.prepare()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.atlaso("stop", check=False)

    def command(self, *arguments):
        return [str(Path(sys.executable).with_name("atlaso")), *arguments]

    def atlaso(self, *arguments, check=True):
        command = self.command(*arguments)
        done = subprocess.run(command, cwd=self.project, env=self.host.env, input="", capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def memories(self):
        self.atlaso("sync")
        return [json.loads(line) for line in self.atlaso("export").splitlines()]

    @contextmanager
    def live_test(self, tool):
        """Gives the verdicts of `doctor --live`, which are filled in at the end."""
        with Store(str(self.home / ".atlaso")) as store:
            live_test.begin(store.journal, tool)
            yield (verdicts := {})
            verdicts |= live_test.verdicts(store.journal, tool) or {}
            live_test.end(store.journal, tool)


@pytest.fixture
def desk(tool, tmp_path):
    with Desk([tool], tmp_path) as desk:
        yield desk
