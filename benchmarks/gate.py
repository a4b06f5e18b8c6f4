"""How well the gate keeps what lasts, skips chatter and finds the scope, and what it costs.

Usage: python -m benchmarks.gate [--failures] [--quick]
"""

import json
import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from atlaso.extractors.rules import classifier
from atlaso.extractors.rules.gate import Statement, distill
from training.gate import EXAMPLES, Example, load_examples, train

CODING = Path(__file__).parent / "data/coding"
FOLDS = 5

Outcome = tuple[Example, list[Statement]]


def read_rows(name: str) -> list[dict]:
    return [json.loads(line) for line in (CODING / name).read_text(encoding="utf-8").splitlines()]


def coding_turns() -> list[Outcome]:
    turns = [Example(row["scope"] or "chatter", row["user"], row["assistant"]) for row in read_rows("turns.jsonl")]
    return [(turn, distill(turn.prompt, turn.reply)) for turn in turns]


def labelled_turns(path: Path) -> list[Outcome]:
    turns = []
    for line in path.read_text(encoding="utf-8").splitlines()[1:]:
        label, _, turn = line.replace("\\n", "\n").partition(": ")
        turns.append(Example(label, *turn.split(" => ")))
    return [(turn, distill(turn.prompt, turn.reply)) for turn in turns]


def cross_validated() -> Iterator[Outcome]:
    """Each training example, judged by models that never saw it."""
    examples = load_examples()
    random.Random(0).shuffle(examples)
    for fold in range(FOLDS):
        models = train([example for place, example in enumerate(examples) if place % FOLDS != fold])
        with patch.object(classifier, "weights", models.__getitem__):
            yield from [(example, distill(example.prompt, example.reply)) for example in examples[fold::FOLDS]]


def verdicts(example: Example, statements: list[Statement]) -> dict[str, bool]:
    if example.label == "chatter":
        return {"chatter skipped": not statements}
    personal = any(statement.scope == "personal" for statement in statements)
    scope = {"personal found": personal} if example.label == "personal" else {"project contained": not personal}
    return {"durable kept": bool(statements), **scope}


def figures(outcomes: list[Outcome]) -> dict[str, float]:
    judged = [verdicts(*outcome) for outcome in outcomes]
    names = ("durable kept", "chatter skipped", "personal found", "project contained")
    return {name: mean(verdict[name] for verdict in judged if name in verdict) for name in names}


def literals_kept() -> dict[str, bool]:
    """For each literal that a later question expects, whether a statement of the history still holds it."""
    notes = [note for row in read_rows("history.jsonl") for note in distill(row["user"], row["assistant"])]
    kept = "\n".join(note.text for note in notes).lower()
    return {literal: literal.lower() in kept for row in read_rows("questions.jsonl") for literal in row["expect"]}


def growth() -> float:
    """The worst ratio of CPU time between hostile input of 16,000 characters and of 1,600. Linear is 10."""

    def seconds(unit: str, size: int) -> float:
        started = time.process_time()
        for attempt in range(5):
            text = f"{attempt} {unit * (size // len(unit))}"
            distill(text, text)
        return time.process_time() - started

    units = ("a", "a ", "a. ", "a.", "a-", '"', "“", "`a", "**a ", "a:\n- b\n", "```\n", "必须", "we always use it, ")
    return max(seconds(unit, 16_000) / seconds(unit, 1_600) for unit in units)


def main() -> None:
    sets = {"coding/turns": coding_turns()}
    sets |= {path.stem: labelled_turns(path) for path in sorted(EXAMPLES.glob("fresh*.txt"))}
    if "--quick" not in sys.argv:
        sets["cross-validated"] = list(cross_validated())
    for name, outcomes in sets.items():
        print(f"{name} ({len(outcomes)}):", ", ".join(f"{key} {value:.3f}" for key, value in figures(outcomes).items()))
        for example, statements in outcomes:
            if "--failures" in sys.argv and not all(verdicts(example, statements).values()):
                print(f"  {example} -> {statements}")
    literals = literals_kept()
    print(f"expected literals kept: {sum(literals.values())} of {len(literals)}")
    print(f"time at 10x the size, at worst: {growth():.1f}x")


if __name__ == "__main__":
    main()
