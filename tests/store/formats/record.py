"""Writes a home folder in today's formats as one text file. Usage: python -m tests.store.formats.record NUMBER

Record a new number whenever a stored format changes, and never change the file of a released one.
"""

import re
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import atlaso
from atlaso.system import processes
from tests.support.sandbox import Sandbox

SENT = "We decided that this repo always uses pnpm for installs."
UNSENT = "We decided to render invoices with Typst from now on."
UNANSWERED = "Never deploy this service with Capistrano; we use Kamal."
CURSOR_HOOKS = '{"version": 1, "hooks": {"stop": [{"command": "theirs"}]}} // mine\n'
_PRAGMAS = ("journal_mode", "user_version")
_LEFT_OUT = re.compile(r"/brain/|/logs/|lock$|\.starts$|-wal$|-shm$|/skills/|/rules/")


def _places(box):
    return {"@PYTHON@": sys.executable, "@PACKAGE@": str(Path(atlaso.__file__).parent), "@ROOT@": str(box.root)}


def lay_out(sample, box):
    text = sample.read_text(encoding="utf-8")
    for mark, place in _places(box).items():
        text = text.replace(mark, place)
    for name, content in re.findall(r"(?ms)^==> (.+?) <==\n(.*?)(?=^==> |\Z)", text):
        path = box.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".db":
            with closing(sqlite3.connect(path)) as database:
                database.executescript(content)
        else:
            path.write_text(content, encoding="utf-8")
        path.chmod(0o700 if path.parent.name == "bin" else 0o600)


def _fill(box):
    (box.home / ".cursor").mkdir()
    (box.home / ".cursor/hooks.json").write_text(CURSOR_HOOKS)
    box.setup("cursor")
    box.chat("cursor").turn(SENT)
    box.run("sync")
    box.run("export", "export.jsonl")
    box.run("forget", box.json("remember", "Soon forgotten")["id"])
    box.run("revoke", "codex")
    box.run("pause", "--project", str(box.project("secret-project")))
    for key, value in (("recall_limit", "7"), ("llm_url", "https://llm.example.test"), ("llm_key", "a key")):
        box.run("config", "set", key, value)
    box.run("stop")
    starting = processes.try_lock(str(box.data), processes.STARTING)  # so that hooks start no daemon
    with open(starting):
        chat = box.chat("cursor")
        chat.turn(UNSENT)
        chat.ask(UNANSWERED)


def _as_text(path):
    if path.suffix != ".db":
        return re.sub(r'"token": "atlaso_.*"', '"token": "a token"', path.read_text(encoding="utf-8"))
    with closing(sqlite3.connect(path)) as database:
        settings = (f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};" for name in _PRAGMAS)
        # The full-text table's rows come back with the tables behind it.
        rows = (line for line in database.iterdump() if not line.startswith('INSERT INTO "words" '))
        return "\n".join([*settings, *rows, ""])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root, Sandbox(root) as box:
        _fill(box)
        paths = [path for path in sorted(box.home.rglob("*")) if path.is_file() and not _LEFT_OUT.search(str(path))]
        text = "".join(f"==> {path.relative_to(box.home)} <==\n{_as_text(path)}" for path in paths)
        for mark, place in _places(box).items():
            text = text.replace(place, mark)
    Path(__file__).with_name(f"{sys.argv[1]}.txt").write_text(text, encoding="utf-8")
