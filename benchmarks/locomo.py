"""Evidence recall on LoCoMo: one memory a turn, and the share of a question's evidence among the first results.

The data is by Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang (ACL 2024; github.com/snap-research/LoCoMo). It is
CC BY-NC 4.0, and so is not in this repository.

Usage: python -m benchmarks.locomo PATH [--model NAME] [--database URL]
"""

import argparse
import json
import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean

from atlaso.records import scope_tags
from atlaso.settings.table import DEFAULT_MODEL
from benchmarks.retrieval_rig import Rig, open_rig

ADVERSARIAL = 5  # the category whose questions have no answer


def turns(sample: dict) -> Iterator[dict]:
    talk = sample["conversation"]
    for session in filter(re.compile(r"session_\d+").fullmatch, talk):
        began = datetime.strptime(talk[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for place, turn in enumerate(talk[session]):
            yield {
                "client_id": f"{sample['sample_id']} {turn['dia_id']}",
                "text": f"{turn['speaker']}: {turn['text']}",
                "session": session,
                "captured_at": (began + timedelta(seconds=place)).isoformat(),
                "tags": ["manual", *scope_tags("project", sample["sample_id"])],
            }


def shares(rig: Rig, user: str, samples: list[dict], budget: str) -> Iterator[tuple[float, float]]:
    ids = {row["client_id"]: row["id"] for row in rig.rows(user).values()}
    for sample in samples:
        for question in sample["qa"]:
            cited = re.findall(r"D:?(\d+):(\d+)", " ".join(question.get("evidence", [])))
            evidence = {ids.get(f"{sample['sample_id']} D{int(a)}:{int(b)}") for a, b in cited} - {None}
            if evidence and question["category"] != ADVERSARIAL:
                found = rig.search(user, question["question"], limit=10, project=sample["sample_id"], budget=budget)
                yield len(evidence & {*found[:5]}) / len(evidence), len(evidence & {*found}) / len(evidence)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="locomo10.json, or a part of it")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="`none` for keywords alone")
    parser.add_argument("--database", help="a PostgreSQL URL; a temporary SQLite file by default")
    parser.add_argument("--budget", action="append", choices=["low", "mid", "high"], help="each of them by default")
    options = parser.parse_args()
    if not options.path.is_file():
        parser.error(f"{options.path} is not a file")
    samples = json.loads(options.path.read_text(encoding="utf-8-sig"))
    with open_rig(options.model, options.database) as rig:
        user = rig.new_user()
        rig.store(user, [turn for sample in samples for turn in turns(sample)])
        for budget in options.budget or ("low", "mid", "high"):
            began = time.process_time()
            five, ten = zip(*shares(rig, user, samples, budget), strict=True)
            cost = (time.process_time() - began) / len(ten) * 1000
            print(
                f"{budget}: {len(ten)} questions, @5 {mean(five):.3f}, @10 {mean(ten):.3f}, {cost:.1f} ms of CPU each"
            )


if __name__ == "__main__":
    main()
