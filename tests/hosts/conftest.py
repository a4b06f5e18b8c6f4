from tests.hooks.conftest import bench

__all__ = ["bench"]
