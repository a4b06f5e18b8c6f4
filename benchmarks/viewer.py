"""How long each page of the viewer takes at 100,000 memories, beside the same at 1,000.

Usage: python -m benchmarks.viewer [--memories N] [--postgres]
"""

import argparse
import random
import re
import statistics
import tempfile
import time
from contextlib import ExitStack, closing

from atlaso.brain.accounts import logins
from atlaso.models import TOOLS, timestamp
from tests.support.brain import LocalBrain, item
from tests.support.postgres import Postgres

SMALL, ROUNDS = 1_000, 9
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


def logged_in(brain, count):
    """A client whose user has that many memories, and the id of one of them."""
    api, items = brain.user("ada"), list(invent(count))
    for first in range(0, count, 100):
        stored = api.store(*items[first : first + 100])
    if brain.database.is_postgres:
        with brain.database.read() as conn:  # as autovacuum would have by now
            conn.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM ANALYZE")
    browser = brain.client()
    browser.get("/open", params={"key": logins.new_link(brain.database, api.user_id)}).raise_for_status()
    return browser, stored[0]["id"]


def requests(browser, record_id):
    made = {name: browser.build_request("GET", path.format(id=record_id)) for name, path in PAGES.items()}
    token = re.search(r'name="token" value="(\w+)"', browser.get("/recall").text)[1]
    form = {"token": token, "prompt": "what about word7 and word300?", "project": "example.com/team/app3"}
    return made | {"try a prompt": browser.build_request("POST", "/recall", data=form)}


def milliseconds(browser, request):
    began = time.perf_counter()
    browser.send(request).raise_for_status()
    return (time.perf_counter() - began) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        postgres = stack.enter_context(Postgres()) if options.postgres else None
        sides = []
        for place, count in enumerate((SMALL, options.memories)):
            brain = stack.enter_context(closing(LocalBrain(postgres.empty() if postgres else f"{folder}/{place}.db")))
            browser, record_id = logged_in(brain, count)
            sides.append((browser, requests(browser, record_id)))
        print(f"{'median ms':28}{SMALL:>9,}{options.memories:>9,}    ratio   slowest")
        for name in sides[0][1]:
            rounds = [[milliseconds(browser, made[name]) for browser, made in sides] for _ in range(ROUNDS)]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name:28}{small:9.1f}{large:9.1f}{large / small:9.1f}{max(pair[1] for pair in rounds):10.1f}")


if __name__ == "__main__":
    main()
