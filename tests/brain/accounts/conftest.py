import time

import pytest

from tests.support.brain import ada, brain, database, database_url  # noqa: F401


@pytest.fixture
def later(monkeypatch):
    """`later(seconds)` moves the clock on."""

    def move(seconds):
        earlier = time.time
        monkeypatch.setattr(time, "time", lambda: earlier() + seconds)

    return move
