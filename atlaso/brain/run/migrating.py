"""A served brain migrates in a child process, since Alembic would stay in its memory for good."""

import subprocess
import sys
from contextlib import closing

from atlaso.brain.db.database import Database, open_database
from atlaso.errors import AtlasoError, StorageError


def migrate(url: str) -> None:
    with closing(Database(url)) as database:
        if database.is_current():
            return
    # The URL may hold a password, so it is no argument.
    command = [sys.executable, "-P", "-X", "utf8", "-m", __name__]
    done = subprocess.run(command, input=url, stdout=subprocess.PIPE, encoding="utf-8", errors="surrogateescape")
    if done.returncode:
        raise StorageError(done.stdout or f"{database.name} could not be migrated, and was left as it is")


if __name__ == "__main__":
    try:
        open_database(sys.stdin.read()).close()
    except AtlasoError as error:
        print(error, end="")
        sys.exit(1)
