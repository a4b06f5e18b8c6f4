"""Finding memories: by keyword at once, and by meaning when the model has embedded them."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from atlaso.brain.database import Database
from atlaso.brain.retrieval import catalog, searching
from atlaso.brain.retrieval.index import Index
from atlaso.brain.retrieval.indexer import Indexer
from atlaso.brain.retrieval.model import Folder
from atlaso.brain.retrieval.postgres_index import PostgresIndex
from atlaso.brain.retrieval.query import Hit, Query, Ranked
from atlaso.brain.retrieval.repeats import gist
from atlaso.brain.retrieval.sqlite_index import SqliteIndex
from atlaso.brain.retrieval.tables import entries

__all__ = ["Hit", "Query", "Ranked", "Retrieval"]


class Retrieval:
    def __init__(self, database: Database, models_folder: Folder, model_name: str) -> None:
        self._database = database
        self._index: Index = PostgresIndex() if database.is_postgres else SqliteIndex()
        self._indexer = Indexer(database, self._index, models_folder, model_name)

    def start(self) -> None:
        catalog.catch_up(self._database, self._index)
        self._indexer.start()

    def close(self) -> None:
        self._indexer.close()

    def wake(self) -> None:
        """Call it after committing what was given to `added`."""
        self._indexer.wake()

    @property
    def busy(self) -> bool:
        return self._indexer.busy

    def state(self) -> dict[str, str]:
        return {"model": self._indexer.model_name, "state": self._indexer.state}

    def set_model(self, name: str) -> None:
        """Change the model, or notice that it has been fetched. Records are embedded again in the background."""
        self._indexer.set_model(name)

    def pending(self, user_id: str) -> int:
        """How many of the user's records wait for the model; 0 if there is none to wait for."""
        return self._indexer.pending(user_id)

    def added(self, conn: Connection, rows: Sequence[catalog.Row], restored: bool = False) -> None:
        """Index rows of `memories`, in the transaction that wrote them and holds their user's lock."""
        catalog.add(conn, self._index, rows)

    def removed(self, conn: Connection, user_id: str, pks: Sequence[int]) -> None:
        """Take rows out of the index, before they are changed or deleted."""
        catalog.remove(conn, self._index, list(pks))

    def purge(self) -> None:
        """Leave no word of a removed record in the index."""
        with self._database.write() as conn:
            self._index.purge(conn)

    def find_repeat(self, conn: Connection, user_id: str, item: catalog.Row) -> int | None:
        """The `pk` of the current note that this row, not yet stored, only says again."""
        space = catalog.find_space(conn, catalog.Place.of({**item, "user_id": user_id}))
        if space is None or item.get("restored") or "manual" in item["tags"]:
            return None
        same = select(entries.c.pk).where(entries.c.gist == gist(item["text"]) ^ space, entries.c.space == space)
        return conn.execute(same).scalar()

    def search(self, user_id: str, query: Query) -> Ranked:
        with self._indexer.giving_way(), self._database.read() as conn:
            return searching.search(conn, self._index, self._indexer.encoder, user_id, query)
