import gc
import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.sandbox"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The embedding model is downloaded once a machine, not once a temporary home.
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))

OF_THE_REAL_USER = ("ATLASO_", "XDG_", "DBUS_", "CLAUDE_", "CODEX_", "CURSOR_", "CLINE_", "GEMINI_", "OPENCODE_")

# The other tests drive POSIX shells, signals and file modes.
FOR_WINDOWS = ("system/test_windows.py", "system/test_processes.py", "system/test_files.py", "system/test_shell.py")


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and so would every program that a test starts.
    if not hasattr(config, "workerinput"):  # workers inherit it
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk every module and test


def pytest_ignore_collect(collection_path, config):
    name = collection_path.as_posix().rpartition("/tests/")[2]
    if sys.platform != "win32":
        return name == FOR_WINDOWS[0] or None
    is_wanted = name.startswith(FOR_WINDOWS) or any(wanted.startswith(f"{name}/") for wanted in FOR_WINDOWS)
    return None if is_wanted or collection_path.name == "tests" or config.args_source.name == "ARGS" else True


@pytest.fixture(autouse=True)
def temporary_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(OF_THE_REAL_USER)]:
        monkeypatch.delenv(name)
    for name, folder in (("HOME", home), ("USERPROFILE", home), ("APPDATA", home / "AppData/Roaming")):
        monkeypatch.setenv(name, str(folder))
    return home
