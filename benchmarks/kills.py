"""SIGKILL for hooks, the daemon and the brain at random moments, while two agents chat and a user syncs and forgets.

Usage: python -m benchmarks.kills [--kills N] [--seed N] [--embedded | --postgres]

A prompt or reply is acknowledged once its hook has exited 0. Exits 1 if one of those is missing from the brain, if
anything is stored twice, if a forgotten note is left, or if any file is damaged.
The seed fixes the victims and pauses, not what they were doing.
"""

import argparse
import itertools
import json
import random
import re
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from atlaso.brain.db.database import Database
from atlaso.client import daemon_calls
from atlaso.store import Store
from atlaso.system import processes
from tests.support.brain import ServedBrain
from tests.support.postgres import Postgres, require_postgres
from tests.support.sandbox import Sandbox, eventually

EVENTS = {
    "claude-code": (("UserPromptSubmit", "prompt"), ("Stop", "last_assistant_message")),
    "cursor": (("beforeSubmitPrompt", "prompt"), ("afterAgentResponse", "text")),
}
MARK = re.compile(r"\bmark\d+\b")
TURNS_A_CHAT = 5
PATIENCE = 180


class Result(NamedTuple):
    kills: Counter
    acknowledged: int
    forgotten: int
    lost: list[str]
    doubled: list[str]
    damage: list[str]

    @property
    def sound(self) -> bool:
        return not (self.lost or self.doubled or self.damage)


class Storm:
    def __init__(self, box: Sandbox, brain: ServedBrain | None, seed: int) -> None:
        self.box, self.brain, self.random = box, brain, random.Random(seed)
        self.acknowledged: list[str] = []
        self.forgotten: list[str] = []
        self.kills: Counter = Counter()
        self.over = threading.Event()
        self._marks = itertools.count()
        self._doomed_hook: list[float] = []  # how far into its life the next hook is to be killed
        self._hook_died = threading.Event()

    def converse(self, tool: str) -> None:
        lifetime = 0.05
        while not self.over.is_set():
            chat = self.box.chat(tool)
            for turn, (event, field) in itertools.product(range(TURNS_A_CHAT), EVENTS[tool]):
                chat.turn_id, mark = f"{chat.session}-{turn}", f"mark{next(self._marks)}"
                began = time.monotonic()
                if self._fire(tool, event, chat.payload(event, **{field: f"This is {mark} here."}), lifetime):
                    self.acknowledged.append(mark)
                    lifetime = time.monotonic() - began
                if self.over.wait(0.1):
                    return

    def _fire(self, tool: str, event: str, payload: bytes, lifetime: float) -> bool:
        """`lifetime` is the last hook's: many times longer while the daemon is down and a hook does the work."""
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(self.box.hook_command(tool, event), env=self.box.env, **streams) as hook:
            hook.stdin.write(payload)
            hook.stdin.close()
            try:
                share = self._doomed_hook.pop()
            except IndexError:
                share = None
            if share is not None:
                time.sleep(share * lifetime)
                hook.kill()
        if hook.returncode == -signal.SIGKILL:
            self._hook_died.set()
        elif share is not None:  # it was quicker than that
            self._doomed_hook.append(share / 2)
        assert hook.returncode in (0, -signal.SIGKILL), f"a hook exited with {hook.returncode}"
        return hook.returncode == 0

    def keep_syncing(self) -> None:
        """It ignores back-off and restarts the daemon, so that there is always something in flight to interrupt."""
        while not self.over.wait(0.2):
            self.box.run("sync", check=False)

    def keep_forgetting(self) -> None:
        while not self.over.wait(0.2):
            word = f"zq{next(self._marks)}canary"
            stored = self.box.run("remember", "--json", "--personal", f"Soon gone: {word}.", check=False)
            if (
                not stored.returncode
                and not self.box.run("forget", json.loads(stored.stdout)["id"], check=False).returncode
            ):
                self.forgotten.append(word)

    def strike(self, kills: int) -> None:
        victims = ["hook", "daemon", *["brain"] * bool(self.brain)]
        order = [victims[number % len(victims)] for number in range(kills)]
        self.random.shuffle(order)
        for victim in order:
            if victim != "hook" and self.random.random() < 0.7:  # the rest may strike a start or a recovery
                self._wait_for_an_upload()
            time.sleep(self.random.uniform(0, 0.4))
            getattr(self, f"_kill_{victim}")()
            self.kills[victim] += 1

    def _wait_for_an_upload(self) -> None:
        began = time.time()
        with Store(str(self.box.data)) as store:
            eventually(lambda: store.journal.marks().get("upload:cursor", 0) > began, PATIENCE)

    def _kill_hook(self) -> None:
        self._hook_died.clear()
        self._doomed_hook.append(self.random.random())
        assert self._hook_died.wait(PATIENCE), "no hook is running"

    def _kill_daemon(self) -> None:
        """The kernel names the process behind this sandbox's socket, which one of our own commands started."""
        folder = str(self.box.data)
        eventually(lambda: daemon_calls.is_running(folder) and processes.end_daemon(folder, force=True), PATIENCE)

    def _kill_brain(self) -> None:
        assert self.brain.process.poll() is None, self.brain.log
        self.brain.kill()
        self.brain.start(wait=False)


def damage_in(root: Path) -> list[str]:
    found = [f"{path.name} was set aside" for path in root.rglob("*.db.old")]
    for path in root.rglob("*.db"):
        with closing(sqlite3.connect(path)) as db:
            try:
                if (finding := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                    raise sqlite3.DatabaseError(finding)
                for (index,) in db.execute("SELECT name FROM sqlite_schema WHERE sql LIKE '% USING fts5(%'").fetchall():
                    db.execute(f"INSERT INTO {index} ({index}) VALUES ('integrity-check')")
            except sqlite3.DatabaseError as error:
                found.append(f"{path.name}: {error}")
    return found + [f"the daemon logged {path.read_text()}" for path in root.rglob("daemon.log")]


def run(root: Path, kills: int, seed: int, embedded: bool = False, url: str | None = None) -> Result:
    with ExitStack() as stack:
        # Whole turns, so that neither the skipping of chatter nor the merging of repeats can hide a loss or a double.
        box = stack.enter_context(Sandbox(root / "client", ATLASO_CAPTURE="full"))
        brain = None if embedded else stack.enter_context(closing(ServedBrain(root / "server", url).start()))
        user = brain and brain.user("ada")
        account = {"ATLASO_SERVER": brain.url, "ATLASO_TOKEN": user.token} if brain else {}
        box.run("setup", "--yes", *(word for tool in EVENTS for word in ("--tool", tool)), **account)
        box.project()
        credentials = {path: path.read_bytes() for path in (box.data / "auth.json", *box.data.glob("tools/*.json"))}
        storm = Storm(box, brain, seed)
        with ThreadPoolExecutor() as pool:
            work = [pool.submit(storm.keep_syncing), pool.submit(storm.keep_forgetting)]
            work += (pool.submit(storm.converse, tool) for tool in EVENTS)
            try:
                storm.strike(kills)
            finally:
                storm.over.set()
                for job in work:
                    job.result()
        if brain:
            brain.wait_until_up()
        copied = box.memories()
        status = box.json("status")
        box.stop()
        if brain:
            brain.stop()
    with closing(Database(url or str(next(root.rglob("brain.db"))))) as database, database.read() as conn:
        stored = [tuple(row) for row in conn.exec_driver_sql("SELECT id, kind, text FROM memories")]
    times = Counter(mark for _, kind, text in stored if kind == "note" for mark in MARK.findall(text))
    damage = damage_in(root) + status["problems"]
    damage += [f"{path.name} changed" for path, content in credentials.items() if path.read_bytes() != content]
    if sorted(stored) != sorted((record["id"], record["kind"], record["text"]) for record in copied):
        damage.append("the local copy differs from the brain")
    held = repr(stored).encode() + b"".join(path.read_bytes() for path in root.rglob("*") if path.is_file())
    damage += [f"{word} was forgotten, and is left" for word in storm.forgotten if word.encode() in held]
    lost = [mark for mark in storm.acknowledged if not times[mark]]
    doubled = [text for _, kind, text in stored if kind == "note" and any(times[m] > 1 for m in MARK.findall(text))]
    return Result(storm.kills, len(storm.acknowledged), len(storm.forgotten), lost, doubled, damage)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--embedded", action="store_true", help="the brain is inside the daemon, and dies with it")
    where.add_argument("--postgres", action="store_true", help="the brain's database is PostgreSQL, which lives on")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="atlaso-kills-") as folder, ExitStack() as stack:
        if options.postgres:
            require_postgres()
        url = stack.enter_context(Postgres(durable=True)).empty() if options.postgres else None
        result = run(Path(folder), options.kills, options.seed, options.embedded, url)
    print(json.dumps(result._asdict(), indent=2))
    return not result.sound


if __name__ == "__main__":
    sys.exit(main())
