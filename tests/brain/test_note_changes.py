"""Replacing, confirming and retiring notes by id, within each writer's authority."""

import time

import pytest

from atlaso.records import record_id
from tests.support.brain import item

NOTES = {
    "user": {"writer": "user"},
    "rule": {"kind": "rule"},
    "session, user's words": {"writer": "session", "tags": ["source:user"]},
    "session": {"writer": "session", "tags": ["source:agent"]},
    "agent": {"writer": "agent", "tags": ["source:agent"]},
    "gate, user's words": {"writer": "gate", "tags": ["source:user"]},
    "gate": {"writer": "gate", "tags": ["source:agent"]},
}
PROTECTED_FROM = {
    "user": set(),
    "session, user's words": {"rule"},
    "session": {"rule", "user", "session, user's words"},
    "agent": {"rule", "user"},
    "gate": {"rule", "user", "session, user's words", "gate, user's words"},
}


def fetch(user, id_):
    return user.ask("/v1/memories/get", ids=[id_])["results"][0]


@pytest.mark.parametrize("writer", PROTECTED_FROM)
def test_a_writer_replaces_only_what_it_may_and_hears_why_not(ada, writer):
    ids = {name: ada.add(f"Fact {number}", project="shop", **NOTES[name]) for number, name in enumerate(NOTES)}
    (result,) = ada.store(item("Something else", "shop", replaces=list(ids.values()), **NOTES[writer]))
    standing = {name for name, id_ in ids.items() if fetch(ada, id_)["replaced_by"] != result["id"]}
    assert standing == PROTECTED_FROM[writer]
    assert set(result.get("kept", ())) == {ids[name] for name in standing}


def test_a_projects_note_cannot_replace_a_personal_one_another_projects_or_another_users(brain, ada):
    bo = brain.user("bo")
    others = [ada.add("Tabs", **NOTES["gate"]), ada.add("Tabs", project="blog", **NOTES["gate"]), bo.add("Tabs")]
    (result,) = ada.store(item("Spaces", "shop", replaces=others, **NOTES["session, user's words"]))
    assert list(result["kept"]) == others
    assert not [record for record in ada.everything() + bo.everything() if record["replaced_by"]]


def test_a_note_that_repeats_the_one_it_replaces_stands_even_within_one_batch(ada):
    old = item("Thumbnails are made with libvips.", "shop", **NOTES["gate"])
    new = item(old["text"], "shop", replaces=[record_id(old["client_id"])[:6]], **NOTES["session"])
    assert [result["status"] for result in ada.store(old, new)] == ["added", "added"]
    assert [record["writer"] for record in ada.everything() if not record["replaced_by"]] == ["session"]


def test_a_retired_note_is_withheld_and_stays_back_once_its_user_restores_it(ada):
    id_ = ada.add("Thumbnails are made with libvips.", project="shop", **NOTES["gate"])
    retirement = item("No longer", "shop", retires=id_, **NOTES["session"])
    ada.store(retirement)
    assert [record["replaced_by"] for record in ada.everything()] == ["retired"]
    assert not ada.recall("thumbnails made with libvips", project="shop", mode="inject")
    ada.patch(f"/v1/memories/{id_}", json={"replaced_by": None}).raise_for_status()
    assert ada.store(retirement)[0]["reason"] == "the user brought it back"
    assert not fetch(ada, id_)["replaced_by"]


def test_a_note_that_was_brought_back_yields_to_the_users_later_words_only(ada):
    id_ = ada.add("Thumbnails are made with libvips.", project="shop", **NOTES["gate"])
    ada.store(item("No longer", "shop", retires=id_, **NOTES["session"]))
    ada.patch(f"/v1/memories/{id_}", json={"replaced_by": None}).raise_for_status()
    said = {"retires": id_, **NOTES["session, user's words"]}
    assert (
        ada.store(item("Before", "shop", captured_at="2026-01-01", **said))[0]["reason"] == "the user brought it back"
    )
    time.sleep(0.002)  # times are in milliseconds
    ada.store(item("After", "shop", **said))
    assert fetch(ada, id_)["replaced_by"] == "retired"


@pytest.mark.parametrize("name", ["session", "agent", "gate", "gate, user's words"])
def test_a_note_changes_its_writer_only_when_the_user_stores_the_same_words(ada, name):
    text = "Thumbnails are made with libvips."
    id_ = ada.add(text, project="shop", **NOTES[name])
    for writer in ("session, user's words", "agent", "user"):
        ada.store(item("Yes", "shop", confirms=id_, **NOTES[writer]))
    note = fetch(ada, id_)
    assert note["writer"] == NOTES[name]["writer"] and set(NOTES[name]["tags"]) <= set(note["tags"])
    ada.store(item(text, "shop", confirms=id_, writer="user"))
    assert fetch(ada, id_)["writer"] == "user"


def test_keeping_only_protects_a_note_and_outlasts_a_revision(ada):
    note = item("Thumbnails are made with libvips.", "shop", package="media", **NOTES["session"])
    id_ = ada.store(note)[0]["id"]
    before = fetch(ada, id_)
    ada.store(item("Kept.", "shop", confirms=id_, writer="user"))
    after = fetch(ada, id_)
    assert {name for name in after if after[name] != before.get(name)} - {"seq"} == {"kept_at"}
    ada.store(note | {"revision": 2})
    for writer in ("session", "agent"):
        assert "kept it" in ada.store(item("No", "shop", retires=id_, **NOTES[writer]))[0]["reason"]
    ada.store(item("No", "shop", retires=id_, **NOTES["session, user's words"]))
    assert fetch(ada, id_)["replaced_by"] == "retired"


def test_a_device_gives_a_restored_brain_back_that_a_note_was_kept(ada):
    note = item("Thumbnails are made with libvips.", "shop", **NOTES["session"])
    id_ = ada.store(note)[0]["id"]
    ada.store(note | {"restored": True, "kept_at": "2026-01-02T00:00:00.000Z"})
    assert fetch(ada, id_)["kept_at"] == "2026-01-02T00:00:00.000Z"


def test_a_confirmation_counts_only_from_another_chat(ada):
    id_ = ada.add("Thumbnails are made with libvips.", project="shop", session="own", **NOTES["gate"])
    counts = []
    for session in ("own", "other", None):
        ada.store(item("Yes", "shop", confirms=id_, session=session, **NOTES["session"]))
        counts.append(fetch(ada, id_).get("confirmations", 0))
    assert counts == [0, 1, 2]


def test_a_confirmation_fills_in_labels_and_an_edit_drops_those_of_the_old_text(ada):
    id_ = ada.add("Thumbnails are made with libvips.", project="shop", applies="when", **NOTES["gate"])
    labels = {"subject": "libvips", "applies": "always", "triggers": ["thumbnails", "libvips"]}
    ada.store(item("Yes", "shop", confirms=id_, **labels, **NOTES["session"]))
    assert [fetch(ada, id_)[name] for name in labels] == ["libvips", "when", ["thumbnails", "libvips"]]
    edited = ada.patch(f"/v1/memories/{id_}", json={"text": "Thumbnails are made with Pillow."}).json()
    assert [edited.get(name) for name in labels] == [None, "when", ["thumbnails"]]


def test_repeats_and_confirmations_count_once_each_and_outlast_a_revision(ada):
    note = item("Thumbnails are made with libvips.", "shop", sources=["e1"], confirmations=9, **NOTES["gate"])
    id_ = ada.store(note)[0]["id"]
    repeat = item(note["text"], "shop", sources=["e2"], captured_at="2026-01-02", **NOTES["gate"])
    confirmation = item("Yes", "shop", confirms=id_, type="decision", captured_at="2026-01-03", **NOTES["session"])
    ada.store(repeat, confirmation, repeat, confirmation)
    ada.store(repeat | {"revision": 2}, confirmation)
    (record,) = ada.everything()
    assert (record["confirmations"], record["confirmed_at"][:10]) == (2, "2026-01-03")
    assert (record["writer"], record["type"], record["sources"]) == ("gate", "decision", ["e1", "e2"])
    ada.store(note | {"revision": 2})
    assert fetch(ada, id_)["confirmations"] == 2


def test_a_change_to_an_unknown_note_is_rejected_and_stores_nothing(ada):
    results = ada.store(item("Yes", confirms="0" * 12), item("No", retires="0" * 12))
    assert [result["status"] for result in results] == ["rejected"] * 2 and not ada.everything()
