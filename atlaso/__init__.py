"""One long-term memory for every coding agent you use.

The public Python API is the names in `__all__`, the exceptions in `atlaso.errors`, and `atlaso.capture.scrub`.
Every other module and name is private and may change in any release.
"""

__version__ = "0.2.0"
__all__ = ["AtlasoError", "Client", "Record", "__version__"]

# Every hook runs this file, so it imports nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from atlaso.client.public import Client
    from atlaso.errors import AtlasoError
    from atlaso.records import Record

_HOMES = {"AtlasoError": "atlaso.errors", "Client": "atlaso.client.public", "Record": "atlaso.records"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'atlaso' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_HOMES[name]), name)
