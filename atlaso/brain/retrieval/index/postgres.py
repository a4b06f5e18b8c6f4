"""Full-text search for terms, and pgvector for vectors.

A small space's vectors are compared exactly, and a large one gets an approximate index of its own. One index over the
whole table would fill its candidate list with other people's rows, and a small user would get nothing.
"""

import logging
import threading
import time
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from atlaso.brain.retrieval.index.protocol import Embedded, Ids, IndexedTerms, Vectors, keyed

LARGE = 10_000  # records, from which a space gets an index. It keeps it down to half as many
MOST_INDEXES = 200  # each slows the planning of every search a little
LOOK_EVERY_SECONDS = 300
# Prompts are unlike notes, so finding 0.98 of their nearest takes a denser graph and a wider search than is usual.
GRAPH, BREADTH = "m = 32, ef_construction = 128", 150

log = logging.getLogger(__name__)

_SPACES_APART = 8  # a search of more, as across projects, is exact
_OWN_INDEXES = (
    "SELECT relname, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid "
    "WHERE indrelid = 'index_vectors'::regclass AND starts_with(relname, 'index_vectors_near_')"
)
_NUMERALS = [str(value) for value in np.arange(256, dtype=np.uint8).view(np.int8)]  # by the byte
_CLAIMS = 0x61746C73  # the class of our advisory locks
# Sorting would read every row of a common word, so any of them will do. MATERIALIZED hides the limit from the planner,
# which might else read the whole table in search of a rare one.
_POSTINGS = (
    "SELECT ARRAY(WITH found AS MATERIALIZED (SELECT entry FROM index_terms "
    "WHERE terms @@ asked.query) SELECT entry FROM found LIMIT %s) FROM unnest(%s::tsquery[]) "
    "WITH ORDINALITY AS asked (query, place) ORDER BY place"
)
_ADD_VECTORS = (
    "INSERT INTO index_vectors (entry, space, vector) SELECT * FROM unnest(%s::bigint[], %s::bigint[], %s::halfvec[])"
)
# Rows of another width are left from a model that is being changed at this moment.
_COMPARABLE = "vector_dims(vector) = %(width)s"


class _CommonWords:
    """Keeps the lists that were cut short. The server reads all of a word's holders to give some, and any will do."""

    MOST_ENTRIES, SECONDS = 1_000_000, 300  # 8 MB

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._lists: dict[tuple[str, int], Ids] = {}
        self._entries, self._until = 0, time.monotonic() + self.SECONDS

    def known(self, queries: Sequence[str], most: int) -> dict[str, list[int]]:
        if self._entries > self.MOST_ENTRIES or time.monotonic() > self._until:
            self.clear()
        lists = self._lists
        return {query: lists[query, most].tolist() for query in queries if (query, most) in lists}

    def note(self, query: str, most: int, entries: list[int]) -> None:
        if len(entries) == most:
            self._lists[query, most] = np.array(entries, np.int64)
            self._entries += most


class PostgresIndex:
    def __init__(self) -> None:
        self._building, self._next_look = threading.Thread(), 0.0
        self._common = _CommonWords()

    def add_terms(self, conn: Connection, documents: Sequence[IndexedTerms]) -> None:
        conn.exec_driver_sql(
            "INSERT INTO index_terms (entry, terms) SELECT entry, array_to_tsvector(string_to_array(terms, ' ')) "
            "FROM unnest(%s::bigint[], %s::text[]) AS given (entry, terms)",
            (
                [document.entry for document in documents],
                [" ".join(keyed(space, term) for term in terms) for _, space, terms in documents],
            ),
        )

    def remove_terms(self, conn: Connection, documents: Sequence[IndexedTerms]) -> None:
        entries = [document.entry for document in documents]
        self._common.clear()
        conn.exec_driver_sql("DELETE FROM index_terms WHERE entry = ANY(%s::bigint[])", (entries,))

    def clear_terms(self, conn: Connection) -> None:
        conn.exec_driver_sql("DELETE FROM index_terms")

    def compact(self, conn: Connection) -> None:
        """Deleted rows are out of every query's reach; when their bytes go is up to the server's vacuum."""

    def postings(self, conn: Connection, spaces: Sequence[int], terms: Sequence[str], most: int) -> list[list[int]]:
        queries = [" | ".join(f"'{keyed(space, term)}'" for space in spaces) for term in terms]
        lists = self._common.known(queries, most)
        if rest := [query for query in queries if query not in lists]:
            for query, (entries,) in zip(rest, conn.exec_driver_sql(_POSTINGS, (most, rest)), strict=True):
                self._common.note(query, most, lists.setdefault(query, entries))
        return [lists[query] for query in queries]

    def add_vectors(self, conn: Connection, embedded: Sequence[Embedded]) -> None:
        if rows := [(entry, space, _literal(vector)) for entry, space, vectors in embedded for vector in vectors]:
            conn.exec_driver_sql(_ADD_VECTORS, tuple(list(column) for column in zip(*rows, strict=True)))

    def clear_vectors(self, conn: Connection) -> None:
        conn.exec_driver_sql("DELETE FROM index_vectors")

    def nearest(
        self,
        conn: Connection,
        spaces: Sequence[int],
        vector: Vectors,
        count: int,
        among: Ids | None,
        size: int | None = None,
    ) -> list[int]:
        is_small = size is not None and size < LARGE // 2
        if among is None and not is_small and len(spaces) <= _SPACES_APART:
            # Spelled as its index is, for a space that has one.
            each = (
                f"(SELECT entry, vector::halfvec({len(vector)}) <=> (SELECT asked FROM query) AS distance "
                f"FROM index_vectors WHERE space = {space:d} AND vector_dims(vector) = {len(vector)} "
                f"ORDER BY distance LIMIT {count:d})"
                for space in spaces
            )
            found = f"SELECT entry FROM ({' UNION ALL '.join(each)}) AS near ORDER BY distance LIMIT {count:d}"
            breadth = f"set_config('hnsw.ef_search', '{min(max(count, BREADTH), 1_000):d}', true)"
            asked = f"WITH query AS MATERIALIZED (SELECT %s::halfvec AS asked, {breadth}) {found}"
            return [entry for (entry,) in conn.exec_driver_sql(asked, (_literal(vector),))]
        column, keys = ("space", list(spaces)) if among is None else ("entry", among.tolist())
        rows = conn.exec_driver_sql(
            f"SELECT entry FROM index_vectors WHERE {column} = ANY(%(keys)s::bigint[]) AND {_COMPARABLE} "
            "ORDER BY vector <=> (SELECT %(vector)s::halfvec) LIMIT %(count)s",
            {"keys": keys, "width": len(vector), "vector": _literal(vector), "count": count},
        )
        return [entry for (entry,) in rows]

    def warm(self, conn: Connection, width: int, space: int | None = None) -> None:
        if space is None and not self._building.is_alive() and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_EVERY_SECONDS
            self._building = threading.Thread(target=_build, args=(conn.engine, width), name="atlaso-hnsw", daemon=True)
            self._building.start()

    def cosines(
        self, conn: Connection, spaces: Sequence[int], entries: Sequence[int], vectors: Sequence[Vectors]
    ) -> dict[int, float]:
        rows = conn.exec_driver_sql(
            "SELECT entry, 1 - min(vector <=> asked) FROM index_vectors, "
            "unnest(%(vectors)s::halfvec[]) AS asked "
            f"WHERE entry = ANY(%(keys)s::bigint[]) AND {_COMPARABLE} GROUP BY entry",
            {"keys": list(entries), "width": len(vectors[0]), "vectors": list(map(_literal, vectors))},
        )
        return dict(rows.all())

    def claim(self, conn: Connection, space: int) -> bool:
        # The server drops the lock when a brain dies or freezes, and another takes the work over.
        conn.exec_driver_sql("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10min'")
        claim = "SELECT pg_try_advisory_xact_lock(%s::int, %s::int)"
        return bool(conn.exec_driver_sql(claim, (_CLAIMS, space % 2**31)).scalar())


def index_large_spaces(conn: Connection, width: int, large: int = LARGE) -> None:
    """Gives each large space an HNSW index, and drops those of the others. Reads and writes go on meanwhile."""
    sized = "SELECT id, size FROM index_spaces WHERE size >= %s AND layer != 'history' ORDER BY size DESC LIMIT %s"
    sizes = conn.exec_driver_sql(sized, (large // 2, MOST_INDEXES)).all()
    kept = {f"index_vectors_near_{space}_{width}": (space, size) for space, size in sizes}
    existing: dict[str, bool] = dict(conn.exec_driver_sql(_OWN_INDEXES).all())
    for name, is_valid in existing.items():  # a build that was cut short leaves an invalid one
        if name not in kept or not is_valid:
            conn.exec_driver_sql(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
    for name, (space, size) in kept.items():
        if size >= large and not existing.get(name):
            conn.exec_driver_sql(
                f"CREATE INDEX CONCURRENTLY {name} ON index_vectors USING hnsw ((vector::halfvec({width})) "
                f"halfvec_cosine_ops) WITH ({GRAPH}) WHERE space = {space} AND vector_dims(vector) = {width}"
            )
            conn.exec_driver_sql("ANALYZE index_vectors")


def _build(engine: Engine, width: int) -> None:
    try:
        with engine.connect() as conn:
            conn.detach()  # closing it then ends its session, with the lock and the settings
            if conn.exec_driver_sql("SELECT pg_try_advisory_lock(%s::int, -1)", (_CLAIMS,)).scalar():
                # Parallel workers would need that memory shared, and a container has little of it.
                settings = (
                    "maintenance_work_mem = '256MB'",
                    "max_parallel_maintenance_workers = 0",
                    "lock_timeout = 0",
                )
                conn.exec_driver_sql("".join(f"SET {setting};" for setting in settings))
                index_large_spaces(conn, width)
    except SQLAlchemyError as error:
        log.warning("a large project is searched without a vector index for now (%s)", type(error).__name__)


def _literal(vector: Vectors) -> str:
    return f"[{','.join([_NUMERALS[byte] for byte in vector.tobytes()])}]"
