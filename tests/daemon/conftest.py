import pytest


@pytest.fixture
def box(box):
    return box.setup("cursor", "claude-code")
