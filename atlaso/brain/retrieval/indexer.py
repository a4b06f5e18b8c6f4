"""The background thread that loads the model and embeds new entries."""

import logging
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal

from sqlalchemy import Connection, bindparam, func, select, update

from atlaso.brain.db import feed
from atlaso.brain.db.database import Database
from atlaso.brain.retrieval.download import Folder, find_model, has_model, is_off
from atlaso.brain.retrieval.encoder import Encoder
from atlaso.brain.retrieval.index import Embedded, Index
from atlaso.brain.retrieval.search import candidates
from atlaso.brain.retrieval.tables import UNEMBEDDED, entries, spaces, state, unindexed
from atlaso.errors import AtlasoError
from atlaso.language import prompts
from atlaso.records import episodes
from atlaso.system import processes

ModelState = Literal["ready", "loading", "missing", "off"]

OLDEST, NEWEST = 56, 8  # entries in a batch; the newest, so that today's note does not wait behind an import
LONG_BACKLOG = 10  # batches in a row, as in an import, which leaves much freed memory behind
THREADS = min(max((os.cpu_count() or 1) // 2, 2), 4)  # embed a backlog; the model runs outside the interpreter's lock
SEARCH_WAIT_SECONDS = 0.02  # before each embedding, at most, so that constant queries cannot stop indexing
POLL_SECONDS = 5  # on PostgreSQL, for work that another brain left
RETRY_SECONDS = (1, 2, 5, 15, 60)

log = logging.getLogger(__name__)

_GENERATION = select(state.c.generation).scalar_subquery()
_PENDING = select(func.count()).select_from(entries.join(spaces)).where(spaces.c.user_id == bindparam("user_id"))
_BEHIND = entries.c.generation < bindparam("current")
_SPACES_BEHIND = select(spaces.c.id, spaces.c.user_id).where(spaces.c.id.in_(select(entries.c.space).where(_BEHIND)))
_OF_MODEL = select(state.c.generation).where(state.c.model == bindparam("model"))
_BATCH = select(entries.c.id).where(entries.c.space == bindparam("space"))
_OLDEST = _BATCH.where(_BEHIND).order_by(entries.c.generation, entries.c.id).limit(OLDEST)
_NEWEST = _BATCH.where(entries.c.generation == UNEMBEDDED).order_by(entries.c.id.desc()).limit(NEWEST)
_UNFINISHED = entries.c.id.in_(bindparam("keys")), unindexed(entries.c.generation) < bindparam("current")
_FINISH = update(entries).where(*_UNFINISHED).values(generation=bindparam("current")).returning(entries.c.id)


class Indexer:
    def __init__(self, database: Database, index: Index, models_folder: Folder, model_name: str) -> None:
        self._database, self._index, self._models_folder = database, index, models_folder
        processes.use_one_heap()
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="atlaso-indexer", daemon=True)
        self._pool = ThreadPoolExecutor(THREADS, "atlaso-embedding")
        self._woken = self._working = self._closed = False
        self._queries = 0
        self._choice = 0  # counts calls of `set_model`, so that a model that loads too late is dropped
        self.model_name = ""
        self.state: ModelState = "off"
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
        with self._changed:
            if self.state in ("ready", "loading"):
                self._woken = True
                self._changed.notify_all()

    def set_model(self, name: str) -> None:
        with self._changed:
            if name == self.model_name and self.state in ("ready", "loading"):
                return
            self.model_name, self.encoder = name, None
            self.state = "off" if is_off(name) else "loading" if has_model(name, self._models_folder) else "missing"
            self._choice += 1
            self.wake()

    def pending(self, user_id: str) -> int:
        if self.state in ("missing", "off"):
            return 0
        loading = self.state == "loading"  # read first: the generation is known only once it has loaded
        with self._database.read() as conn:
            count = conn.execute(_PENDING.where(entries.c.generation < _GENERATION), {"user_id": user_id}).scalar_one()
            if loading and not count:
                count = conn.execute(_PENDING, {"user_id": user_id}).scalar_one()
        if count:
            self.wake()
        return count

    @contextmanager
    def searching(self) -> Iterator[None]:
        with self._changed:
            self._queries += 1
        try:
            yield
        finally:
            with self._changed:
                self._queries -= 1
                if self._working:
                    self._changed.notify_all()

    def _run(self) -> None:
        failures = 0
        while self._wait(failures):
            try:
                if self.state == "loading":
                    self._load()
                rounds = 0
                while self._round():
                    rounds, failures = rounds + 1, 0
                if rounds >= LONG_BACKLOG:
                    processes.return_freed_memory()
                self._warm()
                failures = 0
            except Exception as error:
                # Only our own errors are known to hold none of a memory's text.
                log.warning(
                    "indexing will be tried again: %s", error if isinstance(error, AtlasoError) else type(error)
                )
                failures += 1

    def _wait(self, failures: int) -> bool:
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
        with self._changed:
            name, choice = self.model_name, self._choice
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
            if choice == self._choice:
                self.encoder, self.state = encoder, "ready" if encoder else "missing"

    def _adopt(self, encoder: Encoder) -> None:
        """Make it the database's model. Vectors of any other are dropped, and so wait to be made again."""
        with self._database.write() as conn:
            change = update(state).where(state.c.model != encoder.fingerprint)
            if conn.execute(change.values(model=encoder.fingerprint, generation=state.c.generation + 1)).rowcount:
                conn.exec_driver_sql("DELETE FROM index_vectors")

    def _warm(self) -> None:
        if (encoder := self.encoder) and not self._closed:
            with self._database.read() as conn:
                self._index.warm(conn, encoder.width, is_idle=True)

    def _round(self) -> bool:
        """One batch from each space that is behind, so that a large import starves nobody. True if any was done."""
        if not (encoder := self.encoder):
            return False
        with self._database.read() as conn:
            generation = _generation(conn, encoder)
            behind = conn.execute(_SPACES_BEHIND, {"current": generation}).all() if generation else []
        return sum(self._batch(encoder, generation, space, user_id) for space, user_id in behind) > 0

    def _batch(self, encoder: Encoder, generation: int, space: int, user_id: str) -> bool:
        with self._database.read() as claimed:
            if self._closed or not self._index.claim(claimed, space):
                return False
            keys = set(claimed.scalars(_OLDEST, {"space": space, "current": generation}))
            if len(keys) == OLDEST:
                keys.update(claimed.scalars(_NEWEST, {"space": space}))
            notes = candidates.load(claimed, keys)
            spread = self._pool.map if len(notes) > NEWEST else map
            embedded = list(spread(lambda note: self._embed(encoder, note), notes))
            if not notes or None in embedded:
                return False
            with self._database.write() as conn:
                feed.lock(conn, user_id)
                if _generation(conn, encoder, hold=True) != generation:
                    return False
                # An entry that was edited or forgotten meanwhile is gone, and its vectors are dropped here.
                saved = set(conn.scalars(_FINISH, {"keys": list(keys), "current": generation}))
                self._index.add_vectors(conn, [item for item in embedded if item and item.entry in saved])
            self._index.warm(claimed, encoder.width, is_idle=False)
        return True

    def _embed(self, encoder: Encoder, found: candidates.Candidate) -> Embedded | None:
        """None once the brain is closing, or has another model."""
        with self._changed:
            self._changed.wait_for(lambda: not self._queries, SEARCH_WAIT_SECONDS)
        if self._closed or encoder is not self.encoder:
            return None
        text = prompts.without_folders(found.text)
        vectors = encoder.exchange(*episodes.split(text)) if found.kind == "episode" else encoder.note(text)
        return Embedded(found.entry, found.space, vectors)


def _generation(conn: Connection, encoder: Encoder, hold: bool = False) -> int:
    """0 if a brain that started later has chosen another model. `hold` keeps it from doing so until the commit."""
    query = _OF_MODEL.with_for_update(read=True) if hold else _OF_MODEL
    return conn.scalar(query, {"model": encoder.fingerprint}) or 0
