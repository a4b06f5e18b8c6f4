import json

import pytest

from atlaso.capture.close import close_due
from atlaso.hooks.handler import Call, handle
from atlaso.records import EMBEDDED
from atlaso.store import Store
from atlaso.store.account import Account
from tests.support.sandbox import Sandbox


class Bench(Sandbox):
    """Runs the hooks' handler in this process, on a real store and with no brain, as the fallback does."""

    def __init__(self, root):
        super().__init__(root)
        self.store = Store(str(self.data))
        self.outbox = self.store.outbox(Account(EMBEDDED))

    def fire(self, tool, event, stdin, **env):
        output = handle(Call(tool, event, self.env | env, json.loads(stdin)), self.store).output
        return json.loads(output or "{}")

    def queued(self, kind="note"):
        close_due(self.store, everything=True)
        return [record for record in self.outbox.records() if record["kind"] == kind]

    def texts(self, kind="note"):
        return [record["text"] for record in self.queued(kind)]


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path / "bench")
    with bench.store:
        yield bench
