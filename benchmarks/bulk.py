"""Fills a project with more notes than there is time to embed.

A note is two stretches of the coding set's words. Its vector is the mean of theirs, and is searched like any other.
"""

import random

import numpy as np
from sqlalchemy import update

from atlaso.brain.db import feed
from atlaso.brain.db.schema import memories
from atlaso.brain.memories.drafts import draft
from atlaso.brain.memories.requests import Clock
from atlaso.brain.memories.rows import to_columns
from atlaso.brain.retrieval import catalog
from atlaso.brain.retrieval.index import Embedded
from atlaso.brain.retrieval.index.postgres import PostgresIndex, index_large_spaces
from atlaso.brain.retrieval.index.sqlite import SqliteIndex
from atlaso.brain.retrieval.tables import entries, state
from atlaso.records import MANUAL, record_id, scope_tags
from benchmarks.recall import SETS, read_rows

HALVES, WORDS_A_HALF, CHUNK = 3_000, 12, 5_000


def settle(database, width):
    """Does now what a brain and autovacuum would do to PostgreSQL within minutes."""
    if database.is_postgres:
        with database.read() as conn:
            conn.exec_driver_sql("SET maintenance_work_mem = '512MB'; SET lock_timeout = 0")
            index_large_spaces(conn, width)
            conn.exec_driver_sql("VACUUM ANALYZE")


class Filler:
    def __init__(self, encoder):
        history = read_rows(SETS["coding"] / "history.jsonl")
        words = " ".join(f"{turn['user']} {turn['assistant']}" for turn in history).split()
        self._encoder, self._dice = encoder, random.Random(1)
        halves = (" ".join(self._dice.choices(words, k=WORDS_A_HALF)) for _ in range(HALVES))
        self._halves = [(half, encoder.query(half, 64).astype(np.int16)) for half in halves]

    def fill(self, database, user_id, project, count, **fields):
        """Gives what was embedded. `fields` are set on each row."""
        index = PostgresIndex() if database.is_postgres else SqliteIndex()
        first = {"client_id": "-", "text": "-", "restored": True, "tags": [MANUAL, *scope_tags("project", project)]}
        template, made = to_columns(draft(user_id, first, None, Clock(None)).row) | fields, []
        for start in range(0, count, CHUNK):
            pairs = [self._dice.sample(self._halves, 2) for _ in range(min(CHUNK, count - start))]
            with database.write() as conn:
                rows, seq = [], feed.next_seq(conn, user_id, len(pairs))
                for number, ((one, _), (other, _)) in enumerate(pairs):
                    names = {"client_id": f"bulk {seq + number}", "id": record_id(f"bulk {seq + number}")}
                    rows.append(template | names | {"text": f"{one} {other}", "seq": seq + number})
                pks = dict(conn.execute(memories.insert().returning(memories.c.id, memories.c.pk), rows).all())
                keys = catalog.add(conn, index, [row | {"pk": pks[row["id"]]} for row in rows])
                space = catalog.find_space(conn, catalog.Place.of(template))
                blends = (((one + other) // 2).astype(np.int8)[None] for (_, one), (_, other) in pairs)
                embedded = [Embedded(key, space, blend) for key, blend in zip(sorted(keys), blends, strict=True)]
                index.add_vectors(conn, embedded)
                adopt = update(state).values(model=self._encoder.fingerprint).returning(state.c.generation)
                done = update(entries).where(entries.c.id.between(min(keys), max(keys)))
                conn.execute(done.values(generation=conn.scalar(adopt)))
            made += embedded
        return made
