"""The `atlaso` command."""

import os
import sys

from atlaso.cli import table
from atlaso.cli.common import Aborted, warn
from atlaso.cli.plain_calls import plain_call
from atlaso.errors import AtlasoError
from atlaso.system import shell


def main() -> None:
    shell.prepare_streams()
    words = sys.argv[1:]
    try:
        if words and words[0] in table.PLACES and (call := plain_call(table.load(words[0]), words[1:])):
            call()
        else:
            from atlaso.cli import parser

            parser.run(words)
    except Aborted:
        sys.exit("Aborted.")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # as in `atlaso export | head`; the flush at exit would fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except AtlasoError as error:
        warn(str(error))
        sys.exit(1)
    except OSError as error:
        warn(
            f"{error.filename}: {error.strerror}; check the path and its permissions" if error.filename else str(error)
        )
        sys.exit(1)
