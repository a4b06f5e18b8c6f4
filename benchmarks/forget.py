"""What a forget costs among 1,000 memories and among 100,000, and how long another user's write waits for it.

python -m benchmarks.forget [--memories N] [--postgres]
"""

import argparse
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from sqlalchemy import text

from atlaso.brain.config import Config
from atlaso.records import MAX_BATCH, record_of
from atlaso.store import Store, erasing
from atlaso.store.account import Account
from benchmarks.viewer import SMALL, invent
from tests.support.brain import LocalBrain, item
from tests.support.postgres import Postgres
from tests.support.sandbox import eventually

ROUNDS = 5
PROJECT, ACCOUNT = "example.com/team/app3", Account("https://brain.example.com", "ada")


def secret(turn):
    return f"Zq{turn:02}canary"


class Subject:
    """A brain and a device's copy with that many memories, among which lie notes to forget, each with a quote."""

    def __init__(self, stack, folder, url, count):
        folder.mkdir()
        self.folder, self.store = folder, stack.enter_context(Store(str(folder / "device")))
        brain = stack.enter_context(closing(LocalBrain(url or str(folder / "brain.db"), Config(rate_limit=0))))
        self.database = brain.database
        self.ada, self.bo = brain.user("ada"), brain.user("bo")
        items, self.notes = list(invent(count)), []
        for turn in range(3 * ROUNDS):
            said = f"We deploy word1 and word{40 + turn} with {secret(turn)} from word2."
            note, quote = item(said, PROJECT), item(f"User: {said} Add word9.", PROJECT, kind="episode")
            items.insert(count * turn // (3 * ROUNDS), note)
            items.insert(count * turn // (6 * ROUNDS), quote)
            self.notes.append(record_of(note))
        for first in range(0, len(items), MAX_BATCH):
            self.ada.store(*items[first : first + MAX_BATCH])
        self.store.local_copy(ACCOUNT).put(map(record_of, items))
        with brain.database.write() as conn:
            if url:
                conn.execute(text("ANALYZE"))
            else:  # the file is as large as with the default model, whose vectors no forget reads
                vectors = "SELECT id, space, randomblob(384) FROM index_entries"
                conn.execute(text(f"INSERT INTO index_vectors (entry, space, vector) {vectors}"))

    def forget_on_server(self, turn):
        return self.forget(2 * ROUNDS + turn, is_served=True)

    def forget(self, turn, is_served=False):
        self.database.is_served = is_served  # only then is a large file rewritten in the background
        return timed(lambda: self.ada.delete(f"/v1/memories/{self.notes[turn]['id']}").raise_for_status())

    def write_meanwhile(self, turn):
        """The slowest of another user's writes during a forget."""
        with ThreadPoolExecutor(1) as pool:
            forgetting_, slowest = pool.submit(self.forget, ROUNDS + turn), 0
            while not (slowest and forgetting_.done()):
                slowest = max(slowest, timed(lambda: self.bo.add("Ran make.", kind="observation")))
            forgetting_.result()
        return slowest

    def forget_on_device(self, turn):
        def both():
            erasing.remove(self.store, ACCOUNT, [self.notes[turn]])
            erasing.erase_traces(self.store, ACCOUNT)

        return timed(both)

    def words_left(self):
        stored = b"".join(path.read_bytes() for path in self.folder.glob("brain.db*")).lower()
        return sum(secret(turn).lower().encode() in stored for turn in range(3 * ROUNDS))


def timed(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(Postgres()) if options.postgres else None
        sizes = SMALL, options.memories
        subjects = [
            Subject(stack, folder / str(n), postgres and postgres.empty(), size) for n, size in enumerate(sizes)
        ]
        print(f"{'median ms':44}{SMALL:9,}{options.memories:9,}    ratio    first")
        for name, measure in {
            "a forget, until the brain's disk is clear": Subject.forget,
            "another user's slowest write meanwhile": Subject.write_meanwhile,
            "the same forget in a device's copy": Subject.forget_on_device,
            "a forget, until a served brain answers": Subject.forget_on_server,
        }.items():
            pairs = [[measure(subject, turn) for subject in subjects] for turn in range(ROUNDS)]
            few, many = map(statistics.median, zip(*pairs, strict=True))
            print(f"{name:44}{few:9.1f}{many:9.1f}{many / few:9.1f}{pairs[0][1] / pairs[0][0]:9.1f}")
        if not postgres:
            eventually(lambda: not subjects[1].words_left(), 300)
            size = os.path.getsize(subjects[1].folder / "brain.db") / 1e6
            print(f"forgotten words left in the brain's files: {subjects[1].words_left()}; its file has {size:.0f} MB")


if __name__ == "__main__":
    main()
