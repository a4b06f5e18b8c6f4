"""Making the large imports of a command or the daemon cheaper."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quickly() -> Iterator[None]:
    """Keeps the garbage collector off what the block loads, then and later, since all of it stays in use."""
    # httpx imports its own command, and with it click, rich and pygments. It does without if that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
