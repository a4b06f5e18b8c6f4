"""The keyword and vector indexes over memories."""

import sqlalchemy as sa
from alembic import op

from atlaso.errors import StorageError

revision = "0003"
down_revision = "0002"

_KEY = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _link(name: str, target: str, primary_key: bool = False) -> sa.Column[int]:
    return sa.Column(name, _KEY, sa.ForeignKey(target, ondelete="CASCADE"), primary_key=primary_key, nullable=False)


def upgrade() -> None:
    op.create_table(
        "index_state",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("terms_version", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("generation", sa.Integer, nullable=False),
    )
    op.execute("INSERT INTO index_state (id, terms_version, model, generation) VALUES (1, '', '', 1)")

    op.create_table(
        "index_spaces",
        sa.Column("id", _KEY, primary_key=True),
        sa.Column("user_id", sa.Text, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
        sa.Column("bank", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("history", sa.Boolean, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sqlite_autoincrement=True,
    )
    place = ["user_id", "bank", "scope", "project", "history"]
    op.create_index("index_spaces_by_place", "index_spaces", place, unique=True)

    op.create_table(
        "index_entries",
        sa.Column("id", _KEY, primary_key=True),
        _link("pk", "memories.pk"),
        _link("space", "index_spaces.id"),
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("gist", sa.BigInteger, nullable=False),
        sa.Column("thread", sa.BigInteger),
        sa.Column("place", sa.Integer),
        sa.Column("terms", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("index_entries_by_memory", "index_entries", ["pk"], unique=True)
    op.create_index("index_entries_by_space", "index_entries", ["space", "generation", "id"])
    op.create_index("index_entries_by_generation", "index_entries", ["generation", "space"])
    op.create_index("index_entries_by_gist", "index_entries", ["space", "gist"])
    op.create_index("index_entries_by_thread", "index_entries", ["thread", "place"])

    op.create_table("once_replaced", _link("pk", "memories.pk", primary_key=True))

    if op.get_bind().dialect.name == "postgresql":
        _postgres_indexes()
    else:
        _sqlite_indexes()
    op.execute("CREATE INDEX index_vectors_by_entry ON index_vectors (entry)")
    op.execute("CREATE INDEX index_vectors_by_space ON index_vectors (space)")


def _sqlite_indexes() -> None:
    op.execute("CREATE VIRTUAL TABLE index_terms USING fts5(terms, content='', detail=none, tokenize='ascii')")
    op.execute(
        "CREATE TABLE index_vectors (id INTEGER PRIMARY KEY AUTOINCREMENT, "
        "entry INTEGER NOT NULL REFERENCES index_entries (id) ON DELETE CASCADE, "
        "space INTEGER NOT NULL, vector BLOB NOT NULL)"
    )


def _postgres_indexes() -> None:
    try:
        op.execute("CREATE EXTENSION IF NOT EXISTS vector")
        op.execute("SELECT '[1]'::halfvec")
    except (sa.exc.ProgrammingError, sa.exc.NotSupportedError, sa.exc.OperationalError) as error:
        cause = str(error.orig).partition("\n")[0]
        raise StorageError(
            f"PostgreSQL lacks pgvector 0.7 or later ({cause}); install it, then run CREATE EXTENSION vector as a "
            "superuser in this database"
        ) from None
    op.execute(
        "CREATE TABLE index_terms (entry bigint PRIMARY KEY REFERENCES index_entries (id) ON DELETE CASCADE, "
        "terms tsvector NOT NULL)"
    )
    # With a pending list, every lookup would read all users' recent writes.
    op.execute("CREATE INDEX index_terms_by_term ON index_terms USING gin (terms) WITH (fastupdate = off)")
    op.execute(
        "CREATE TABLE index_vectors (entry bigint NOT NULL REFERENCES index_entries (id) ON DELETE CASCADE, "
        "space bigint NOT NULL, vector halfvec NOT NULL)"
    )
