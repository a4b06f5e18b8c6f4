from tests.install.conftest import machine
from tests.support.bench import bench

__all__ = ["bench", "machine"]
