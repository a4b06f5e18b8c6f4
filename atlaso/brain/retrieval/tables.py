"""The tables that both databases share. All but `once_replaced` can be rebuilt from `memories`."""

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    literal_column,
    select,
)

from atlaso.brain.db.schema import RowKey, memories, metadata

UNEMBEDDED = 0


def _link(name: str, target: str, primary_key: bool = False) -> Column[int]:
    return Column(name, RowKey, ForeignKey(target, ondelete="CASCADE"), primary_key=primary_key, nullable=False)


# One row: how the stored terms and vectors were made. Each change of model starts a generation.
state = Table(
    "index_state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("terms_version", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("generation", Integer, nullable=False),
)

# A space is the records that are always searched together. Both indexes are keyed by it, so that neither the cost
# nor the result of a search depends on anyone else's records.
spaces = Table(
    "index_spaces",
    metadata,
    Column("id", RowKey, primary_key=True),
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
    Column("bank", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("project", Text, nullable=False),
    Column("layer", Text, nullable=False, server_default="notes"),
    Column("size", BigInteger, nullable=False),
    Index("index_spaces_by_place", "user_id", "bank", "scope", "project", "layer", unique=True),
    sqlite_autoincrement=True,
)

# One version of one memory's text. An edit makes a new entry, so work on the old text cannot be saved under it.
entries = Table(
    "index_entries",
    metadata,
    Column("id", RowKey, primary_key=True),
    _link("pk", "memories.pk"),
    _link("space", "index_spaces.id"),
    Column("generation", Integer, nullable=False),  # of its vectors
    Column("gist", BigInteger, nullable=False),  # equal for repeats
    Column("thread", BigInteger),  # equal within a session
    Column("place", Integer),  # within the thread
    Column("terms", Text, nullable=False),
    Index("index_entries_by_memory", "pk", unique=True),
    Index("index_entries_by_space", "space", "generation", "id"),
    Index("index_entries_by_generation", "generation", "space"),
    Index("index_entries_by_gist", "space", "gist"),
    Index("index_entries_by_thread", "thread", "place"),
    sqlite_autoincrement=True,
)

INDEXED_MEMORIES = select(memories, entries.c.id.label("entry"), *entries.c["space", "thread", "place", "terms"]).join(
    entries
)

# A memory that is listed here and has no successor was brought back by its user, and is left alone from then on.
once_replaced = Table("once_replaced", metadata, _link("pk", "memories.pk", primary_key=True))


def unindexed(column: ColumnElement[int]) -> ColumnElement[int]:
    """Gives the same number, in a form that no planner will look rows up by."""
    return column + literal_column("0")
