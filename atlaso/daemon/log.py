"""The daemon's record of its own bugs."""

import sys
import time
import traceback

from atlaso.errors import AtlasoError
from atlaso.hooks import debug_log
from atlaso.models import timestamp


def log_failure(folder: str, what: str) -> None:
    """Logs the exception being handled. The message of an unforeseen one may quote a note, so it is left out."""
    error = sys.exception()
    cause = (
        f"{type(error).__name__}: {error}"
        if isinstance(error, AtlasoError | OSError | ImportError)
        else type(error).__name__
    )
    places = "".join(traceback.format_tb(error.__traceback__ if error else None))
    debug_log.append(folder, "daemon", f"{timestamp(time.time())} {what} failed with {cause}\n{places}")
