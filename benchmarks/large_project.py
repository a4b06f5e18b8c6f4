"""A prompt's recall in one large project beside one of 1,000 notes, and how exact its vector search is.

Usage: python -m benchmarks.large_project [MEMORIES] [--sqlite]
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from statistics import mean, median

import numpy as np

from atlaso.brain.download import fetch_model, find_model
from atlaso.brain.retrieval.encoder import Encoder
from atlaso.brain.retrieval.index import cosines
from atlaso.brain.retrieval.index.postgres import PostgresIndex
from atlaso.brain.retrieval.index.sqlite import SqliteIndex
from atlaso.settings.table import DEFAULT_MODEL
from benchmarks.bulk import Filler, settle
from benchmarks.recall import SETS, read_rows
from benchmarks.retrieval_rig import open_rig
from tests.support.postgres import Postgres, require_postgres

SMALL, NEAREST = 1_000, 20


def fill(url: str, encoder: Encoder, sizes: tuple[int, ...]) -> tuple[str, dict[int, np.ndarray], int]:
    """Gives the user, and the vectors and the space of the last project."""
    filler = Filler(encoder)
    with open_rig("none", url) as rig:
        user = rig.new_user()
        *_, made = (filler.fill(rig.database, user, str(size), size) for size in sizes)
        settle(rig.database, encoder.width)
    return user, {each.entry: each.vectors[0] for each in made}, made[-1].space


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memories", nargs="?", type=int, default=100_000)
    parser.add_argument("--sqlite", action="store_true")
    options = parser.parse_args()
    prompts = [question["prompt"] for question in read_rows(SETS["coding"] / "questions.jsonl")]
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        if not options.sqlite:
            require_postgres()
        url = f"{folder}/brain.db" if options.sqlite else stack.enter_context(Postgres(shared_buffers="1GB")).empty()
        fetch_model(DEFAULT_MODEL, folder)
        encoder = Encoder(find_model(DEFAULT_MODEL, folder))
        user, vectors, space = fill(url, encoder, (SMALL, options.memories))
        rig = stack.enter_context(open_rig(url=url))
        for name in ("new prompts", "the same again"):
            seconds: dict[int, list[float]] = {SMALL: [], options.memories: []}
            for prompt in prompts:
                for size, taken in seconds.items():
                    began = time.perf_counter()
                    rig.given(user, prompt, project=str(size))
                    taken.append(time.perf_counter() - began)
            small, large = (1000 * median(taken) for taken in seconds.values())
            print(f"{name}: {small:.1f} ms at {SMALL:,}, {large:.1f} ms at {options.memories:,}: x{large / small:.2f}")

        index, matrix, shares = SqliteIndex() if options.sqlite else PostgresIndex(), np.array([*vectors.values()]), []
        keys = np.array(list(vectors))
        with rig.database.read() as conn:
            for asked in (vector for prompt in prompts if (vector := encoder.query(prompt, 128)) is not None):
                exact = keys[np.argsort(cosines(matrix, asked))[-NEAREST:]]
                shares.append(len({*exact.tolist()} & {*index.nearest(conn, [space], asked, NEAREST, None)}) / NEAREST)
        print(f"of the exact {NEAREST} nearest, found: {mean(shares):.3f}")


if __name__ == "__main__":
    main()
