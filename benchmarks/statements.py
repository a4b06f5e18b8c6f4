"""Which invented prompts become a note with no model, in which scope, and what a long prompt costs.

Usage: python -m benchmarks.statements [--failures]

  chatter noted      of the prompts that hold nothing lasting, the share that make a note
  personal found     of the personal prompts that make a note, the share whose note is personal
  project contained  of the project's prompts that make a note, the share whose notes all stay in the project
  lasting noted      of the prompts that hold something lasting, the share that make a note. Most of them do not say
                     that they are to last, and are left to the session writer, so this one has no aim.
"""

import sys
import time
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from atlaso.notes.items import NoteDraft
from atlaso.notes.statements import drafts_in

PROMPTS = Path(__file__).parent / "data/coding/prompts.txt"
FIGURES = ("chatter noted", "personal found", "project contained", "lasting noted")
LONGEST_PROMPT = 16_000  # characters that a hook keeps
_HOSTILE = (
    *("a", "a ", "a. ", "a.", "a-", '"', "“", "`a", "**a ", "a:\n- b\n", "```\n", "必须", "we always use it, "),
    *("/a", "[a](", "<a>\n", "x: ", "look at this:\n", "at a (b)\nc\n", "; never ", "always use tabs and "),
)


class Outcome(NamedTuple):
    label: str  # chatter, personal or project
    prompt: str
    drafts: list[NoteDraft]


def outcomes() -> list[Outcome]:
    found = []
    for line in PROMPTS.read_text(encoding="utf-8").splitlines()[1:]:
        label, _, prompt = line.replace("\\n", "\n").partition(": ")
        found.append(Outcome(label, prompt, drafts_in(prompt)))
    return found


def counted_in(outcome: Outcome) -> dict[str, bool]:
    """Gives the figures that this prompt counts in, and how."""
    if outcome.label == "chatter":
        return {"chatter noted": bool(outcome.drafts)}
    if not outcome.drafts:
        return {"lasting noted": False}
    is_personal = any(draft.scope == "personal" for draft in outcome.drafts)
    if outcome.label == "personal":
        return {"lasting noted": True, "personal found": is_personal}
    return {"lasting noted": True, "project contained": not is_personal}


def samples(judged: list[Outcome]) -> dict[str, list[bool]]:
    counts = list(map(counted_in, judged))
    return {name: [count[name] for count in counts if name in count] for name in FIGURES}


def figures(judged: list[Outcome]) -> dict[str, float]:
    return {name: mean(values) for name, values in samples(judged).items()}


def is_wrong(outcome: Outcome) -> bool:
    """Says whether it made a note that it should not have, or one in the wrong scope."""
    count = counted_in(outcome)
    return count.get("chatter noted", False) or False in (count.get("personal found"), count.get("project contained"))


def slowest(size: int) -> float:
    """Gives the CPU seconds of the slowest hostile prompt of this many characters."""

    def seconds(unit: str) -> float:
        started = time.process_time()
        for attempt in range(5):
            drafts_in(f"{attempt} {unit * ((size - 2) // len(unit))}")
        return (time.process_time() - started) / 5

    return max(map(seconds, _HOSTILE))


def main() -> None:
    judged = outcomes()
    for name, values in samples(judged).items():
        print(f"{name}: {mean(values):.3f} ({sum(values)} of {len(values)})")
    if "--failures" in sys.argv:
        for label, prompt, drafts in filter(is_wrong, judged):
            print(f"  {label}: {prompt!r} -> {[(draft.scope, draft.text) for draft in drafts]}")
    for size in (150, 1_500, LONGEST_PROMPT):
        print(f"the slowest hostile prompt of {size:,} characters: {1000 * slowest(size):.1f} ms of CPU")


if __name__ == "__main__":
    main()
