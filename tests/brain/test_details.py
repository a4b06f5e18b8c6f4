"""A record's optional fields, and what a brain and a client of different releases keep from each other."""

import pytest

from atlaso.records import CAPABILITIES, CAPABILITIES_HEADER, item_of, record_of
from tests.support.brain import item

SHOP = "git.test/shop"
DETAILS = {"type": "gotcha", "writer": "agent", "files": ["src/päger.py"], "branch": "fix", "sources": ["abc"]}
OLD_CLIENT = {CAPABILITIES_HEADER: ""}


def send(user, *items):
    return user.post("/v1/memories/batch", json={"items": items}).json()["results"]


def test_details_come_back_as_they_were_sent(ada):
    send(ada, {**item("The pager needs UTF-8.", SHOP), **DETAILS, "ends_at": "2031-02-03", "commands": []})
    [record] = ada.get("/v1/memories/sync").json()["deposits"]
    assert DETAILS.items() <= record.items() and "commands" not in record
    assert record["ends_at"] == "2031-02-03T23:59:59.999Z"
    assert DETAILS.items() <= record_of(item_of(record)).items()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tags": ["scope:galaxy"]}, "scopes"),
        ({"tags": ["Scope:Galaxy", "scope:project"]}, "scopes"),
        ({"kind": "dream"}, "kind"),
        ({"type": "rumour"}, "type"),
        ({"files": "a.py"}, "files"),
        ({"files": ["x"] * 51}, "files"),
        ({"branch": 7}, "branch"),
        ({"ends_at": "soon"}, "ends_at"),
    ],
)
def test_what_the_brain_does_not_know_is_refused_and_the_rest_is_stored(ada, fields, cause):
    bad, good = send(ada, {**item("One."), **fields}, item("Two."))
    assert (bad["status"], good["status"]) == ("invalid", "added") and cause in bad["reason"]


def test_a_client_that_knows_no_episodes_is_sent_none(ada):
    send(ada, item("User: why is the pager red?", SHOP, kind="episode"), item("The pager needs UTF-8.", SHOP))
    assert set(ada.get("/v1/health").json()["capabilities"]) == set(CAPABILITIES)
    for headers, kinds in (({}, {"note", "episode"}), (OLD_CLIENT, {"note"})):
        asked = {"q": "pager", "project": SHOP}
        for reply in (
            ada.get("/v1/memories/sync", headers=headers).json()["deposits"],
            ada.get("/v1/memories", headers=headers).json()["deposits"],
            ada.post("/v1/search", json=asked, headers=headers).json()["results"],
            ada.post("/v1/recall", json=asked, headers=headers).json()["results"],
        ):
            assert {record["kind"] for record in reply} == kinds
