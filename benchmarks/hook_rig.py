"""The installed program in a throwaway home with many memories, for whole-process measures."""

import json
import random
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from atlaso.brain.accounts import users
from atlaso.brain.db.database import open_database
from atlaso.brain.download import find_model
from atlaso.brain.retrieval.encoder import Encoder
from atlaso.settings.table import DEFAULT_MODEL
from benchmarks.bulk import Filler
from tests.support.sandbox import Sandbox

DATA = Path(__file__).parent / "data/coding"
IMPORTED = 10_000  # memories go through the model; any more are put straight in the brain
PAUSE = 0.1  # as a person would make: work that one hook started must not be billed to the next


def rows(name):
    return [json.loads(line) for line in (DATA / name).read_text(encoding="utf-8").splitlines()]


HISTORY = rows("history.jsonl")
WORDS = " ".join(f"{turn['user']} {turn['assistant']}" for turn in HISTORY).split()
PROMPTS = [question["prompt"] for question in rows("questions.jsonl") if question["kind"] == "direct"]


def filler(draw, words=25):
    return " ".join(draw.choices(WORDS, k=words))


@contextmanager
def filled_box(memories):
    draw = random.Random(1)
    texts = [turn["user"] for turn in HISTORY] + [filler(draw) for _ in range(min(memories, IMPORTED) - len(HISTORY))]
    with tempfile.TemporaryDirectory() as root, Sandbox(root, ATLASO_EMBEDDING_MODEL=DEFAULT_MODEL) as box:
        box.setup("cursor", "claude-code")
        texts[-1] = "src/pager.py must set LESSCHARSET=utf-8."
        lines = "".join(json.dumps({"text": text, "tags": ["manual"]}) + "\n" for text in texts)
        box.run("import", "-", stdin=lines, cwd=box.project())
        while box.json("status")["unindexed"]:
            time.sleep(5)
        if memories > IMPORTED:
            fill_brain(box, memories - IMPORTED)
        box.run("sync", timeout=None)
        yield box


def fill_brain(box, count):
    project = box.json("recent", cwd=box.project())[0]["project"]
    box.run("stop")
    filler = Filler(Encoder(find_model(DEFAULT_MODEL, box.data / "models")))
    with closing(open_database(str(box.data / "brain/brain.db"))) as database:
        filler.fill(database, users.local(database).id, project, count)


def timed(command, env, stdin=b""):
    """Seconds from the shell's start to the process's end, as a host sees them, and what it printed."""
    time.sleep(PAUSE)
    began = time.perf_counter()
    done = subprocess.run(["sh", "-c", '"$@"', "sh", *command], env=env, input=stdin, capture_output=True, check=True)
    return time.perf_counter() - began, done.stdout


def timed_hook(chat, event, **fields):
    command = chat.box.hook_command(chat.tool, event.partition(".")[0])
    return timed(command, chat.box.env | chat.env, chat.payload(event, **fields))


def status_of(pid, field):
    """Megabytes, from Linux's /proc."""
    line = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024 / 1e6
