"""The daemon's record of its own faults, and of the embedded brain's."""

import logging
import sys
import time
import traceback

from atlaso.errors import AtlasoError
from atlaso.hooks import debug_log
from atlaso.records import timestamp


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


class BrainLog(logging.Handler):
    """Where the embedded brain's warnings go. They hold no stored text."""

    def __init__(self, folder: str) -> None:
        super().__init__(logging.WARNING)
        self._folder = folder

    def emit(self, record: logging.LogRecord) -> None:
        debug_log.append(self._folder, "daemon", f"{timestamp(record.created)} {record.getMessage()}")
