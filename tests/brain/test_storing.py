import base64
import json

import pytest
from sqlalchemy import update

from atlaso.brain.db.schema import memories
from atlaso.records import MAX_TEXT, record_id
from tests.support.brain import item

SECRET = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


def statuses(results):
    return [result["status"] for result in results]


def test_a_record_comes_back_as_it_was_sent(ada):
    sent = item("Deploys wait for 审批.", "git.test/shop", tags=["ops"], kind="rule", tool="codex", session="s1")
    (result,) = ada.store({**sent, "captured_at": "2026-03-01T10:00:00+02:00", "from_the_future": 1})
    (record,) = ada.everything()
    assert result == {"client_id": sent["client_id"], "status": "added", "id": record["id"], "text": sent["text"]}
    assert record == {
        **sent,
        "id": record_id(sent["client_id"]),
        "content": sent["text"],
        "scope": "project",
        "project": "git.test/shop",
        "bank": None,
        "stated_at": "2026-03-01T08:00:00.000Z",
        "created_at": record["created_at"],
        "replaced_by": None,
        "retracted": False,
    }


def test_a_resend_changes_nothing(ada):
    sent = item("The cache lives in Redis.", revision=2)
    assert statuses(ada.store(sent, sent)) == ["added", "duplicate"]
    before = ada.read("/v1/memories/sync")
    again = ada.store(sent, {**sent, "text": "Other words."}, {**sent, "text": "Older words.", "revision": 1})
    assert [(result["status"], result["text"]) for result in again] == [("duplicate", sent["text"])] * 3
    assert ada.read("/v1/memories/sync") == before


def test_a_higher_revision_replaces_the_text_and_its_date(ada):
    sent = item("The cache lives in Redis.", captured_at="2026-01-01")
    ada.store(sent)
    cursor = ada.read("/v1/memories/sync")["next_cursor"]
    ada.store({**sent, "text": "The cache lives in Valkey.", "revision": 1, "captured_at": "2026-01-02"})
    (record,) = ada.read("/v1/memories/sync", since=cursor)["deposits"]
    assert (record["text"], record["stated_at"][:10]) == ("The cache lives in Valkey.", "2026-01-02")
    assert ada.recall("Valkey") and not ada.recall("Redis")


def test_a_revision_never_overwrites_an_edit(ada):
    sent = item("The cache lives in Redis.")
    ada.patch(f"/v1/memories/{ada.store(sent)[0]['id']}", json={"text": "The cache lives in Valkey."})
    assert statuses(ada.store({**sent, "revision": 9})) == ["duplicate"]
    assert ada.everything()[0]["text"] == "The cache lives in Valkey."


def test_a_repeat_is_folded_until_its_revision_says_more(ada):
    first, second = (item("We always deploy with Argo.", tags=[]) for _ in range(2))
    kept = ada.store(first, second, second)
    assert statuses(kept) == ["added", "duplicate", "duplicate"]
    assert {result["id"] for result in [*kept, *ada.store(second)]} == {record_id(first["client_id"])}
    assert statuses(ada.store({**second, "revision": 1})) == ["duplicate"]
    assert statuses(ada.store({**second, "text": "Rollbacks need a ticket.", "revision": 2})) == ["added"]


def test_manual_and_restored_items_are_never_folded(ada):
    text = "We always deploy with Argo."
    assert statuses(ada.store(item(text, tags=[]), item(text), item(text, tags=[], restored=True))) == ["added"] * 3


def test_each_bad_item_gets_its_reason_and_the_rest_go_in(ada):
    bad = {
        "JSON object": "just text",
        "client_id": {"text": "no id"},
        "text: is empty": item("  \n"),
        "private": item("<private>all of it</private>"),
        "text: input": item(7),
        "kind": item("x", kind="poem"),
        "captured_at": item("x", captured_at="last Tuesday"),
        "revision": item("x", revision=2**63),
        "tags": item("x", tags=map(str, range(40))),
        "session": item("x", session="s" * 301),
        "bank": item("x", bank="*"),
        "base64": {"client_id": "b", "text_b64": "not base64!"},
    }
    *refused, good = ada.store(*bad.values(), item("This one is fine."))
    for cause, result in zip(bad, refused, strict=True):
        assert result["status"] == "invalid" and cause in result["reason"], cause
    assert good["status"] == "added" and len(ada.everything()) == 1


def test_a_batch_holds_none_to_a_hundred_items(ada):
    assert ada.store() == []
    reply = ada.post("/v1/memories/batch", json={"items": [item("x") for _ in range(101)]})
    assert reply.status_code == 400 and "100" in reply.json()["message"]
    assert len({result["id"] for result in ada.store(*(item(f"Note {n}") for n in range(100)))}) == 100


def test_text_that_a_database_cannot_hold_is_mended(ada):
    odd = item("nul\0 and half \ud83d of 😀", session="a\nb\ud83d", tags=["two\nlines"])
    body = (
        b"\xef\xbb\xbf"
        + json.dumps({"items": [odd, {**odd, "client_id": "\ud83d"}, {**odd, "client_id": "\0"}]}).encode()
    )
    assert statuses(ada.post("/v1/memories/batch", content=body).json()["results"]) == ["added", "invalid", "invalid"]
    (record,) = ada.everything()
    assert (record["text"], record["session"]) == ("nul and half \ufffd of 😀", "a b\ufffd")
    assert record["tags"] == ["two lines", "scope:personal"]


def test_tags_set_the_scope(ada):
    expected = {
        (): ("personal", None, ["scope:personal"]),
        ("project:a",): ("personal", None, ["scope:personal"]),
        ("scope:personal", "scope:project", "project:a"): ("project", "a", ["scope:project", "project:a"]),
        (" Scope:Project", "PROJECT: Ab", "project:c"): ("project", "Ab", ["scope:project", "project:Ab"]),
        ("scope:project",): ("project", None, ["scope:project"]),
    }
    ada.store(*({"client_id": str(tags), "text": f"Note {n}", "tags": tags} for n, tags in enumerate(expected)))
    found = {r["client_id"]: (r["scope"], r["project"], r["tags"]) for r in ada.everything()}
    assert found == {str(tags): place for tags, place in expected.items()}
    assert len(ada.recall("Note")) == 2


def test_the_brain_scrubs_before_it_cuts(ada):
    ada.add(f"{'word ' * (MAX_TEXT // 10 - 4)}{SECRET} {'filler ' * MAX_TEXT} the end", tags=["manual", SECRET])
    (record,) = ada.everything()
    assert len(record["text"]) <= MAX_TEXT and record["text"].endswith("the end")
    assert SECRET[4:12] not in json.dumps(record)


def test_a_secret_in_an_old_record_comes_out_of_no_route(brain, ada):
    sent = item("The deploy key is in the vault.")
    own_id = ada.store(sent)[0]["id"]
    with brain.database.write() as conn:
        conn.execute(update(memories).values(text=f"The deploy key is {SECRET} now."))
    replies = [
        *(ada.ask(path, q="deploy key") for path in ("/v1/recall", "/v1/search", "/v1/reflect")),
        *map(ada.read, ("/v1/memories", "/v1/memories/sync", "/v1/ambient", f"/v1/memories/{own_id}/timeline")),
        ada.ask("/v1/memories/get", ids=[own_id]),
        ada.store(sent),
    ]
    for reply in map(json.dumps, replies):
        assert "The deploy key is" in reply and SECRET[4:] not in reply


@pytest.mark.parametrize("named", [None, "cline"])
def test_an_item_is_credited_to_the_calling_tool_unless_it_names_one(brain, ada, named):
    token = ada.ask("/v1/device/exchange", tool="cursor")["token"]
    brain.client(token).post("/v1/memories/batch", json={"items": [item("Hello.", tool=named)]})
    assert ada.everything()[0]["tool"] == (named or "cursor")


def test_published_connectors_find_their_routes_and_fields(ada):
    encoded = base64.b64encode("The café API runs on port 7001.".encode()).decode()
    ada.store({"client_id": "a", "text_b64": encoded, "tags": ["scope:project", "project:shop"], "polarity": "open"})
    (found,) = ada.read("/v1/recall", q="which port?", limit=3, project="shop", session="s")["results"]
    assert (found["content"], found["retracted"]) == ("The café API runs on port 7001.", False)
    assert ada.read("/v1/recall", q="which port?", project="")["results"] == []
    device = ada.read("/v1/me")["device_id"]
    expected = {"device_id": device, "multi_tool": True, "active_tool": None, "needs_reconnect": False}
    assert ada.post("/v1/entitlement").json() == expected
