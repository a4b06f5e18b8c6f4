"""What the commands of `atlaso admin` share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from atlaso.errors import NotFound

if TYPE_CHECKING:
    from atlaso.brain.db.database import Database

Name = Annotated[str, Argument(help="The user's name.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
Url = Annotated[
    str | None, Option("--database", envvar="ATLASO_DATABASE", help="The database that `atlaso serve` uses.")
]


@contextmanager
def opened(url: str | None, create: bool = False) -> Iterator["Database"]:
    from atlaso.brain.db.database import database_url, open_database, sqlite_file

    if not create and (file := sqlite_file(database_url(url))) and not file.exists():
        raise NotFound(f"there is no brain at {file}; give the --database that `atlaso serve` uses")
    with closing(open_database(url)) as database:
        yield database
