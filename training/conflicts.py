"""Fits the weights by which the brain judges that one note replaces another, and cross-validates them.

Usage: python -m training.conflicts [--failures]
"""

import argparse
import random
import re
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atlaso.brain.retrieval.embedding.download import fetch_model, find_model
from atlaso.brain.retrieval.embedding.encoder import Encoder
from atlaso.brain.retrieval.language import claims, conflicts
from atlaso.brain.retrieval.language.contrast import Contrast, Features, Likeness
from atlaso.settings.table import DEFAULT_MODEL
from benchmarks.recall import HELD_OUT, PAIRS, SETS, notes_from, read_pairs, read_rows

WEIGHTS = Path(conflicts.__file__).with_name("data") / "conflicts.tsv"
FOLDS, VARIANTS, PENALTY = 8, 3, 1.5
NEIGHBOURLY = 0.15  # the cosine from which two notes of one history make an example

# Whoever writes examples words the changes in one way and the look-alikes in another. Variants wash that out.
CUE = re.compile(r" (?:from now on|going forward|these days|now)\b")
CUES = ("{} now", "{} from now on", "from now on {}", "{} these days", "going forward {}", "{} as of this week")
REASONS = (
    "customers complained, so {}", "heads up, {}", "{}, legal insisted", "{} because of the outage",
    "talked it over with the team. {}", "{}, it was getting expensive", "after the review, {}", "fyi {}",
)  # fmt: skip
DETAILS = ("{}, see NOTES.md", "{}, thats what the contract says", "in this repo {}", "{}, the config is in base.toml")


class Example(NamedTuple):
    replaces: bool
    older: str
    newer: str
    source: str  # "pairs", "histories" or "variants"
    fold: int


def examples(likeness: Likeness) -> Iterator[Example]:
    draw = random.Random(0)
    for label, older, newer in read_pairs(PAIRS["tuned on"]):
        example = Example(label == "replaces", older, newer, "pairs", _fold(older))
        yield example
        for _ in range(VARIANTS * newer.isascii()):
            cued = draw.choice(CUES).format(CUE.sub("", newer).rstrip(".")) if CUE.search(newer) else newer
            reasoned = draw.choice(REASONS).format(cued) if draw.random() < 0.5 and "," not in cued else cued
            detailed = draw.choice(DETAILS).format(older) if draw.random() < 0.4 and "," not in older else older
            yield example._replace(older=detailed, newer=reasoned, source="variants")
    for name in sorted(SETS.keys() - {HELD_OUT}):
        yield from _from_history(SETS[name], likeness)


def _from_history(folder: Path, likeness: Likeness) -> Iterator[Example]:
    notes = [note for note in notes_from(read_rows(folder / "history.jsonl")) if "source:agent" not in note["tags"]]
    changes = [(row["stale"][0], row["expect"][0]) for row in read_rows(folder / "questions.jsonl") if row["stale"]]
    for place, note in enumerate(notes):
        newer = note["text"]
        for older in (other["text"] for other in notes[:place] if other["tags"] == note["tags"]):
            replaces = any(old.lower() in older.lower() and new.lower() in newer.lower() for old, new in changes)
            if replaces or likeness(older, newer) > NEIGHBOURLY:
                yield Example(replaces, older, newer, "histories", _fold(older))


def _fold(older: str) -> int:
    return zlib.crc32(older.encode()) % FOLDS


def fit(rows: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Logistic regression with an L2 penalty, by Newton's method."""
    fitted = np.zeros(rows.shape[1])
    for _ in range(12):
        chance = 1 / (1 + np.exp(-rows @ fitted))
        curvature = (rows.T * (weight * chance * (1 - chance))) @ rows + PENALTY * np.eye(len(fitted))
        fitted -= np.linalg.solve(curvature, rows.T @ (weight * (chance - truth)) + PENALTY * fitted)
    return fitted


def train(model: str, judged: list[Example], features: list[Features], list_failures: bool) -> Features:
    rows = np.array([list(row.values()) for row in features])
    truth, _, _, source, fold = map(np.array, zip(*judged, strict=True))
    weight = np.where(source == "histories", 1 + truth, 1.5 / (1 + VARIANTS))
    odds = np.zeros(len(rows))
    for left_out in (fold == number for number in range(FOLDS)):
        odds[left_out] = rows[left_out] @ fit(rows[~left_out], truth[~left_out], weight[~left_out])
    said = 1 / (1 + np.exp(-odds)) >= conflicts.SETTLED
    print(f"{model}: log loss {np.average(np.logaddexp(0, np.where(truth, -odds, odds)), weights=weight):.3f}")
    for name in ("pairs", "variants", "histories"):
        right, wrong = (said[(source == name) & (truth == label)] for label in (True, False))
        print(f"  {name}: {right.sum()} of {len(right)} changes found, {wrong.sum()} of {len(wrong)} others replaced")
    for place in np.argsort(odds):
        if list_failures and said[place] != truth[place] and source[place] != "variants":
            print(f"    {odds[place]:.1f} {judged[place].older} | {judged[place].newer}")
    return dict(zip(features[0], fit(rows, truth, weight).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--failures", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fetch_model(DEFAULT_MODEL, folder)
        likeness = Encoder(find_model(DEFAULT_MODEL, folder)).comparer()
    judged, by_words, by_meaning = [], [], []
    for example in examples(likeness):
        contrast = Contrast(claims.read(example.older), claims.read(example.newer))
        if claims.may_be_a_change(example.newer) and contrast.changes_a_value() and not contrast.rules_out():
            judged.append(example)
            by_words.append(contrast.by_words())
            by_meaning.append(by_words[-1] | contrast.by_meaning(likeness))
    words = train("words", judged, by_words, False)
    meaning = train("meaning", judged, by_meaning, options.failures)
    lines = ["# Written by training/conflicts.py: a feature, its weight by words alone, and with a model."]
    lines += [f"{name}\t{words.get(name, 0):.2f}\t{value:.2f}" for name, value in meaning.items()]
    WEIGHTS.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
