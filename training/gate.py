"""Train the gate's three models on training/data/gate and write their weights to atlaso/extractors/rules/data.

Usage: python -m training.gate

Examples are labelled by message while the models score sentences, so a message counts as positive when any of its
sentences is (a soft maximum). Nothing is random but the seeded mixing of examples into longer messages.
"""

import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atlaso.extractors.rules import classifier, cues
from atlaso.extractors.rules.classifier import Features, Model
from atlaso.extractors.rules.excerpt import judged_sentences
from atlaso.extractors.rules.gate import prompt_traits

EXAMPLES = Path(__file__).parent / "data/gate"
LABELS = ("project", "personal", "findings", "chatter")
PENALTY = 0.25
STEPS = 250
SMALLEST_WEIGHT = 8  # hundredths; dropping the rest makes the files quick to load
MIXED_WEIGHT = 0.3
GLUE = (". ", ". ", ", ", " and ", ". also ", ", oh and ", "\n", "\n\n")


class Example(NamedTuple):
    label: str
    prompt: str
    reply: str


class Message(NamedTuple):
    sentences: list[Features]
    positive: bool
    weight: float = 1.0


def load_examples() -> list[Example]:
    examples = []
    for label in LABELS:
        for line in (EXAMPLES / f"{label}.txt").read_text(encoding="utf-8").splitlines():
            if not line.startswith("# "):
                prompt, _, reply = line.replace("\\n", "\n").partition(" => ")
                examples.append(Example(label, prompt, reply))
    return examples


def train(examples: list[Example]) -> dict[Model, dict[str, str]]:
    stated = [example for example in examples if example.label in ("project", "personal")]
    scopes = [Message(_features(example.prompt), example.label == "personal") for example in stated]
    return {"lasting": _fit(_prompts(examples)), "finding": _fit(_replies(examples)), "personal": _fit(scopes)}


def _features(text: str, traits: frozenset[str] = frozenset()) -> list[Features]:
    return classifier.message_features(judged_sentences(text), traits)


def _prompts(examples: list[Example]) -> list[Message]:
    """Each prompt alone, and again run together with chatter, as people type."""
    draw = random.Random(0)
    chatter = [example.prompt for example in examples if example.label == "chatter" and example.prompt.isascii()]
    messages = []
    for example in examples:
        positive = example.label in ("project", "personal")
        messages.append(Message(_features(example.prompt), positive))
        if example.prompt.isascii():
            parts = draw.sample([example.prompt, draw.choice(chatter).rstrip("?")], 2)
            messages.append(Message(_features(draw.choice(GLUE).join(parts)), positive, MIXED_WEIGHT))
    return messages


def _replies(examples: list[Example]) -> list[Message]:
    """Each reply alone, and again amid routine reports."""
    draw = random.Random(0)
    answered = [example for example in examples if example.reply]
    routine = [example.reply for example in answered if example.label != "findings" and example.reply.isascii()]
    messages = []
    for example in answered:
        positive, traits = example.label == "findings", prompt_traits(example.prompt)
        messages.append(Message(_features(example.reply, traits), positive))
        padded = "\n\n".join([draw.choice(routine), example.reply, draw.choice(routine)])
        messages.append(Message(_features(padded, traits), positive, MIXED_WEIGHT))
    return messages


def _fit(messages: list[Message]) -> dict[str, str]:
    """Logistic regression with an L2 penalty and balanced classes, by Adam over the whole set."""
    messages = [message for message in messages if message.sentences]
    rows = [row for message in messages for row in message.sentences]
    names = sorted(name for name, count in Counter(name for row in rows for name in row).items() if count > 1)
    index = {name: place for place, name in enumerate(names)}
    cells = [(at, index[name], row[name]) for at, row in enumerate(rows) for name in sorted(row) if name in index]
    row_of, column_of, values = (np.array(part) for part in zip(*cells, strict=True))
    message_of = np.repeat(np.arange(len(messages)), [len(message.sentences) for message in messages])
    truth = np.array([message.positive for message in messages])
    weight = np.array([message.weight for message in messages])
    weight *= np.where(truth, 0.5 / truth.mean(), 0.5 / (1 - truth.mean()))

    weights, mean, spread = np.zeros((3, len(names)))
    for step in range(STEPS):
        odds = np.exp(np.bincount(row_of, values * weights[column_of], len(rows)))
        total = np.bincount(message_of, odds)
        blame = ((total / (1 + total) - truth) * weight / total)[message_of] * odds
        gradient = np.bincount(column_of, values * blame[row_of], len(names)) + PENALTY * weights
        mean = 0.9 * mean + 0.1 * gradient
        spread = 0.99 * spread + 0.01 * gradient**2
        weights -= 0.1 * (1 - step / STEPS) * mean / (np.sqrt(spread) + 1e-8)
    hundredths = zip(names, (round(100 * value) for value in weights), strict=True)
    return {name: str(value) for name, value in hundredths if abs(value) >= SMALLEST_WEIGHT}


def main() -> None:
    for model, weights in train(load_examples()).items():
        rows = ["# Written by training/gate.py: a feature, and its weight in hundredths.", cues.HEADER]
        rows += [f"{name}\t{value}" for name, value in weights.items()]
        Path(cues.DATA, f"{model}.tsv").write_text("\n".join(rows) + "\n", encoding="utf-8")
        print(f"{model}: {len(weights)} weights")


if __name__ == "__main__":
    main()
