"""Months of turns go into a brain as episodes and notes. What does each next prompt get?

Usage: python -m benchmarks.recall [--model NAME] [--database URL] [--budget B] [--crowd N] [--failures] [SET...]
"""

import argparse
import json
import random
import time
from pathlib import Path
from statistics import mean

from atlaso.language import prompts
from atlaso.notes.statements import drafts_in
from atlaso.recall import render
from atlaso.records import episodes, scope_tags, timestamp
from atlaso.settings.table import DEFAULT_MODEL
from benchmarks.retrieval_rig import Rig, open_rig

DATA = Path(__file__).parent / "data"
HELD_OUT = "held-out"
SETS = {
    "coding": DATA / "coding",
    **{name: DATA / "recall" / name for name in ("second", "third", "fourth", "fifth", HELD_OUT)},
}


def read_rows(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def notes_in(prompt: str, project: str) -> list[dict]:
    """Gives the prompt's standing statements, as items for a brain."""
    items = []
    for draft in drafts_in(prompt, project):
        tags = [*scope_tags(draft.scope, project), f"source:{draft.source}", *draft.tags]
        items.append({"text": draft.text, "tags": tags, **draft.details})
    return items


def notes_from(history: list[dict]) -> list[dict]:
    """Each turn's episode, and its notes."""
    began, items = time.time() - 3600 * len(history), []
    for place, turn in enumerate(history):
        when = {"session": turn["session"], "captured_at": timestamp(began + 3600 * place)}
        if not prompts.is_go_ahead(turn["user"]):
            text = episodes.join(turn["user"], turn["assistant"])
            items.append({"kind": "episode", "text": text, "tags": scope_tags("project", turn["project"]), **when})
        items += [{**note, **when} for note in notes_in(turn["user"], turn["project"])]
    return items


def strangers(count: int) -> list[dict]:
    """Notes of other projects, put where every prompt can see them. Some do answer a prompt, in another way."""
    lines = (DATA / "recall/strangers.txt").read_text(encoding="utf-8").splitlines()
    texts = [line for line in lines if line and not line.startswith("#")]
    random.Random(0).shuffle(texts)
    return [{"text": text, "restored": True, "captured_at": timestamp(1e9), "tags": []} for text in texts[:count]]


def answers(rig: Rig, name: str, budget: str = "mid", crowd: int = 0) -> list[dict]:
    """The set's questions and the stray prompts, each with the block that it got."""
    user, questions = rig.new_user(), read_rows(SETS[name] / "questions.jsonl")
    rig.store(user, strangers(crowd) + notes_from(read_rows(SETS[name] / "history.jsonl")))
    rows, projects = rig.rows(user), sorted({question["project"] for question in questions})
    for place, prompt in enumerate((DATA / "recall/unrelated.txt").read_text(encoding="utf-8").splitlines()):
        nothing = {"expect": [], "stale": [], "foreign": []}
        questions.append({"kind": "stray", "project": projects[place % len(projects)], "prompt": prompt, **nothing})
    stored = " ".join(row["text"] for row in rows.values()).lower()
    for question in questions:
        given = rig.given(user, question["prompt"], project=question["project"], budget=budget)
        question["got"], question["notes"] = render.block(given).text, len(given)
        question["stored"] = all(literal.lower() in stored for literal in question["expect"])
    return questions


def holds(question: dict, field: str) -> list[bool]:
    return [literal.lower() in question["got"].lower() for literal in question[field]]


def is_right(question: dict) -> bool:
    if question["kind"] in ("unrelated", "stray"):
        return not question["got"]
    return all(holds(question, "expect")) and not stale_leads(question) and not any(holds(question, "foreign"))


def stale_leads(question: dict) -> bool:
    """Tells whether a line with only the old decision comes before any with the current one."""
    for line in question["got"].splitlines():
        if any(holds({**question, "got": line}, "expect")):
            return False
        if any(holds({**question, "got": line}, "stale")):
            return True
    return False


def figures(questions: list[dict]) -> dict[str, float]:
    answerable = [question for question in questions if question["expect"]]
    return {
        "stored": mean(question["stored"] for question in answerable),
        "hit": mean(all(holds(question, "expect")) for question in answerable),
        "silent": mean(is_right(question) for question in questions if question["kind"] == "unrelated"),
        "silent on strays": mean(is_right(question) for question in questions if question["kind"] == "stray"),
        "current first": mean(is_right(question) for question in questions if question["kind"] == "changed"),
        "leaks": sum(any(holds(question, "foreign")) for question in questions),
        "notes": mean(question["notes"] for question in answerable),
        "characters": round(mean(len(question["got"]) for question in answerable)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS), help=", ".join(SETS))
    parser.add_argument("--model", default=DEFAULT_MODEL, help="`none` for keywords alone")
    parser.add_argument("--database", help="a PostgreSQL URL; a temporary SQLite file by default")
    parser.add_argument("--budget", default="mid", choices=["low", "mid", "high"])
    parser.add_argument("--crowd", type=int, default=0, help="how many notes of other projects to mix in")
    parser.add_argument("--failures", action="store_true", help="list them, but never those of the held-out set")
    options = parser.parse_args()
    with open_rig(options.model, options.database) as rig:
        for name in options.sets:
            questions = answers(rig, name, options.budget, options.crowd)
            print(f"{name}:", ", ".join(f"{label} {round(value, 2):g}" for label, value in figures(questions).items()))
            for question in questions:
                if options.failures and name != HELD_OUT and not is_right(question):
                    print(f"  {question['kind']}: {question['prompt']!r} wants {question['expect']}")
                    print("".join(f"    {line[:150]}\n" for line in question["got"].splitlines()[2:-1]), end="")


if __name__ == "__main__":
    main()
