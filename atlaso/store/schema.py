"""The client's two databases. Each list is append-only: a released step is never edited."""

import sqlite3

from atlaso.store.database import Migration
from atlaso.store.index_tokens import hashed


def _hash_the_index(link: sqlite3.Connection) -> None:
    last, page = -1, "SELECT rowid, text FROM words WHERE rowid > ? ORDER BY rowid LIMIT 2000"
    while rows := link.execute(page, [last]).fetchall():
        keys, texts = zip(*rows, strict=True)
        link.executemany("UPDATE words SET text = ? WHERE rowid = ?", zip(hashed(texts), keys, strict=True))
        last = keys[-1]


OUTBOX: list[Migration] = [
    [
        # `sender` is the tool whose credential must carry the item, or '' for a command.
        """CREATE TABLE items (
            pk INTEGER PRIMARY KEY, account TEXT NOT NULL, id TEXT NOT NULL, revision INTEGER NOT NULL,
            sender TEXT NOT NULL, bulk INTEGER NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL,
            attempts INTEGER NOT NULL DEFAULT 0, retry_at REAL NOT NULL DEFAULT 0, refusal TEXT,
            UNIQUE (account, id))""",
        "CREATE INDEX items_in_order ON items (account, bulk, pk)",
        "CREATE TABLE forget_requests (pk INTEGER PRIMARY KEY, account TEXT NOT NULL, body TEXT NOT NULL)",
        "CREATE TABLE forgotten (account TEXT, id TEXT, PRIMARY KEY (account, id)) WITHOUT ROWID",
        """CREATE TABLE sessions (
            pk INTEGER PRIMARY KEY, account TEXT NOT NULL, tool TEXT NOT NULL, session TEXT NOT NULL,
            seen_at REAL NOT NULL, labels TEXT NOT NULL,
            given TEXT NOT NULL DEFAULT '[]', undelivered TEXT NOT NULL DEFAULT '[]', started_via TEXT, started_at REAL,
            transcript TEXT, read_due REAL,
            story TEXT DEFAULT '{}', story_revision INTEGER NOT NULL DEFAULT 0, summary_due REAL, polish_due REAL,
            UNIQUE (account, tool, session))""",
        "CREATE INDEX sessions_to_read ON sessions (read_due) WHERE read_due IS NOT NULL",
        "CREATE INDEX sessions_to_summarise ON sessions (summary_due) WHERE summary_due IS NOT NULL",
        "CREATE INDEX sessions_to_polish ON sessions (polish_due) WHERE polish_due IS NOT NULL",
        "CREATE TABLE off_the_record (tool TEXT, session TEXT, PRIMARY KEY (tool, session)) WITHOUT ROWID",
        """CREATE TABLE turns (
            pk INTEGER PRIMARY KEY, session_pk INTEGER NOT NULL, key TEXT NOT NULL, host_id TEXT,
            at REAL NOT NULL, labels TEXT NOT NULL, prompt TEXT NOT NULL, prompt_digest TEXT NOT NULL,
            reply TEXT NOT NULL DEFAULT '', reply_digest TEXT, reply_source TEXT,
            revision INTEGER NOT NULL DEFAULT 1, sealed INTEGER NOT NULL DEFAULT 0, due REAL, filed_as TEXT,
            UNIQUE (session_pk, key))""",
        "CREATE INDEX turns_of_session ON turns (session_pk, pk)",
        "CREATE INDEX turns_to_close ON turns (due) WHERE due IS NOT NULL",
        "CREATE TABLE marks (name TEXT PRIMARY KEY, value REAL NOT NULL) WITHOUT ROWID",
        """CREATE TABLE faults (
            name TEXT PRIMARY KEY, message TEXT NOT NULL, tell_at REAL NOT NULL, told INTEGER NOT NULL DEFAULT 0)""",
        "CREATE TABLE injections (pk INTEGER PRIMARY KEY, account TEXT NOT NULL, prompt TEXT, body TEXT NOT NULL)",
    ],
    [
        *(
            f"""UPDATE {table} SET labels = json_object(
                'project', json_extract(labels, '$[0]'), 'bank', json_extract(labels, '$[1]'),
                'tags', json_extract(labels, '$[2]'), 'full', json(json_type(labels, '$[3]')),
                'patterns', json_extract(labels, '$[4]'))"""
            for table in ("sessions", "turns")
        ),
        """CREATE TABLE backlog (
            pk INTEGER PRIMARY KEY, account TEXT NOT NULL, tool TEXT NOT NULL, session TEXT NOT NULL, id TEXT NOT NULL,
            labels TEXT NOT NULL, at REAL NOT NULL, due REAL NOT NULL, attempts INTEGER NOT NULL DEFAULT 0,
            UNIQUE (account, id))""",
        "CREATE INDEX backlog_of_session ON backlog (session)",
    ],
    [
        "DROP INDEX sessions_to_polish",
        *(f"ALTER TABLE sessions DROP COLUMN {name}" for name in ("story", "story_revision", "polish_due")),
        "ALTER TABLE sessions ADD COLUMN summary_digest TEXT",
        "ALTER TABLE sessions ADD COLUMN echoes TEXT",
        *(f"ALTER TABLE sessions ADD COLUMN {name} TEXT NOT NULL DEFAULT '[]'" for name in ("also_given", "shown")),
        "ALTER TABLE turns ADD COLUMN work TEXT NOT NULL DEFAULT '{}'",
        "CREATE TABLE turn_owners (fingerprint TEXT PRIMARY KEY, session TEXT NOT NULL) WITHOUT ROWID",
        "CREATE INDEX items_of_session ON items (json_extract(body, '$.session'))",
    ],
    [
        "ALTER TABLE items ADD COLUMN lacks TEXT",
        "CREATE INDEX items_held_back ON items (account, lacks) WHERE lacks NOTNULL",
        "ALTER TABLE sessions ADD COLUMN outdated TEXT NOT NULL DEFAULT '[]'",
    ],
    [
        # `clone` tells a repository from another at the same path, and `own_key` is what its remote or path gives.
        """CREATE TABLE folders (
            root TEXT PRIMARY KEY, clone TEXT NOT NULL, own_key TEXT NOT NULL, project TEXT NOT NULL,
            seen_at TEXT NOT NULL) WITHOUT ROWID""",
        "CREATE INDEX folders_by_key ON folders (own_key)",
        """CREATE TABLE chat_folders (
            tool TEXT, session TEXT, workspace TEXT NOT NULL, at REAL NOT NULL,
            PRIMARY KEY (tool, session)) WITHOUT ROWID""",
        "CREATE TABLE project_names (name TEXT PRIMARY KEY, project TEXT NOT NULL) WITHOUT ROWID",
        "CREATE TABLE pending_moves (source TEXT PRIMARY KEY, target TEXT NOT NULL)",
        "CREATE TABLE branches (clone TEXT, name TEXT, start TEXT, tip TEXT, PRIMARY KEY (clone, name)) WITHOUT ROWID",
    ],
    [
        "ALTER TABLE sessions ADD COLUMN ended INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE backlog ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0",  # later turns do not put it off
        "ALTER TABLE backlog ADD COLUMN refusal TEXT",  # why the writer's operation on it was refused
        "CREATE INDEX backlog_by_due ON backlog (account, due)",
        """CREATE TABLE counts (
            pk INTEGER PRIMARY KEY AUTOINCREMENT, account TEXT NOT NULL, at REAL NOT NULL, once_for TEXT UNIQUE,
            given INTEGER NOT NULL DEFAULT 0, fetched INTEGER NOT NULL DEFAULT 0, blocked INTEGER NOT NULL DEFAULT 0,
            context_tokens INTEGER NOT NULL DEFAULT 0,
            writer_calls INTEGER NOT NULL DEFAULT 0, writer_tokens INTEGER NOT NULL DEFAULT 0)""",
        "CREATE INDEX counts_by_time ON counts (at)",
        "CREATE TABLE counter AS SELECT lower(hex(randomblob(8))) AS id",
        """CREATE TABLE writer_refusals (
            pk INTEGER PRIMARY KEY, account TEXT NOT NULL, at REAL NOT NULL, session TEXT NOT NULL,
            reason TEXT NOT NULL)""",
        """CREATE TABLE tidyings (
            pk INTEGER PRIMARY KEY, account TEXT NOT NULL, labels TEXT NOT NULL, at REAL NOT NULL,
            made TEXT NOT NULL, removed TEXT NOT NULL)""",
        """CREATE TABLE followed (
            account TEXT, tool TEXT, folder TEXT, place TEXT NOT NULL, variables TEXT NOT NULL,
            personal INTEGER NOT NULL, seen TEXT NOT NULL, PRIMARY KEY (account, tool, folder))""",
        "DROP INDEX items_held_back",
        "ALTER TABLE items DROP COLUMN lacks",
        "DELETE FROM marks WHERE name LIKE 'writer-use:%' OR name LIKE 'old-notes:%'",
        "DELETE FROM faults WHERE name = 'llm'",  # nothing would resolve it any more
    ],
]

COPY: list[Migration] = [
    [
        """CREATE TABLE records (
            pk INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, client_id TEXT NOT NULL, text TEXT NOT NULL,
            kind TEXT NOT NULL, scope TEXT NOT NULL, project TEXT, bank TEXT, tool TEXT, session TEXT,
            tags TEXT NOT NULL, stated_at TEXT NOT NULL, created_at TEXT NOT NULL, replaced_by TEXT)""",
        "CREATE INDEX records_by_date ON records (kind, stated_at)",
        "CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'porter unicode61')",
        "CREATE TABLE state (name TEXT PRIMARY KEY, value) WITHOUT ROWID",
    ],
    [
        "ALTER TABLE records ADD COLUMN details TEXT NOT NULL DEFAULT '{}'",
        # The brain kept details and episodes from the earlier client, so the feed is read again.
        "UPDATE state SET value = 0 WHERE name = 'cursor'",
    ],
    [
        "CREATE INDEX records_of_session ON records (session)",
        "CREATE TABLE anchors (key TEXT, pk INTEGER, PRIMARY KEY (key, pk)) WITHOUT ROWID",
        "CREATE INDEX anchors_of_record ON anchors (pk)",
    ],
    [_hash_the_index, "INSERT INTO words (words) VALUES ('rebuild')"],  # which drops the words as they were spelled
]
