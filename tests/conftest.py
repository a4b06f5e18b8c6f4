import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.sandbox"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The embedding model is downloaded once a machine, not once a temporary home.
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))

OF_THE_REAL_USER = ("ATLASO_", "XDG_", "DBUS_", "CLAUDE_", "CODEX_", "CURSOR_", "CLINE_", "GEMINI_", "OPENCODE_")


@pytest.fixture(autouse=True)
def temporary_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(OF_THE_REAL_USER)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    return home
