"""How long each page of the viewer takes at 100,000 memories, beside the same at 1,000.

Usage: python -m benchmarks.viewer [--memories N] [--postgres]
"""

import argparse
import random
import statistics
import tempfile
import time
from contextlib import ExitStack, closing

from atlaso.brain.accounts import logins
from atlaso.records import TOOLS, timestamp
from tests.support.brain import LocalBrain, item
from tests.support.postgres import Postgres
from tests.support.signin import form_token

SMALL, ROUNDS = 1_000, 7
SESSION_LENGTH, PROJECTS, DAYS = 20, 40, 365
PAGES = {
    "newest memories": "/",
    "page 30": "/?kind=all&page=30",
    "search": "/?q=word7+word300",
    "filter by project": "/?project=example.com/team/app3",
    "filter that nothing meets": "/?tool=none&scope=personal",
    "one memory": "/memories/{id}",
    "sessions": "/sessions",
    "one session": "/session?id=session-7",
    "rules": "/rules",
    "overview": "/overview",
}
FORMS = {"try a prompt": "/recall", "pin as a rule": "/memories/{id}/pin", "forget": "/memories/{id}/forget"}
FIELDS = {"prompt": "what about word7 and word300?", "project": "example.com/team/app3"}


def invent(count):
    """A year of sessions: a summary, 5 notes and 14 actions each, and a rule in every 50th. Word use follows Zipf."""
    dice, now = random.Random(1), time.time()
    for number in range(count):
        session, step = divmod(number, SESSION_LENGTH)
        kind = "summary" if step == 0 else "note" if step <= 5 else "observation"
        yield item(
            " ".join(f"word{int(5000 ** dice.random())}" for _ in range(18)),
            f"example.com/team/app{session % PROJECTS}",
            kind="rule" if step == 1 and session % 50 == 0 else kind,
            tool=TOOLS[session % len(TOOLS)],
            session=f"session-{session}",
            captured_at=timestamp(now - DAYS * 86_400 * (1 - number / count)),
        )


class Viewer:
    """The pages of a user who has that many memories."""

    def __init__(self, brain, count):
        api = brain.user("ada")
        items = list(invent(count))
        for first in range(0, count, 100):
            self.ids = [outcome["id"] for outcome in api.store(*items[first : first + 100])]
        if brain.database.is_postgres:
            with brain.database.read() as conn:  # as autovacuum would have by now
                conn.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM ANALYZE")
        self.client, self.memories = brain.client(), brain.app.state.memories
        self.client.get("/open", params={"key": logins.new_link(brain.database, api.user_id)})
        self.form = {"token": form_token(self.client, "/recall"), **FIELDS}

    def time(self, name, turn):
        """Milliseconds on the clock, and of this process's CPU."""
        path = (PAGES | FORMS)[name].format(id=self.ids[-1 - turn])
        clock, cpu = time.perf_counter(), time.process_time()
        reply = self.client.get(path) if name in PAGES else self.client.post(path, data=self.form)
        spent = (time.perf_counter() - clock) * 1000, (time.process_time() - cpu) * 1000
        if reply.status_code != (303 if "{id}" in FORMS.get(name, "") else 200):
            raise SystemExit(f"{path} answered {reply.status_code}")
        self.memories.vacuum.run()  # the vacuum that a page's forget leaves running is not billed to the next request
        return spent


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        postgres = stack.enter_context(Postgres()) if options.postgres else None
        viewers = []
        for place, count in enumerate((SMALL, options.memories)):
            brain = stack.enter_context(closing(LocalBrain(postgres.empty() if postgres else f"{folder}/{place}.db")))
            viewers.append(Viewer(brain, count))
        print(f"{'median ms':26}{'clock':>27}{'CPU of the brain':>27}")
        print(" " * 26 + f"{SMALL:9,}{options.memories:9,}    ratio" * 2)
        for name in PAGES | FORMS:
            small, large = zip(
                *([viewer.time(name, turn) for viewer in viewers] for turn in range(ROUNDS)), strict=True
            )
            medians = (
                [statistics.median(spent[which] for spent in side) for side in (small, large)] for which in (0, 1)
            )
            print(f"{name:26}" + "".join(f"{few:9.1f}{many:9.1f}{many / few:9.1f}" for few, many in medians))


if __name__ == "__main__":
    main()
