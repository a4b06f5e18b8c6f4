"""Finding memories: by keyword at once, and by meaning when the model has embedded them."""

from collections.abc import Sequence

from sqlalchemy import Connection

from atlaso.brain.db.database import Database
from atlaso.brain.download import Folder
from atlaso.brain.retrieval import catalog, replacement
from atlaso.brain.retrieval.index.postgres import PostgresIndex
from atlaso.brain.retrieval.index.sqlite import SqliteIndex
from atlaso.brain.retrieval.indexer import Indexer
from atlaso.brain.retrieval.search import Query, Search
from atlaso.recall.select import Selection, needs_no_search
from atlaso.records import MANUAL, Record

__all__ = ["Query", "Retrieval"]


class Retrieval(Indexer):
    """Keeps the indexes in step with the memories, and searches them."""

    def __init__(self, database: Database, models_folder: Folder, model_name: str) -> None:
        index = PostgresIndex() if database.is_postgres else SqliteIndex()
        super().__init__(database, index, models_folder, model_name)

    def start(self) -> None:
        catalog.catch_up(self._database, self._index)
        super().start()

    def added(self, conn: Connection, rows: Sequence[catalog.Row]) -> None:
        """Indexes rows of `memories`, in the transaction that wrote them and holds their user's lock."""
        replacement.link(conn, self._index, catalog.add(conn, self._index, rows))

    def removed(self, conn: Connection, pks: Sequence[int]) -> None:
        """Takes rows out of the index, before they are changed or deleted."""
        catalog.remove(conn, self._index, list(pks))

    def compact(self) -> None:
        with self._database.write() as conn:
            self._index.compact(conn)

    def find_repeat(self, conn: Connection, user_id: str, item: catalog.Row) -> int | None:
        """Gives the `pk` of the current note that this row, not yet stored, only says again."""
        if item.get("restored") or MANUAL in item["tags"]:
            return None
        space = catalog.find_space(conn, catalog.Place.of({**item, "user_id": user_id}))
        return replacement.repeated(conn, space, item["text"], item["kind"]) if space else None

    def find_quotes(self, conn: Connection, note: catalog.Row) -> list[int]:
        """Gives the `pk` of every record that shares enough words with one of the note's sentences to mention it."""
        return catalog.sharing_words(conn, self._index, note)

    def search(self, user_id: str, query: Query) -> list[Record]:
        with self.searching(), self._database.read() as conn:
            return Search(conn, self._index, self.encoder, user_id, query).best_first()

    def for_prompt(self, user_id: str, query: Query) -> Selection:
        if needs_no_search(query.text):
            return Selection([], [])
        with self.searching(), self._database.read() as conn:
            return Search(conn, self._index, self.encoder, user_id, query).for_prompt()
