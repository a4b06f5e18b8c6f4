import pytest

from tests.support.sandbox import Sandbox


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("mcp")) as box:
        yield box.setup("cursor", "claude-code")


@pytest.fixture
def anyio_backend():
    return "asyncio"
