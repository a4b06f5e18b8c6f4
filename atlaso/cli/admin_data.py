"""`atlaso admin backup`, `restore` and `move`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from atlaso.cli.common import confirm, count, say
from atlaso.errors import BadInput

Url = Annotated[
    str | None,
    Option("--database", envvar="ATLASO_DATABASE", help="The SQLite file that `atlaso serve` uses."),
]


def backup(file: Annotated[Path, Argument(help="The new file to write.")], url: Url = None) -> None:
    """Copy an SQLite brain to one file. The brain may be running."""
    from atlaso.brain.run import backups

    memories = backups.back_up(backups.sqlite_path(url), file.expanduser())
    say(f"Backed up {count(memories, 'memory')} to {file}.")


def restore(
    file: Annotated[Path, Argument(help="A file from `atlaso admin backup`.")],
    url: Url = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Replace an existing database without asking.")] = False,
) -> None:
    """Put a backup in the place of an SQLite brain, which must be stopped."""
    from atlaso.brain.run import backups

    target = backups.sqlite_path(url)
    if target.exists() and not confirm(f"Replace {target}?", yes, default=False):
        raise BadInput(f"{target} exists and was left as it is; add --yes to replace it")
    restored = backups.restore(file.expanduser(), target)
    say(f"Restored {count(restored.memories, 'memory')} to {target}.")
    if restored.set_aside:
        say(f"The database that was there is now {restored.set_aside}. Delete it once you are satisfied.")
    say("As devices sync, they give back later memories and repeat the later forgets and revocations that they know.")
    say("Any other change since the backup is undone, such as a sign-out, a password or a team's members: repeat it.")


def move(to: Annotated[str, Argument(help="The postgresql:// URL of an empty database.")], url: Url = None) -> None:
    """Copy a stopped SQLite brain into PostgreSQL. Devices stay signed in."""
    from atlaso.brain.run import backups, to_postgres

    source = backups.sqlite_path(url)
    copied = to_postgres.move(source, to)
    say(f"Copied {count(copied['users'], 'user')} and {count(copied['memories'], 'memory')}.")
    say(f"Now give that URL to `atlaso serve --database`. {source} is still there; delete it once you are satisfied.")
