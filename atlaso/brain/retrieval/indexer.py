"""The background thread that loads the model and embeds new entries."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Literal

from sqlalchemy import Connection, Row, func, select, update

from atlaso.brain.db import feed
from atlaso.brain.db.database import Database
from atlaso.brain.download import Folder, find_model, is_off
from atlaso.brain.retrieval.encoder import Encoder
from atlaso.brain.retrieval.index import Embedded, Index
from atlaso.brain.retrieval.tables import INDEXED_MEMORIES, UNEMBEDDED, entries, spaces, state, unindexed
from atlaso.errors import AtlasoError
from atlaso.language import prompts
from atlaso.records import episodes
from atlaso.system import processes

OLDEST, NEWEST = 56, 8  # entries in a batch; the newest, so that today's note does not wait behind an import
THREADS = min(max((os.cpu_count() or 1) // 2, 2), 4)  # embed a backlog; the model runs outside the interpreter's lock
SEARCH_WAIT_SECONDS = 0.02  # before each embedding, at most, so that constant queries cannot stop indexing
IN_USE_SECONDS = 30  # after a search, one thread embeds, so that the next prompt finds a free core
POLL_SECONDS = 5  # on PostgreSQL, for work that another brain left
RETRY_SECONDS = (1, 2, 5, 15, 60)

log = logging.getLogger(__name__)


class Indexer:
    def __init__(self, database: Database, index: Index, models_folder: Folder, model_name: str) -> None:
        self._database, self._index, self._models_folder = database, index, models_folder
        processes.use_one_heap()
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="atlaso-indexer", daemon=True)
        self._pool = ThreadPoolExecutor(THREADS, "atlaso-embedding")
        self._woken = self._working = self._closed = False
        self._searches, self._in_use_until = 0, 0.0
        self.model_name = ""
        self.model_state: Literal["ready", "loading", "missing", "off"] = "off"
        self.encoder: Encoder | None = None
        self.set_model(model_name)

    @property
    def busy(self) -> bool:
        return self._thread.is_alive() and (self._woken or self._working)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        if self._thread.is_alive():
            self._thread.join()
        self._pool.shutdown()

    def wake(self) -> None:
        """Call it after committing new entries."""
        with self._changed:
            if self.model_state in ("ready", "loading"):
                self._woken = True
                self._changed.notify_all()

    def set_model(self, name: str) -> None:
        """Changes the model, or notices that it has been fetched. Records are embedded again in the background."""
        with self._changed:
            if name == self.model_name and self.model_state in ("ready", "loading"):
                return
            self.model_name, self.encoder = name, None
            if find_model(name, self._models_folder):
                self.model_state = "loading"
            else:
                self.model_state = "off" if is_off(name) else "missing"
            self.wake()

    def state(self) -> dict[str, str]:
        return {"model": self.model_name, "state": self.model_state}

    def pending(self, user_id: str) -> int:
        """Gives how many of the user's records wait for the model, or 0 if there is no model to wait for."""
        model_state = self.model_state
        if model_state in ("missing", "off"):
            return 0
        owned = select(func.count()).select_from(entries.join(spaces)).where(spaces.c.user_id == user_id)
        with self._database.read() as conn:
            behind = owned.where(entries.c.generation < select(state.c.generation).scalar_subquery())
            count = conn.execute(behind).scalar_one()
            if model_state == "loading" and not count:  # it may yet turn out to be another model
                count = conn.execute(owned).scalar_one()
        if count:
            self.wake()
        return count

    @contextmanager
    def searching(self) -> Iterator[None]:
        """Embedding pauses meanwhile."""
        with self._changed:
            self._searches += 1
            self._in_use_until = time.monotonic() + IN_USE_SECONDS
        try:
            yield
        finally:
            with self._changed:
                self._searches -= 1
                if self._working:
                    self._changed.notify_all()

    def _run(self) -> None:
        failures = 0
        while self._wait(failures):
            try:
                if self.model_state == "loading":
                    self._load()
                if self._round():
                    while self._round():
                        failures = 0
                    processes.return_freed_memory()
                failures = 0
            except Exception as error:
                # Only our own errors are known to hold none of a memory's text.
                cause = error if isinstance(error, AtlasoError) else type(error)
                log.warning("indexing will be tried again: %s", cause)
                failures += 1

    def _wait(self, failures: int) -> bool:
        """Waits for work, and gives False once the brain is closing."""
        idle = POLL_SECONDS if self._database.is_postgres else None
        with self._changed:
            self._working = False
            if failures:
                self._changed.wait_for(lambda: self._closed, RETRY_SECONDS[min(failures, len(RETRY_SECONDS)) - 1])
            else:
                self._changed.wait_for(lambda: self._woken or self._closed, idle)
            self._woken, self._working = False, True
            return not self._closed

    def _load(self) -> None:
        name = self.model_name
        try:
            files = find_model(name, self._models_folder)
            encoder = Encoder(files) if files else None
        except Exception as error:  # onnxruntime and tokenizers raise no narrower class
            log.warning("the model %s does not load (%s); `atlaso setup` fetches it again", name, error)
            encoder = None
        processes.return_freed_memory()
        if encoder:
            self._adopt(encoder)
        with self._changed:
            if name == self.model_name and self.model_state == "loading":  # or another was chosen meanwhile
                self.encoder, self.model_state = encoder, "ready" if encoder else "missing"

    def _adopt(self, encoder: Encoder) -> None:
        """Makes it the database's model. Vectors of any other are dropped, and so wait to be made again."""
        with self._database.write() as conn:
            change = update(state).where(state.c.model != encoder.fingerprint)
            if conn.execute(change.values(model=encoder.fingerprint, generation=state.c.generation + 1)).rowcount:
                conn.exec_driver_sql("DELETE FROM index_vectors")

    def _round(self) -> bool:
        """Embeds a batch of each space that is behind, so that an import starves nobody. Says whether any was done."""
        encoder = self.encoder
        if not encoder or self._closed:
            return False
        with self._database.read() as conn:
            generation = _generation(conn, encoder)
            is_behind = spaces.c.id.in_(select(entries.c.space).where(entries.c.generation < generation))
            behind = conn.execute(select(spaces.c.id, spaces.c.user_id).where(is_behind)).all()
            self._index.warm(conn, encoder.width, is_idle=not behind)
        done = [self._batch(encoder, generation, space, user_id) for space, user_id in behind]
        return any(done)

    def _batch(self, encoder: Encoder, generation: int, space: int, user_id: str) -> bool:
        with self._database.read() as claimed:
            if self._closed or not self._index.claim(claimed, space):
                return False
            in_space = select(entries.c.id).where(entries.c.space == space)
            oldest = in_space.where(entries.c.generation < generation).order_by(entries.c.generation, entries.c.id)
            newest = in_space.where(entries.c.generation == UNEMBEDDED).order_by(entries.c.id.desc())
            keys = {*claimed.scalars(oldest.limit(OLDEST)), *claimed.scalars(newest.limit(NEWEST))}
            rows = claimed.execute(INDEXED_MEMORIES.where(entries.c.id.in_(keys))).all()
            spread = self._pool.map if len(rows) > NEWEST and time.monotonic() > self._in_use_until else map
            embedded = list(spread(lambda row: self._embed(encoder, row), rows))
            if not rows or None in embedded:
                return False
            with self._database.write() as conn:
                feed.lock(conn, user_id)
                if _generation(conn, encoder, hold=True) != generation:
                    return False
                # An entry that was edited or forgotten meanwhile is gone, and its vectors are dropped here.
                unfinished = update(entries).where(entries.c.id.in_(keys), unindexed(entries.c.generation) < generation)
                saved = set(conn.scalars(unfinished.values(generation=generation).returning(entries.c.id)))
                self._index.add_vectors(conn, [item for item in embedded if item and item.entry in saved])
        return True

    def _embed(self, encoder: Encoder, row: Row[*tuple[Any, ...]]) -> Embedded | None:
        """Gives None once the brain is closing, or has another model."""
        with self._changed:
            self._changed.wait_for(lambda: not self._searches, SEARCH_WAIT_SECONDS)
        if self._closed or encoder is not self.encoder:
            return None
        text = prompts.without_folders(row.text)
        vectors = encoder.exchange(*episodes.split(text)) if row.kind == "episode" else encoder.note(text)
        return Embedded(row.entry, row.space, vectors)


def _generation(conn: Connection, encoder: Encoder, hold: bool = False) -> int:
    """Gives 0 if a brain that started later has chosen another model. `hold` keeps it from that until the commit."""
    query = select(state.c.generation).where(state.c.model == encoder.fingerprint)
    return conn.scalar(query.with_for_update(read=True) if hold else query) or 0
