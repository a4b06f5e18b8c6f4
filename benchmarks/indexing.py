"""The CPU of storing and indexing real chats, and of recalling for their prompts, as multiples of the embedding.

Usage: python -m benchmarks.indexing CLONES [--cache FOLDER]
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from atlaso.brain.retrieval.encoder import Encoder
from atlaso.records import episodes, scope_tags
from benchmarks.real_chats import DATA, turns_of
from benchmarks.recall import notes_in
from benchmarks.retrieval_rig import open_rig


def measure(label: str, count: int, work: Callable[[], object]) -> None:
    embed, spent = Encoder.embed, []

    def timed(*arguments):
        began = time.thread_time()
        vector = embed(*arguments)
        spent.append(time.thread_time() - began)
        return vector

    with patch.object(Encoder, "embed", timed):
        began = time.process_time()
        work()
        total = time.process_time() - began
    print(f"{label}: {1000 * total / count:.1f} ms of CPU each, {total / sum(spent):.2f} times the embedding")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--cache", type=Path, help="as for benchmarks.real_chats")
    options = parser.parse_args()
    manifest = json.loads((DATA / "manifest.json").read_text(encoding="utf-8"))
    turns = [(name, t) for name, project in manifest.items() for t in turns_of(project, options.clones, options.cache)]
    items = []
    for name, turn in turns:
        tags, text = scope_tags("project", name), episodes.join(turn.prompt[:1_500], turn.reply[-2_500:])
        items.append({"kind": "episode", "text": text, "tags": tags, "session": turn.session})
        items += notes_in(turn.prompt, name)
    with open_rig() as rig:
        user, asked = rig.new_user(), turns[::4]
        measure(f"indexing {len(turns)} turns", len(turns), lambda: rig.store(user, items))
        measure("recall", len(asked), lambda: [rig.given(user, turn.prompt, project=name) for name, turn in asked])


if __name__ == "__main__":
    main()
