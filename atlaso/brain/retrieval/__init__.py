"""Finding memories: by keyword at once, and by meaning when the model has embedded them."""

from collections.abc import Sequence

from sqlalchemy import Connection

from atlaso.brain.db.database import Database
from atlaso.brain.retrieval import catalog, replacement
from atlaso.brain.retrieval.download import Folder
from atlaso.brain.retrieval.index import Index
from atlaso.brain.retrieval.index.postgres import PostgresIndex
from atlaso.brain.retrieval.index.sqlite import SqliteIndex
from atlaso.brain.retrieval.indexer import Indexer
from atlaso.brain.retrieval.search import searching
from atlaso.brain.retrieval.search.query import Hit, Query
from atlaso.recall.select import Selection
from atlaso.records import MANUAL

__all__ = ["Hit", "Query", "Retrieval"]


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

    def added(self, conn: Connection, rows: Sequence[catalog.Row]) -> None:
        """Index rows of `memories`, in the transaction that wrote them and holds their user's lock."""
        for (user_id, space), keys in catalog.add(conn, self._index, rows).items():
            replacement.Judge(conn, self._index, user_id, space).link(keys)

    def removed(self, conn: Connection, user_id: str, pks: Sequence[int]) -> None:
        """Take rows out of the index, before they are changed or deleted."""
        catalog.remove(conn, self._index, list(pks))

    def compact(self) -> None:
        with self._database.write() as conn:
            self._index.compact(conn)

    def find_repeat(self, conn: Connection, user_id: str, item: catalog.Row) -> int | None:
        """The `pk` of the current note that this row, not yet stored, only says again."""
        space = catalog.find_space(conn, catalog.Place.of({**item, "user_id": user_id}))
        if space is None or item.get("restored") or MANUAL in item["tags"]:
            return None
        same = replacement.Judge(conn, self._index, user_id, space).repeated(item["text"], item["kind"])
        return same.pk if same else None

    def find_quotes(self, conn: Connection, note: catalog.Row) -> list[int]:
        """The `pk` of every record that shares enough words with one of the note's sentences to mention it."""
        return catalog.sharing_words(conn, self._index, note)

    def search(self, user_id: str, query: Query) -> list[Hit]:
        with self._indexer.searching(), self._database.read() as conn:
            return searching.search(conn, self._index, self._indexer.encoder, user_id, query)

    def for_prompt(self, user_id: str, query: Query) -> Selection:
        with self._indexer.searching(), self._database.read() as conn:
            return searching.select_for_prompt(conn, self._index, self._indexer.encoder, user_id, query)
