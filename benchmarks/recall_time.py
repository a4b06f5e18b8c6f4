"""What one prompt's recall costs inside the brain, at rest and while an import is being embedded.

Usage: python -m benchmarks.recall_time [MEMORIES] [--database URL]
"""

import argparse
import random
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from atlaso.records import scope_tags
from benchmarks.recall import SETS, read_rows
from benchmarks.retrieval_rig import open_rig

PROJECT = "shop"
PAUSE = 0.05  # a person's, so that no cache of the processor's is warm


def notes(count: int) -> list[dict]:
    """The coding set's prompts, then its words at random: every note is then a near miss for some prompt."""
    history = read_rows(SETS["coding"] / "history.jsonl")
    words, draw = " ".join(f"{turn['user']} {turn['assistant']}" for turn in history).split(), random.Random(1)
    texts = [turn["user"] for turn in history] + [" ".join(draw.choices(words, k=25)) for _ in range(count)]
    return [{"text": text, "restored": True, "tags": scope_tags("project", PROJECT)} for text in texts[:count]]


def report(label: str, recall: Callable[[str], object], prompts: list[str]) -> None:
    spent, waited = [], []
    for prompt in prompts:
        time.sleep(PAUSE)
        cpu, wall = time.thread_time(), time.perf_counter()
        recall(prompt)
        spent.append(1000 * (time.thread_time() - cpu))
        waited.append(1000 * (time.perf_counter() - wall))
    print(f"{label}: median {median(waited):.1f} ms ({median(spent):.1f} of CPU), slowest {max(waited):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memories", nargs="?", type=int, default=10_000)
    parser.add_argument("--database", help="a PostgreSQL URL; a temporary SQLite file by default")
    options = parser.parse_args()
    prompts = [question["prompt"] for question in read_rows(SETS["coding"] / "questions.jsonl")]
    with open_rig(url=options.database) as rig:
        user = rig.new_user()

        def recall(budget: str) -> Callable[[str], object]:
            return lambda prompt: rig.given(user, prompt, project=PROJECT, budget=budget)

        began = time.process_time()
        rig.store(user, notes(options.memories), wait=False)
        report("while indexing", recall("mid"), prompts)
        if not rig.retrieval.pending(user):
            print("indexing ended before the prompts did, so that figure is too low; use more memories")
        rig.store(user, [])
        print(f"indexing: {1000 * (time.process_time() - began) / options.memories:.1f} ms of CPU a memory")
        for budget in ("low", "mid", "high"):
            report(budget, recall(budget), prompts)
        began = time.process_time()
        time.sleep(3)
        print(f"idle for 3 s: {1000 * (time.process_time() - began):.1f} ms of CPU")
        if (status := Path("/proc/self/status")).exists():
            print("peak memory:", status.read_text().partition("VmHWM:")[2].split()[0], "kB")


if __name__ == "__main__":
    main()
