import json
import math
import sqlite3
from contextlib import closing, contextmanager

import pytest

from atlaso.context.questions import NO_ANSWERS
from atlaso.hooks import late
from atlaso.hooks.handler import Call, Hook, handle
from atlaso.hooks.read_only import ReadOnlyHook
from atlaso.records import week
from atlaso.system import ipc
from tests.sync.rig import FAULTS, OFFLINE, PORT_NOTE, PROJECT, only, texts

COUNTS = "/v1/counts"


@pytest.fixture
def device(device):
    device.queue("Never run the seeds.", tool=None, project=PROJECT, kind="rule", blocks=["make seed"])
    return device


def seeding(device, tool="claude-code", event="PreToolUse", chat=None, **fields):
    name = "Shell" if chat else "Bash"
    payload = (chat or device.chat()).payload(event, tool_name=name, tool_input={"command": "make seed"}, **fields)
    return Call(tool, event, device.env, json.loads(payload))


def stops(device):
    return sum(day["blocked"] for day in device.store.counts(device.account).by_day())


@contextmanager
def locked(device):
    with closing(sqlite3.connect(device.folder / "outbox.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def test_stats_is_current_covers_every_device_and_works_offline(device, new_device, network, ada):
    device.chat().turn(PORT_NOTE)
    device.sync()
    other = new_device().connect(ada)
    other.sync()
    chat = other.chat()
    briefing = chat.start()
    chat.turn(PORT_NOTE)
    handle(seeding(other), other.store)
    other.sync()
    before = week.totals(device.store.counts(device.account).by_day(), week.ON_A_DEVICE)

    handle(seeding(device), device.store)
    device.store.writer_log(device.account).count_call(700)
    ids = [record["id"] for record in device.copy.records()][:1]
    for tool in ("codex", None):
        device.ask("get", tool=tool, ids=ids)
    found = device.ask("stats")
    assert {name: found[name] - before.get(name, 0) for name in week.LABELS} == {
        "learned": 2,
        "given": 2,
        "fetched": 1,
        "blocked": 2,
        "repeated": 1,
        "context_tokens": pytest.approx(len(briefing) / 4, abs=1),
        "writer_tokens": 700,
    }
    assert week.totals(found["days"]).items() <= found.items() and len(found["days"]) == 7

    network.fault = OFFLINE
    handle(seeding(device), device.store)
    alone = device.ask("stats")
    assert (alone["blocked"], alone["learned"]) == (2, None) and "cannot reach" in alone["offline"]
    assert all(alone[name] == found[name] for name in found.keys() - {*week.LABELS, "days"})
    network.fault = None
    assert device.ask("stats")["blocked"] == 3


def test_counts_cause_no_round_and_no_request_when_unchanged_and_hold_nothing_up(device, network, ada):
    device.sync()
    handle(seeding(device), device.store)
    assert not network.to(COUNTS) and not device.sync_loop.has_work()
    for fault in ("hanging", "proxy 403", "reply lost"):
        network.fault = only(COUNTS, FAULTS[fault])
        device.queue(fault)
        device.sync()
    network.fault = None
    device.sync()
    device.sync()
    assert len(texts(ada)) == 3 and len(network.to(COUNTS)) == 4
    assert week.totals(ada.read(COUNTS)["days"])["blocked"] == 1


def test_a_stop_counts_once_however_often_its_call_is_handled(device):
    call = seeding(device)
    too_late = Hook(call._replace(by_daemon=True), call.event(), device.store)
    too_late.store_event()
    outcomes = [too_late.respond(NO_ANSWERS, 0)]
    with locked(device):
        outcomes.append(handle(call, device.store))
        read_only = ReadOnlyHook(call, call.event(), str(device.folder), 1)
        read_only.store_event()
        outcomes.append(read_only.respond(NO_ANSWERS, math.inf))
    assert all("deny" in outcome.output and outcome.status == ipc.UNSTORED for outcome in outcomes)
    assert stops(device) == 0
    late._store(call, device.store, math.inf)
    assert stops(device) == 1

    chat = device.chat("cursor")
    for id_ in ("one", "two"):
        for tool in ("cursor", "claude-code"):
            handle(seeding(device, tool, "preToolUse", chat, tool_use_id=id_), device.store)
    assert stops(device) == 3


def test_a_call_is_denied_even_if_it_cannot_be_counted(device):
    device.store.db.run("DROP TABLE counts")
    outcome = handle(seeding(device), device.store)
    assert "deny" in outcome.output and outcome.status == ipc.DONE
