"""A device forgets around merged notes as its brain does, and tells of what the brain refuses of the writer."""

import pytest

from atlaso.errors import BadInput
from tests.sync.rig import OFFLINE, PROJECT, texts

WRITER = {"project": PROJECT, "writer": "session", "tags": ["source:user"]}
TOOL, POOL = "Deploys go through Zanzibarctl.", "The staging pool has 12 connections."


def in_force(records):
    return [record["text"] for record in records if record["kind"] == "note" and not record["replaced_by"]]


@pytest.fixture(params=["online", "offline", "offline and unsent"])
def notes(request, device, network):
    ids = [device.queue(POOL, session="pool", **WRITER), device.queue(TOOL, session="tool", **WRITER)]
    device.sync()
    merged = device.queue(f"{TOOL} {POOL}", session="tool", replaces=ids, merged=ids, **WRITER)
    if "unsent" not in request.param:
        device.sync()
    network.fault = OFFLINE if "offline" in request.param else None
    return {"pool": ids[0], "tool": ids[1], "merged": merged}


def test_a_merged_note_takes_its_originals_along(device, network, ada, notes):
    assert set(device.forget(notes["merged"])["ids"]) == set(notes.values())
    assert not device.files_holding("Zanzibarctl") and not list(device.copy.records())
    network.fault = None
    device.ask("sync")
    assert not ada.everything()


@pytest.mark.parametrize("by", ["id", "session"])
def test_an_original_takes_the_merged_note_along_and_the_other_comes_back(device, network, ada, notes, by):
    if by == "id":
        assert device.forget(notes["tool"])["merged"] == [notes["merged"]]
    else:
        device.ask("forget", ids=[], session="tool", project=None)
    assert not device.files_holding("Zanzibarctl") and in_force(device.copy.records()) == [POOL]
    network.fault = None
    device.ask("sync")
    assert texts(ada) == in_force(ada.everything()) == in_force(device.copy.records()) == [POOL]


def test_a_repeated_forget_takes_no_original_along(device, ada):
    """As when a device tells a restored brain all the ids that it has forgotten."""
    ids = [device.queue(text, **WRITER) for text in (TOOL, POOL)]
    merged = device.queue(f"{TOOL} {POOL}", replaces=ids, merged=ids, **WRITER)
    device.sync()
    device.outbox.request_forget({"ids": [ids[0], merged]})
    device.sync()
    assert in_force(ada.everything()) == [POOL]


def test_an_edit_reaches_the_merged_note_on_the_device_and_an_agent_cannot_erase_a_pinned_one(device):
    ids = [device.queue(text, **WRITER) for text in (TOOL, POOL)]
    merged = device.queue(f"{TOOL} {POOL}", replaces=ids, merged=ids, **WRITER)
    device.ask("pin", ids=[merged], pinned=True)
    with pytest.raises(BadInput, match="standing rule"):
        device.ask("forget", tool="cursor", ids=ids[:1], session=None, project=None)
    device.ask("edit", id_=ids[0], text="Deploys go through Kamal.", scope=None)
    assert not device.files_holding("Zanzibarctl")
    assert sorted(in_force(device.copy.records())) == ["Deploys go through Kamal.", POOL]


def test_what_the_brain_refuses_of_the_writer_is_logged(device, ada):
    rule = ada.add("Never deploy on a Friday.", project=PROJECT, kind="rule")
    device.queue("Fridays are fine for deploys.", session="chat", replaces=[rule], **WRITER)
    device.queue("Read by the session writer.", session="chat", retires=rule, **WRITER)
    device.queue("An agent hears of this at once.", project=PROJECT, writer="agent", retires=rule)
    device.sync()
    logged = device.store.writer_log(device.account).refusals()
    assert [(entry["session"], entry["reason"].partition(":")[0]) for entry in logged] == [
        ("chat", f"the brain refused a change to {rule}"),
        ("chat", f"the brain kept {rule}, which a new note was to replace"),
    ]
    assert all("it is a rule" in entry["reason"] for entry in logged)
