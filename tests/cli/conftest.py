import uuid

import pytest

from tests.support.first_run import StandInModel
from tests.support.sandbox import Sandbox


class Shell:
    """A user's shell in a new project and bank of a shared sandbox, since starting a brain takes seconds."""

    def __init__(self, box):
        self.box, self.bank = box, uuid.uuid4().hex
        self.folder, self.project = box.project(f"acme/{self.bank}"), f"git.example.test/acme/{self.bank}"

    def run(self, *args, **options):
        return self.box.run(*args, **{"cwd": self.folder, "ATLASO_BANK": self.bank, **options})

    def json(self, *args, **options):
        return self.box.json(*args, **{"cwd": self.folder, "ATLASO_BANK": self.bank, **options})

    def texts(self, *args, **options):
        return [record["text"] for record in self.json(*args, **options)]

    def refusal(self, *args, **options):
        done = self.run(*args, check=False, **options)
        assert done.returncode == 1 and "Traceback" not in done.stderr
        return done.stderr

    def chat(self, tool="claude-code"):
        return self.box.chat(tool, self.folder, ATLASO_BANK=self.bank)


@pytest.fixture(scope="module")
def shared_box(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("shared")) as box:
        yield box.setup("cursor", "claude-code")


@pytest.fixture
def shell(shared_box):
    return Shell(shared_box)


@pytest.fixture
def stand_in(box):
    """A model on loopback, which `llm_url` names."""
    with StandInModel() as model:
        model.configure(box)
        yield model
