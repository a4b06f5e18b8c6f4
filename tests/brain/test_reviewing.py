import time

import pytest

from atlaso.brain.memories.reading import NEW, UNUSED
from atlaso.records import timestamp
from tests.brain.web import invented

TAGS = ["scope:project", "project:shop", "manual"]


@pytest.fixture
def add(ada):
    def add(text, days_ago=0, **fields):
        at = timestamp(time.time() - days_ago * 86_400)
        item = {"client_id": text + at, "text": text, "tags": TAGS, "captured_at": at, "writer": "user", **fields}
        return ada.post("/v1/memories/batch", json={"items": [item]}).json()["results"][0]["id"]

    return add


def queue(ada, **more):
    results = ada.get("/v1/review", params={"project": "shop", **more}).json()["results"]
    return [(entry["id"], entry["reason"]) for entry in results]


def test_each_reason_is_listed_in_order_until_the_user_keeps_or_mends_the_note(ada, add):
    unused = add("The logo was drawn in Inkscape", 200)
    add("The staging database listens on port 6543", 9)
    add("The staging database listens on port 7001", 8)
    outdated = add("src/sync.py runs before billing", 5, missing=["src/sync.py"])
    new = add("Refunds need a reason code", writer="agent")
    add("Freeze until the audit", 300, ends_at="2020-01-01")
    add("A note of another project", missing=["x.py"], tags=["scope:project", "project:other"])
    expected = [(outdated, "May be outdated: src/sync.py is gone"), (unused, UNUSED)]
    assert queue(ada) == expected and queue(ada, new=True) == [*expected, (new, NEW)]

    add("Said again", confirms=outdated, writer="agent")
    assert queue(ada) == expected
    for id_ in (unused, new):
        add(f"Kept {id_}", confirms=id_)
    ada.patch(f"/v1/memories/{outdated}", json={"text": "src/push.py runs before billing"})
    assert queue(ada, new=True) == []


def test_a_proposal_of_any_age_comes_first_with_the_users_words_and_what_it_would_have_stopped(ada, add, monkeypatch):
    monkeypatch.setattr("atlaso.brain.memories.reading._REVIEWED_AMONG", 1)
    proposed = invented.propose(ada, "shop", captured_at="2020-01-01")
    outdated = add("src/sync.py runs before billing", missing=["src/sync.py"])
    ada.add("Ran `make seed`", kind="observation", project="other")
    ada.add("Ran `make seed`", kind="observation", project="shop", bank="other")
    ada.add("Edited /tmp/db/seeds", kind="observation", project="shop")
    first, second = ada.read("/v1/review", project="shop")["results"]
    assert (first["id"], second["id"]) == (proposed, outdated) and "proposal" not in second
    proposal = first["proposal"]
    said = [(one["at"][:10], one["text"]) for one in proposal["said"]]
    assert said == [("2026-03-03", "Do not run make seed here."), ("2026-03-09", "I told you, no seeding!")]
    assert (proposal["blocks"], proposal["stopped"], proposal["checked"]) == (["make seed"], 3, 5)
    stopped = [one["text"] for one in proposal["latest_stopped"]]
    assert stopped == ["Edited db/seeds/users.sql", "cd api && make seed", "make seed"]
