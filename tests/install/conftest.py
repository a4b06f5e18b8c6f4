import pytest

from atlaso.install import tools
from atlaso.install.manifest import Install
from atlaso.install.plan import Plan, apply


class Machine:
    """A home folder, and the installer without the sign-in that `atlaso setup` adds."""

    def __init__(self, home):
        self.home, self.data = home, home / ".atlaso"
        self.env = {"HOME": str(home), "PATH": str(home / "bin")}
        home.mkdir()

    def plan(self):
        return Plan(self.env, str(self.data))

    def setup(self, *names, project=None, plugin=False):
        wanted = [Install(name, project and str(project), plugin) for name in names]
        return apply(str(self.data), lambda: self.plan().set_up(wanted))

    def uninstall(self, *names):
        unwanted = [install for install in tools.installed(self.plan()) if not names or install.tool in names]
        return apply(str(self.data), lambda: self.plan().take_down(unwanted))

    def faults(self):
        changes = self.plan().set_up(tools.installed(self.plan())).changes
        return {change.file.removeprefix(f"{self.home}/"): change.state for change in changes if change.state != "ok"}

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def snapshot(self):
        """Every file, folder and link outside the data folder, with its mode."""
        paths = [path for path in self.home.rglob("*") if self.data not in (path, *path.parents)]
        return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "Zoë O'Dev $HOME")
