"""Full-text search for terms, and pgvector for vectors.

A small space's vectors are compared exactly, and a large one gets an approximate index of its own. One index over the
whole table would fill its candidate list with other people's rows, and a small user would get nothing.
"""

import logging
import threading
import time
from collections.abc import Sequence

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from atlaso.brain.retrieval.index import Embedded, IndexedTerms, Vectors

LARGE = 10_000  # records, from which a space gets an index. It keeps it down to half as many
MOST_INDEXES = 200  # each slows the planning of every search a little
LOOK_EVERY_SECONDS = 300
# Prompts are unlike notes, so finding 0.98 of their nearest takes a denser graph and a wider search than is usual.
GRAPH, BREADTH = "m = 32, ef_construction = 128", 150

log = logging.getLogger(__name__)

_SPACES_APART = 8  # a search of more, as across projects, is exact
_CLAIMS = 0x61746C73  # the class of our advisory locks
# Sorting would read every row of a common word, so any of them will do. MATERIALIZED hides the limit from the planner,
# which might else read the whole table in search of a rare one.
_POSTINGS = """SELECT ARRAY(
    WITH found AS MATERIALIZED (SELECT entry FROM index_terms WHERE terms @@ asked.query)
    SELECT entry FROM found LIMIT %s
) FROM unnest(%s::tsquery[]) WITH ORDINALITY AS asked (query, place) ORDER BY place"""
# Rows of another width are left from a model that is being changed at this moment.
_COSINES = """SELECT entry, 1 - min(vector <=> asked) FROM index_vectors, unnest(%s::halfvec[]) AS asked
    WHERE entry = ANY(%s::bigint[]) AND vector_dims(vector) = %s GROUP BY entry"""
_EXACTLY_NEAREST = """SELECT entry FROM index_vectors WHERE {} = ANY(%s::bigint[]) AND vector_dims(vector) = %s
    ORDER BY vector <=> (SELECT %s::halfvec) LIMIT %s"""
_OWN_INDEXES = """SELECT relname, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = 'index_vectors'::regclass AND starts_with(relname, 'index_vectors_near_')"""


class PostgresIndex:
    def __init__(self) -> None:
        self._building, self._next_look = threading.Thread(), 0.0

    def add_terms(self, conn: Connection, documents: Sequence[IndexedTerms]) -> None:
        rows = [(entry, [f"{space}x{term}" for term in terms]) for entry, space, terms in documents]
        conn.exec_driver_sql("INSERT INTO index_terms (entry, terms) VALUES (%s, array_to_tsvector(%s::text[]))", rows)

    def remove_terms(self, conn: Connection, documents: Sequence[IndexedTerms]) -> None:
        entries = [document.entry for document in documents]
        conn.exec_driver_sql("DELETE FROM index_terms WHERE entry = ANY(%s::bigint[])", (entries,))

    def clear_terms(self, conn: Connection) -> None:
        conn.exec_driver_sql("DELETE FROM index_terms")

    def compact(self, conn: Connection) -> None:
        """That is up to the server's vacuum."""

    def postings(self, conn: Connection, spaces: Sequence[int], terms: Sequence[str], most: int) -> list[list[int]]:
        queries = [" | ".join(f"'{space}x{term}'" for space in spaces) for term in terms]
        return list(conn.exec_driver_sql(_POSTINGS, (most, queries)).scalars())

    def add_vectors(self, conn: Connection, embedded: Sequence[Embedded]) -> None:
        rows = [(entry, space, _literal(vector)) for entry, space, vectors in embedded for vector in vectors]
        if rows:
            conn.exec_driver_sql("INSERT INTO index_vectors (entry, space, vector) VALUES (%s, %s, %s::halfvec)", rows)

    def nearest(
        self, conn: Connection, spaces: Sequence[int], vector: Vectors, count: int, among: list[int] | None
    ) -> list[int]:
        width = len(vector)
        if among is not None or len(spaces) > _SPACES_APART:
            column, keys = ("space", spaces) if among is None else ("entry", among)
            exact = conn.exec_driver_sql(_EXACTLY_NEAREST.format(column), (keys, width, _literal(vector), count))
            return list(exact.scalars())
        # Each is spelled as its index is, for a space that has one.
        of_each_space = " UNION ALL ".join(
            f"(SELECT entry, vector::halfvec({width}) <=> (SELECT asked FROM query) AS distance FROM index_vectors "
            f"WHERE space = {space:d} AND vector_dims(vector) = {width} ORDER BY distance LIMIT {count:d})"
            for space in spaces
        )
        breadth = min(max(count, BREADTH), 1_000)
        found = conn.exec_driver_sql(
            "WITH query AS MATERIALIZED (SELECT %s::halfvec AS asked, set_config('hnsw.ef_search', %s, true)) "
            f"SELECT entry FROM ({of_each_space}) AS near ORDER BY distance LIMIT {count:d}",
            (_literal(vector), str(breadth)),
        )
        return list(found.scalars())

    def cosines(self, conn: Connection, entries: list[int], vectors: Sequence[Vectors]) -> dict[int, float]:
        asked = [_literal(vector) for vector in vectors]
        return dict(conn.exec_driver_sql(_COSINES, (asked, entries, len(vectors[0]))).all())

    def warm(self, conn: Connection, width: int, *, is_idle: bool) -> None:
        if is_idle and not self._building.is_alive() and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_EVERY_SECONDS
            self._building = threading.Thread(target=_build, args=(conn.engine, width), name="atlaso-hnsw", daemon=True)
            self._building.start()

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
                conn.exec_driver_sql("SET maintenance_work_mem = '256MB'; SET lock_timeout = 0")
                # Parallel workers would need that memory shared, and a container has little of it.
                conn.exec_driver_sql("SET max_parallel_maintenance_workers = 0")
                index_large_spaces(conn, width)
    except SQLAlchemyError as error:
        log.warning("a large project is searched without a vector index for now (%s)", type(error).__name__)


def _literal(vector: Vectors) -> str:
    return str(vector.tolist())
