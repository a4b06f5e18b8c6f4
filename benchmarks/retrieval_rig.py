"""A brain's memory service in this process, with the default model or none, for measuring retrieval."""

import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np

from atlaso.brain.accounts import users
from atlaso.brain.db.database import open_database
from atlaso.brain.db.schema import memories
from atlaso.brain.download import fetch_model
from atlaso.brain.memories import Memories
from atlaso.brain.retrieval import Query, Retrieval
from atlaso.brain.retrieval.encoder import Encoder
from atlaso.records import MAX_BATCH, digest
from atlaso.settings import Settings
from atlaso.settings.table import DEFAULT_MODEL

_numbers = count()


class Rig:
    def __init__(self, database, retrieval) -> None:
        self.database, self.retrieval = database, retrieval
        self._memories = Memories(database, retrieval)

    def new_user(self) -> str:
        return users.add(self.database, f"reader-{time.time_ns()}", None).id

    def store(self, user: str, items: list[dict], wait: bool = True) -> None:
        for start in range(0, len(items), MAX_BATCH):
            batch = [{"client_id": f"item-{next(_numbers)}", **item} for item in items[start : start + MAX_BATCH]]
            if invalid := [result for result in self._memories.store(user, batch) if result["status"] == "invalid"]:
                raise ValueError(invalid[0]["reason"])
        while wait and self.retrieval.pending(user):
            time.sleep(0.02)

    def rows(self, user: str) -> dict[int, dict]:
        with self.database.read() as conn:
            return {row.pk: row._asdict() for row in conn.execute(memories.select().where(memories.c.user_id == user))}

    def search(self, user: str, text: str, **options) -> list[str]:
        return [record["id"] for record in self.retrieval.search(user, Query(text, **options))]

    def given(self, user: str, prompt: str, **options) -> list[dict]:
        return self.retrieval.for_prompt(user, Query(prompt, Settings.recall_limit.default, **options)).given


@contextmanager
def open_rig(model: str = DEFAULT_MODEL, url: str | None = None) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder, closing(open_database(url or f"{folder}/brain.db")) as database:
        fetch_model(model, folder)
        with closing(Retrieval(database, folder, model)) as retrieval:
            retrieval.start()
            while retrieval.state()["state"] == "loading":
                time.sleep(0.02)
            yield Rig(database, retrieval)


@contextmanager
def cached_embeddings(folder: Path) -> Iterator[None]:
    """Each text is embedded once, across runs. Use a folder for each model."""
    embed = Encoder.embed
    with closing(sqlite3.connect(folder / "embeddings.db", 60, isolation_level=None, check_same_thread=False)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
        db.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)")
        known = dict(db.execute("SELECT * FROM vectors"))
        saved = len(known)

        def cached(encoder, text, tokens):
            if (key := digest(text, tokens)) not in known:
                known[key] = embed(encoder, text, tokens).tobytes()
            return np.frombuffer(known[key], np.float32)

        with patch.object(Encoder, "embed", cached):
            yield
        db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", list(known.items())[saved:])
