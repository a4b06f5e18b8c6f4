"""A record's optional fields, and what a brain and a client of different releases keep from each other."""

import pytest

from atlaso.records import PROTOCOL, PROTOCOL_HEADER, item_of, record_of
from tests.support.brain import item

SHOP = "git.test/shop"
DETAILS = {"type": "gotcha", "writer": "agent", "files": ["src/päger.py"], "branch": "fix", "sources": ["abc"]}
CORE = {PROTOCOL_HEADER: ""}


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


def test_a_client_of_the_core_protocol_is_sent_no_episodes(ada):
    send(ada, item("User: why is the pager red?", SHOP, kind="episode"), item("The pager needs UTF-8.", SHOP))
    for headers, kinds in (({}, {"note", "episode"}), (CORE, {"note"})):
        asked = {"q": "pager", "project": SHOP}
        for reply in (
            ada.get("/v1/memories/sync", headers=headers).json()["deposits"],
            ada.get("/v1/memories", headers=headers).json()["deposits"],
            ada.post("/v1/search", json=asked, headers=headers).json()["results"],
            ada.post("/v1/recall", json=asked, headers=headers).json()["results"],
        ):
            assert {record["kind"] for record in reply} == kinds


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(("number", "side"), [(PROTOCOL - 1, "this device"), (PROTOCOL + 1, "the brain's machine")])
def test_another_protocol_is_refused_with_no_verdict_and_can_still_revoke(ada, number, side):
    ada.headers[PROTOCOL_HEADER] = str(number)
    for reply in (ada.post("/v1/memories/batch", json={"items": [item("One.")]}), ada.get("/v1/memories/sync")):
        assert (reply.status_code, reply.headers["X-Atlaso-Error"]) == (409, "protocol_mismatch")
        assert reply.headers[PROTOCOL_HEADER] == str(PROTOCOL) and side in reply.json()["message"]
    assert ada.read("/v1/health")["deposit_count"] == 0
    assert ada.post("/oauth/device", data={"client_id": "atlaso"}).status_code == 200
    assert ada.delete(f"/v1/devices/{ada.read('/v1/me')['device_id']}/tools/codex").status_code == 200
    assert ada.get("/v1/memories", headers={PROTOCOL_HEADER: "two"}).status_code == 400
