"""Forgetting and editing where a tidying has merged notes."""

import pytest

from tests.support.brain import item

WRITER = {"project": "shop", "writer": "session", "tags": ["source:user"]}
PORT, POOL, ZONE = "Staging listens on port 6543.", "Its pool has 12 connections.", "It runs in Frankfurt."


def merge(user, ids, text, **fields):
    return user.add(text, replaces=ids, merged=ids, **WRITER, **fields)


def in_force(user):
    return {record["text"] for record in user.everything() if record["kind"] == "note" and not record["replaced_by"]}


@pytest.fixture
def notes(ada):
    """Three notes from three chats, merged in two steps."""
    said = {"port": PORT, "pool": POOL, "zone": ZONE}
    ids = {}
    for name, text in said.items():
        source = ada.add(f"User: {text}", kind="episode", project="shop", session=name)
        ids[name] = ada.add(text, session=name, sources=[source], **WRITER)
    ids["first"] = merge(ada, [ids["port"], ids["pool"]], f"{PORT} {POOL}", session="pool")
    ids["second"] = merge(ada, [ids["first"], ids["zone"]], f"{PORT} {POOL} {ZONE}", session="zone")
    return ids


def test_a_merged_note_takes_all_its_originals_along(ada, notes):
    assert set(ada.ask("/v1/memories/forget", ids=[notes["second"]])["forgotten"]) == set(notes.values())
    assert not ada.everything()


def test_an_original_that_the_user_brought_back_stands_by_itself(ada, notes):
    ada.patch(f"/v1/memories/{notes['zone']}", json={"replaced_by": None}).raise_for_status()
    ada.delete(f"/v1/memories/{notes['second']}").raise_for_status()
    assert in_force(ada) == {ZONE}


@pytest.mark.parametrize("name", ["port", "pool", "zone"])
@pytest.mark.parametrize("by", ["id", "session"])
def test_a_forgotten_original_leaves_no_word_in_a_merged_note_and_harms_no_other(ada, notes, name, by):
    ada.ask("/v1/memories/forget", **{"ids": [notes[name]]} if by == "id" else {"session": name})
    left = {"port": {POOL, ZONE}, "pool": {PORT, ZONE}, "zone": {f"{PORT} {POOL}"}}
    assert in_force(ada) == left[name]
    episodes = {record["session"] for record in ada.everything() if record["kind"] == "episode"}
    assert episodes == {"port", "pool", "zone"} - {name}


def test_an_edited_original_is_in_force_again_and_the_rest_can_be_merged_anew(ada, notes):
    edited = ada.patch(f"/v1/memories/{notes['port']}", json={"text": "Staging listens on port 7000."}).json()
    assert not edited["replaced_by"] and "6543" not in str(ada.everything())
    assert in_force(ada) == {edited["text"], POOL, ZONE}
    both = [notes["pool"], notes["zone"]]
    ada.add(f"{POOL} {ZONE}", project="shop", writer="session", tags=["source:user"], replaces=both, merged=both)
    assert in_force(ada) == {edited["text"], f"{POOL} {ZONE}"}


@pytest.mark.parametrize(("text", "stays"), [("Staging is in Frankfurt.", True), (f"{PORT} Mind that.", False)])
def test_a_merged_note_that_the_user_reworded_goes_only_if_it_still_has_the_words(ada, notes, text, stays):
    ada.patch(f"/v1/memories/{notes['second']}", json={"text": text}).raise_for_status()
    ada.delete(f"/v1/memories/{notes['port']}").raise_for_status()
    assert in_force(ada) == ({text} if stays else {POOL, ZONE})


def test_an_original_that_was_replaced_on_a_branch_holds_there_again(ada):
    ids = [ada.add(text, **WRITER) for text in (PORT, POOL)]
    merge(ada, ids, f"{PORT} {POOL}", branch="feature")
    ada.delete(f"/v1/memories/{ids[0]}").raise_for_status()
    [left] = ada.everything()
    assert left["text"] == POOL and not left.get("replaced_on")


@pytest.mark.parametrize("change", [None, {"text": "Staging listens on port 7000."}, {"kind": "rule"}])
def test_a_merge_that_comes_after_its_original_was_changed_is_refused(ada, change):
    ids = [ada.add(text, **WRITER) for text in (PORT, POOL)]
    ada.request("PATCH" if change else "DELETE", f"/v1/memories/{ids[0]}", json=change).raise_for_status()
    [result] = ada.store(item(f"{PORT} {POOL}", replaces=ids, merged=ids, **WRITER))
    assert result["status"] == "rejected" and POOL in in_force(ada)
