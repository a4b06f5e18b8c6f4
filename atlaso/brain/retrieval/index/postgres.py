"""Full-text search for terms, and pgvector for vectors.

Vectors are compared exactly, within the spaces searched. An approximate index over the whole table would fill its
candidate list with other people's rows before the filter is applied, and a small user would get nothing.
"""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from atlaso.brain.retrieval.index.protocol import Document, Embedded, Ids, Vectors, keyed

_CLAIMS = 0x61746C73  # the class of our advisory locks
# `entry + 0`, or the planner may walk the whole primary key backwards in search of a rare term.
_POSTINGS = (
    "SELECT array_to_string(ARRAY(SELECT entry FROM index_terms WHERE terms @@ asked.query "
    "ORDER BY entry + 0 DESC LIMIT %s), ',') FROM unnest(%s::text[]::tsquery[]) "
    "WITH ORDINALITY AS asked (query, place) ORDER BY place"
)
# Rows of another width are left from a model that is being changed at this moment.
_COMPARABLE = "vector_dims(vector) = %(width)s"


class PostgresIndex:
    def add_terms(self, conn: Connection, documents: Sequence[Document]) -> None:
        conn.exec_driver_sql(
            "INSERT INTO index_terms (entry, terms) SELECT entry, array_to_tsvector(string_to_array(terms, ' ')) "
            "FROM unnest(%s::bigint[], %s::text[]) AS given (entry, terms)",
            (
                [document.entry for document in documents],
                [" ".join(keyed(space, term) for term in terms) for _, space, terms in documents],
            ),
        )

    def remove_terms(self, conn: Connection, documents: Sequence[Document]) -> None:
        entries = [document.entry for document in documents]
        conn.exec_driver_sql("DELETE FROM index_terms WHERE entry = ANY(%s::bigint[])", (entries,))

    def clear_terms(self, conn: Connection) -> None:
        conn.exec_driver_sql("DELETE FROM index_terms")

    def compact(self, conn: Connection) -> None:
        """Deleted rows are out of every query's reach; when their bytes go is up to the server's vacuum."""

    def postings(self, conn: Connection, spaces: Sequence[int], terms: Sequence[str], most: int) -> list[Ids]:
        queries = [" | ".join(f"'{keyed(space, term)}'" for space in spaces) for term in terms]
        lists = conn.exec_driver_sql(_POSTINGS, (most, queries)).scalars()
        return [np.fromstring(entries, dtype=np.int64, sep=",")[::-1] for entries in lists]

    def add_vectors(self, conn: Connection, embedded: Sequence[Embedded]) -> None:
        if rows := [(entry, space, _literal(vector)) for entry, space, vectors in embedded for vector in vectors]:
            conn.exec_driver_sql("INSERT INTO index_vectors (entry, space, vector) VALUES (%s, %s, %s::halfvec)", rows)

    def clear_vectors(self, conn: Connection) -> None:
        conn.exec_driver_sql("DELETE FROM index_vectors")

    def nearest(
        self, conn: Connection, spaces: Sequence[int], vector: Vectors, count: int, among: Ids | None
    ) -> list[int]:
        column, keys = ("space", list(spaces)) if among is None else ("entry", among.tolist())
        rows = conn.exec_driver_sql(
            f"SELECT entry FROM index_vectors WHERE {column} = ANY(%(keys)s::bigint[]) AND {_COMPARABLE} "
            "ORDER BY vector <=> (SELECT %(vector)s::halfvec) LIMIT %(count)s",
            {"keys": keys, "width": len(vector), "vector": _literal(vector), "count": count},
        )
        return list(rows.scalars())

    def warm(self, conn: Connection, width: int, space: int | None = None) -> None:
        """A brain holds nothing of this index."""

    def cosines(self, conn: Connection, entries: Sequence[int], vectors: Sequence[Vectors]) -> dict[int, float]:
        rows = conn.exec_driver_sql(
            "SELECT entry, 1 - min(vector <=> asked) FROM index_vectors, "
            "unnest(%(vectors)s::text[]::halfvec[]) AS asked "
            f"WHERE entry = ANY(%(keys)s::bigint[]) AND {_COMPARABLE} GROUP BY entry",
            {"keys": list(entries), "width": len(vectors[0]), "vectors": list(map(_literal, vectors))},
        )
        return {entry: cosine for entry, cosine in rows}  # noqa: C416 (a result has `keys`, so `dict` misreads it)

    def claim(self, conn: Connection, space: int) -> bool:
        # The server drops the lock when a brain dies or freezes, and another takes the work over.
        conn.exec_driver_sql("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10min'")
        claim = "SELECT pg_try_advisory_xact_lock(%s::int, %s::int)"
        return bool(conn.exec_driver_sql(claim, (_CLAIMS, space % 2**31)).scalar())


def _literal(vector: Vectors) -> str:
    return str(vector.tolist())
