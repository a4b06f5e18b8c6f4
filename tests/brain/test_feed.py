import random
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

from atlaso.brain.memories.drafts import draft
from atlaso.brain.memories.requests import Clock
from atlaso.records import record_id
from tests.support.brain import LocalBrain, item


class Follower:
    """A client's local copy."""

    def __init__(self, api, limit):
        self.api, self.limit, self.cursor, self.texts = api, limit, 0, {}

    def pull(self):
        while True:
            page = self.api.read("/v1/memories/sync", since=self.cursor, limit=self.limit)
            numbers = [entry["seq"] for entry in page["deposits"] + page["tombstones"]]
            assert len(set(numbers)) == len(numbers) <= self.limit and all(n > self.cursor for n in numbers)
            self.texts |= {record["id"]: record["text"] for record in page["deposits"]}
            for tombstone in page["tombstones"]:
                self.texts.pop(tombstone["id"], None)
            self.cursor = page["next_cursor"]
            if not page["has_more"]:
                return self.texts


def test_a_slow_commit_is_not_overtaken(brain, ada):
    follower = Follower(ada, limit=10)
    slow = draft(ada.user_id, item("slow"), None, Clock(None))
    with ThreadPoolExecutor(1) as pool:
        with brain.app.state.memories.write(ada.user_id) as tx:
            tx.insert([slow.row])
            fast = pool.submit(ada.add, "fast")
            wait([fast], timeout=0.3)
            follower.pull()
        fast.result()
    assert sorted(follower.pull().values()) == ["fast", "slow"]


def test_a_follower_ends_up_with_exactly_what_racing_writers_on_two_brains_left(brain, ada, database_url):
    follower, done = Follower(ada, limit=3), threading.Event()

    def write(client, seed):
        draw = random.Random(seed)
        for step in range(12):
            names = [str(draw.randrange(25)) for _ in range(3)]
            if draw.random() < 0.25:
                reply = client.post("/v1/memories/forget", json={"ids": [record_id(names[0])]})
            else:
                items = [item(f"{name} by {seed} at {step}", client_id=name, revision=step) for name in names]
                reply = client.post("/v1/memories/batch", json={"items": items})
            assert reply.status_code == 200, reply.text

    def follow():
        while not done.wait(0.01):
            follower.pull()

    with closing(LocalBrain(database_url)) as second, ThreadPoolExecutor(5) as pool:
        following = pool.submit(follow)
        try:
            list(pool.map(write, [ada, second.client(ada.token)] * 2, range(4)))
        finally:
            done.set()
        following.result()
    assert follower.pull() == {record["id"]: record["text"] for record in ada.everything()} != {}
