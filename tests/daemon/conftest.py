import pytest

from tests.support.bench import bench

__all__ = ["bench"]


@pytest.fixture
def box(box):
    return box.setup("cursor", "claude-code")
