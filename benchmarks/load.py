"""Many users recalling and storing at once through `atlaso serve`, beside the same at a tenth of the data.

Usage: python -m benchmarks.load [--users N] [--memories N] [--clients N] [--seconds N] [--workers N] [--sqlite]

The data sets take turns in short rounds, so that whatever else the machine is doing falls on all of them alike.
Exits 1 if any request fails, or if the median grows more than twofold.
"""

import argparse
import http.client
import json
import math
import os
import random
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

from sqlalchemy import select, update

from atlaso.brain.db.schema import memories
from atlaso.brain.download import fetch_model, find_model
from atlaso.brain.retrieval.encoder import Encoder
from atlaso.brain.retrieval.index import Embedded
from atlaso.brain.retrieval.index.postgres import PostgresIndex
from atlaso.brain.retrieval.index.sqlite import SqliteIndex
from atlaso.brain.retrieval.tables import entries, state
from atlaso.brain.run import metrics
from atlaso.records import STATEMENT
from atlaso.settings.table import DEFAULT_MODEL
from tests.support.brain import LocalBrain, ServedBrain, item
from tests.support.postgres import Postgres, require_postgres

DATA = Path(__file__).parent / "data/coding"
PROJECTS = (None, "git.test/shop", "git.test/blog", "git.test/infra")  # None is personal
ROUNDS, STORE_SHARE, MOST_GROWTH = 6, 0.25, 2

# The deployment that is sized on paper. These are assumptions, not measurements.
DEVELOPERS, ACTIVE_AT_PEAK, PROMPTS_AN_HOUR, REQUESTS_A_PROMPT = 10_000, 0.5, 30, 4
MEMORIES_EACH, MOST_UTILISATION = 10_000, 0.5


def read_lines(name):
    return [json.loads(line) for line in (DATA / name).read_text().splitlines()]


class Corpus:
    """Each user has a sample of the same texts, so that each text is embedded once."""

    def __init__(self, size, models_folder):
        history = read_lines("history.jsonl")
        self.prompts = [question["prompt"] for question in read_lines("questions.jsonl")]
        self._words = " ".join(f"{turn['user']} {turn['assistant']}" for turn in history).split()
        draw = random.Random(1)
        self.texts = [turn["user"] for turn in history] + [self.sentence(draw) for _ in range(size)]
        fetch_model(DEFAULT_MODEL, models_folder)
        self.model = find_model(DEFAULT_MODEL, models_folder)
        self.model_folder = self.model.tokenizer.parent
        self.encoder = Encoder(self.model)
        self.vectors = cache(self.encoder.note)

    def sentence(self, draw):
        return " ".join(draw.choices(self._words, k=25))


class Deployment:
    def __init__(self, url, home, corpus, users, each, workers):
        self.name, self.corpus, self.stored = f"{users} users x {each:,}", corpus, users * each
        with closing(LocalBrain(url)) as brain:
            self.tokens = [self._add_user(brain, number, each) for number in range(users)]
            self._load_vectors(brain.database)
            self.bytes = size_on_disk(brain.database)
        self.workers = workers
        self.served = ServedBrain(
            home, url, ["--workers", str(workers)], env={"ATLASO_EMBEDDING_MODEL": str(corpus.model_folder)}
        )
        self.seconds, self.errors, self.elapsed, self.cpu = defaultdict(list), 0, 0.0, 0.0

    def _add_user(self, brain, number, each):
        user, draw = brain.user(f"user{number}"), random.Random(number)
        texts = draw.sample(self.corpus.texts, each)
        # As from an export, so that loading does not judge each note against the others. Later stores are judged.
        items = [
            item(
                text,
                PROJECTS[n // 10 % len(PROJECTS)],
                [STATEMENT, "source:user"],
                session=f"s{n // 10}",
                restored=True,
            )
            for n, text in enumerate(texts)
        ]
        for first in range(0, each, 500):
            brain.app.state.memories.store(user.user_id, items[first : first + 500])
        return user.token

    def _load_vectors(self, database):
        index = PostgresIndex() if database.is_postgres else SqliteIndex()
        with database.write() as conn:
            adopt = update(state).values(model=self.corpus.encoder.fingerprint).returning(state.c.generation)
            conn.execute(update(entries).values(generation=conn.execute(adopt).scalar_one()))
            rows = select(entries.c.id, entries.c.space, memories.c.text).join(memories).order_by(entries.c.id)
            for part in conn.execute(rows).partitions(1_000):
                index.add_vectors(conn, [Embedded(key, space, self.corpus.vectors(text)) for key, space, text in part])

    def call(self, link, path, token, body=None):
        link.request("POST" if body else "GET", path, body and json.dumps(body), {"Authorization": f"Bearer {token}"})
        reply = link.getresponse()
        return reply.status, reply.read()

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.served.port, timeout=60))

    def wait_for_indexing(self):
        """Wait for its indexing to end, which would otherwise be billed to the next data set."""
        time.sleep(metrics.SHARING_SECONDS)  # so that every worker's figures are fresh
        while self.metric("atlaso_indexing") or self.metric("atlaso_model_ready") < self.workers:
            time.sleep(0.1)

    def metric(self, name):
        """The sum over the workers."""
        with self.connect() as link:
            found = re.findall(rf"^{name}\b\S* (\S+)", self.call(link, "/metrics", "")[1].decode(), re.MULTILINE)
        return sum(map(float, found)) if found else math.nan  # only Linux reports a process's CPU

    def round(self, clients, seconds, seed):
        cpu, began = self.metric("process_cpu_seconds_total"), time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            seeds = [f"{seed} {client}" for client in range(clients)]
            self.errors += sum(pool.map(self._client, seeds, [began + seconds] * clients))
        self.wait_for_indexing()
        self.elapsed += time.perf_counter() - began  # with the embedding of what was stored
        self.cpu += self.metric("process_cpu_seconds_total") - cpu

    def _client(self, seed, deadline):
        draw, errors = random.Random(seed), 0
        with self.connect() as link:
            while time.perf_counter() < deadline:
                project = draw.choice(PROJECTS[1:])
                if draw.random() < STORE_SHARE:
                    kind, path, good = "store", "/v1/memories/batch", b'"status":"added"'
                    body = {"items": [item(self.corpus.sentence(draw), project, tags=[STATEMENT, "source:user"])]}
                else:
                    kind, path, good = "recall", "/v1/recall", b'"results"'
                    body = {"q": draw.choice(self.corpus.prompts), "project": project, "mode": "inject"}
                began = time.perf_counter()
                status, content = self.call(link, path, draw.choice(self.tokens), body)
                self.seconds[kind].append(time.perf_counter() - began)
                errors += status != 200 or good not in content
        return errors

    @property
    def requests(self):
        return sum(map(len, self.seconds.values()))

    def percentile(self, kind, rank):
        return statistics.quantiles(self.seconds[kind], n=100)[rank - 1] * 1000


def size_on_disk(database):
    with database.read() as conn:
        if database.is_postgres:  # as autovacuum would leave it
            conn.exec_driver_sql("VACUUM ANALYZE")
            conn.exec_driver_sql("CHECKPOINT")
            return conn.exec_driver_sql("SELECT pg_database_size(current_database())").scalar()
    database.compact()
    return database.path.stat().st_size


def report(full, tenths):
    print("| Data | Requests/s | Recall p50 | p99 | Store p50 | p99 | Brain CPU a request | Errors |")
    print("|---" * 8 + "|")
    for run in (full, *tenths):
        times = " | ".join(f"{run.percentile(kind, rank):.0f} ms" for kind in ("recall", "store") for rank in (50, 99))
        cpu = run.cpu / run.requests * 1000
        print(f"| {run.name} | {run.requests / run.elapsed:.0f} | {times} | {cpu:.1f} ms | {run.errors} |")
    worst = 0
    for tenth in tenths:
        growth = {kind: full.percentile(kind, 50) / tenth.percentile(kind, 50) for kind in ("recall", "store")}
        print(f"p50 beside {tenth.name}: recall x{growth['recall']:.2f}, store x{growth['store']:.2f}")
        worst = max(worst, *growth.values())

    peak = DEVELOPERS * ACTIVE_AT_PEAK * PROMPTS_AN_HOUR * REQUESTS_A_PROMPT / 3600
    brains = math.ceil(peak / (full.requests / full.elapsed * MOST_UTILISATION))
    print(
        f"On paper, {DEVELOPERS:,} developers peak at {peak:.0f} requests/s: "
        f"{brains} brains like this one at {MOST_UTILISATION:.0%} load, and a spare. "
        f"At {full.bytes / full.stored:,.0f} bytes a memory, {MEMORIES_EACH:,} memories each take "
        f"{full.bytes / full.stored * MEMORIES_EACH * DEVELOPERS / 1e9:.0f} GB."
    )
    return worst <= MOST_GROWTH and not any(run.errors for run in (full, *tenths))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (
        ("users", 200),
        ("memories", 1_000),
        ("clients", 16),
        ("seconds", 30),
        ("workers", os.cpu_count()),
    ):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--sqlite", action="store_true")
    options = parser.parse_args()
    users, each = options.users, options.memories
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if not options.sqlite:
            require_postgres()
            postgres = stack.enter_context(Postgres(durable=True))
        corpus, runs = Corpus(2 * each, folder / "models"), []
        for number, size in enumerate([(users, each), (users // 10, each), (users, each // 10)]):
            url = str(folder / f"{number}.db") if options.sqlite else postgres.empty()
            runs.append(
                run := Deployment(url, folder / str(number), corpus, *size, 1 if options.sqlite else options.workers)
            )
            stack.callback(run.served.start().close)
            run.wait_for_indexing()
            print(f"loaded {run.name}", file=sys.stderr)
        for seed in range(ROUNDS):
            for run in runs:
                run.round(options.clients, options.seconds / ROUNDS, seed)
        return report(runs[0], runs[1:])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
