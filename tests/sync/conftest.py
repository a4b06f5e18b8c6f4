import itertools
import socket
import sys
from contextlib import ExitStack, closing

import pytest
import respx
from sqlalchemy import delete

from atlaso.brain.accounts.tables import attempts
from atlaso.brain.config import Config
from atlaso.hooks import entry
from tests.support.bench import bench  # noqa: F401
from tests.support.brain import LocalBrain, ServedBrain
from tests.support.sandbox import Sandbox
from tests.sync.rig import Device, Network, new_name


@pytest.fixture(scope="session")
def local_brain(tmp_path_factory):
    with closing(LocalBrain(str(tmp_path_factory.mktemp("brain") / "brain.db"), Config(rate_limit=0))) as brain:
        yield brain


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with closing(ServedBrain(tmp_path_factory.mktemp("served")).start()) as brain:
        yield brain


@pytest.fixture
def dead_url():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def network(local_brain, dead_url):
    with local_brain.database.write() as conn:  # every test signs in from the same address
        conn.execute(delete(attempts))
    wire = Network(local_brain, dead_url)
    with respx.mock(assert_all_called=False) as router:
        router.route().mock(side_effect=wire)
        yield wire


@pytest.fixture
def ada(local_brain):
    return local_brain.user(new_name())


@pytest.fixture
def bo(local_brain):
    return local_brain.user(new_name())


@pytest.fixture
def new_device(tmp_path, network):
    numbers = itertools.count()
    with ExitStack() as stack:
        yield lambda **env: stack.enter_context(closing(Device(tmp_path / f"data-{next(numbers)}", network, **env)))


@pytest.fixture
def device(new_device, ada):
    return new_device().connect(ada)


class Machine(Sandbox):
    """Its hooks run the entry as the launcher does, so that they need no `setup`, which would sign in."""

    def hook_command(self, tool, event):
        return [sys.executable, "-I", "-S", entry.__file__, str(self.data), tool, event]


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path / "machine") as made:
        yield made
