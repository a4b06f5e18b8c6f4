"""How well the gate keeps what lasts, skips chatter and finds the scope on invented turns, and its cost.

Usage: python -m benchmarks.gate [--failures]
"""

import json
import sys
import time
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from atlaso.extractors import Statement
from atlaso.extractors.rules.gate import distill

CODING = Path(__file__).parent / "data/coding"


class Example(NamedTuple):
    label: str
    prompt: str
    reply: str = ""


Outcome = tuple[Example, list[Statement]]


def read_rows(name: str) -> list[dict]:
    return [json.loads(line) for line in (CODING / name).read_text(encoding="utf-8").splitlines()]


def coding_turns() -> list[Outcome]:
    turns = [Example(row["scope"] or "chatter", row["user"], row["assistant"]) for row in read_rows("turns.jsonl")]
    return [(turn, distill(turn.prompt, turn.reply)) for turn in turns]


def more_turns() -> list[Outcome]:
    turns = []
    for line in (CODING / "more_turns.txt").read_text(encoding="utf-8").splitlines()[1:]:
        label, _, turn = line.replace("\\n", "\n").partition(": ")
        turns.append(Example(label, *turn.split(" => ")))
    return [(turn, distill(turn.prompt, turn.reply)) for turn in turns]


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


def growth() -> float:
    """The worst ratio of CPU time between hostile input of 16,000 characters and of 1,600. Linear is 10."""

    def seconds(unit: str, size: int) -> float:
        started = time.process_time()
        for attempt in range(5):
            text = f"{attempt} {unit * (size // len(unit))}"
            distill(text, text)
        return time.process_time() - started

    units = ("a", "a ", "a. ", "a.", "a-", '"', "“", "`a", "**a ", "a:\n- b\n", "```\n", "必须", "we always use it, ")
    units += ("/a", "[a](", "<a>\n", "x: ", "look at this:\n", "at a (b)\nc\n")
    return max(seconds(unit, 16_000) / seconds(unit, 1_600) for unit in units)


def main() -> None:
    for name, outcomes in {"turns.jsonl": coding_turns(), "more_turns.txt": more_turns()}.items():
        print(f"{name} ({len(outcomes)}):", ", ".join(f"{key} {value:.3f}" for key, value in figures(outcomes).items()))
        for example, statements in outcomes:
            if "--failures" in sys.argv and not all(verdicts(example, statements).values()):
                print(f"  {example} -> {statements}")
    print(f"time at 10x the size, at worst: {growth():.1f}x")


if __name__ == "__main__":
    main()
