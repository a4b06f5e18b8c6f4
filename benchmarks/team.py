"""What a prompt's recall costs a member of a large team, against one user alone.

Usage: python -m benchmarks.team [--members 50] [--shared 50000] [--projects 1] [--database URL]

Embedding is not what is measured, so only the first 1,000 notes go through the model. Each later one gets the blend
of two of their vectors, which are searched like any others.
"""

import argparse
import random
import time
from statistics import median
from unittest.mock import patch

import numpy as np

from atlaso.brain.accounts import teams, users
from atlaso.brain.memories import Memories
from atlaso.brain.memories.drafts import draft
from atlaso.brain.memories.requests import MAX_IDS, Briefing, Clock, Recall
from atlaso.brain.memories.rows import Transaction
from atlaso.brain.retrieval.encoder import Encoder
from atlaso.records import ALL_BANKS, scope_tags
from benchmarks.bulk import settle
from benchmarks.recall import SETS, read_rows
from benchmarks.recall_time import PROJECT, notes
from benchmarks.retrieval_rig import open_rig

ALONE = 1_000


def add_copies(rig, team: teams.Team, author: str, items: list[dict]) -> None:
    """The team's copies alone, in bulk. The authors' own notes would lie in spaces that the reader never searches."""
    named = {"bank": ALL_BANKS, "team": team.name, "author": author}
    drafts = (draft(team.id, {**item, "client_id": f"{author} {n}"}, None, Clock(None)) for n, item in enumerate(items))
    with rig.database.write() as conn:
        Transaction(conn, rig.retrieval, team.id).insert([each.row | named for each in drafts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=50)
    parser.add_argument("--shared", type=int, default=50_000)
    parser.add_argument("--projects", type=int, default=1, help="among which the team's notes are spread")
    parser.add_argument("--database", help="a PostgreSQL URL; a temporary SQLite file by default")
    options = parser.parse_args()
    prompts = [question["prompt"] for question in read_rows(SETS["coding"] / "questions.jsonl")]
    items, dice, embed, vectors = notes(max(options.shared, ALONE)), random.Random(1), Encoder.note, []

    def blended(encoder: Encoder, text: str) -> np.ndarray:
        if len(vectors) < ALONE:
            vectors.append(embed(encoder, text))
            return vectors[-1]
        one, other = (dice.choice(vectors)[:1].astype(np.int16) for _ in range(2))
        return ((one + other) // 2).astype(np.int8)

    with open_rig(url=options.database) as rig, patch.object(Encoder, "note", blended):
        memories, team = Memories(rig.database, rig.retrieval), teams.add(rig.database, f"team-{time.time_ns()}")
        rig.store(alone := rig.new_user(), items[:ALONE])
        members = [users.add(rig.database, f"{team.name}-{number}", None) for number in range(options.members)]
        places = [PROJECT, *(f"{PROJECT}-{other}" for other in range(1, options.projects))]
        for number, member in enumerate(members):
            teams.add_member(rig.database, team, member, is_maintainer=False)
            own = items[number : options.shared : options.members]
            own = [{**note, "tags": scope_tags("project", dice.choice(places))} for note in own]
            if number:
                add_copies(rig, team, member.name, own)
                continue
            rig.store(member.id, own)
            ids = [row["id"] for row in rig.rows(member.id).values()]
            for first in range(0, len(ids), MAX_IDS):
                memories.team_notes.share(member.id, team.name, ids[first : first + MAX_IDS])
        rig.retrieval.wake()
        rig.store(team.id, [])
        settle(rig.database, vectors[0].shape[1])

        def recall(user: str, prompt: str) -> None:
            memories.recall(user, Recall(q=prompt, project=PROJECT, mode="inject", teams=True))

        def brief(user: str, _: str) -> None:
            memories.briefing(user, Briefing(project=PROJECT, teams=True))

        for name, ask in (("recall", recall), ("briefing", brief)):
            spent: dict[str, list[float]] = {alone: [], members[0].id: []}
            for prompt in prompts * 2:
                for user in dice.sample(list(spent), 2):  # whoever goes second finds the prompt's words cached
                    began = time.perf_counter()
                    ask(user, prompt)
                    spent[user].append(1000 * (time.perf_counter() - began))
            one, many = map(median, spent.values())
            print(f"{name}: {one:.1f} ms alone, {many:.1f} ms in the team, ratio {many / one:.2f}")


if __name__ == "__main__":
    main()
