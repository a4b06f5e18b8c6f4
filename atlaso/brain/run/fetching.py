"""A served brain fetches its model in a child process, since the hub's client and a trial load would stay in memory."""

import logging
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

from atlaso.brain.download import fetch_model
from atlaso.errors import AtlasoError, Unavailable
from atlaso.system import files

RETRY_SECONDS = 600
_TRY_LATER = 75  # the child's exit status, as in sysexits.h

log = logging.getLogger(__name__)


def fetch(model: str, models_folder: str, stopping: threading.Event) -> bool:
    """Tries until the model is here, cannot be had, or the brain stops. True in the first case."""
    log.info("fetching the embedding model %s; recall works by keyword until it is here", model)
    command = [sys.executable, "-P", "-m", __name__, model, models_folder]
    while not stopping.is_set():
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, encoding="utf-8") as child:
            while child.poll() is None:
                if stopping.wait(0.1):
                    child.kill()
                    return False
            cause = child.communicate()[0].strip()
        if child.returncode != _TRY_LATER:
            if child.returncode:
                log.warning("%s", cause or "the embedding model could not be fetched")
            return not child.returncode
        log.warning("%s; trying again in %d minutes", cause.rpartition(";")[0], RETRY_SECONDS // 60)
        stopping.wait(RETRY_SECONDS)
    return False


if __name__ == "__main__":
    from filelock import FileLock

    try:
        with ExitStack() as held:
            with suppress(OSError):  # a folder that cannot be written is for `fetch_model` to report
                files.make_folder(sys.argv[2])
                held.enter_context(FileLock(os.path.join(sys.argv[2], "fetch.lock")))  # workers take turns
            fetch_model(sys.argv[1], sys.argv[2])
    except AtlasoError as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        sys.exit(_TRY_LATER if isinstance(error, Unavailable) else 1)
