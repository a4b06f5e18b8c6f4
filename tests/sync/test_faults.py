"""Whatever the network does, no credential goes, no turn is lost, and the user hears of it once."""

import json
import time
from email.utils import formatdate
from itertools import repeat

import httpx
import pytest

from atlaso import __version__
from atlaso.auth import replies
from atlaso.errors import Unavailable
from atlaso.store import outbox
from atlaso.sync import loop as sync_loop
from atlaso.system import ipc
from tests.sync.rig import (
    BATCH,
    EXCHANGE,
    FAULTS,
    MARKED,
    OFFLINE,
    PORT_NOTE,
    PORT_QUESTION,
    answer,
    only,
    sign_out_on_brain,
    texts,
)


@pytest.fixture
def clock(monkeypatch):
    """The sync_loop's own, which a test moves."""

    class Clock:
        now, time = 1000.0, time.time

        def monotonic(self):
            return self.now

    monkeypatch.setattr(sync_loop, "time", made := Clock())
    return made


def refuse_batches_holding(word, fault):
    return lambda request, forward: fault(request, forward) if word.encode() in request.content else forward(request)


def test_no_fault_costs_a_credential_a_turn_or_recall(device, network, ada):
    device.queue(PORT_NOTE)
    device.sync()
    before = device.credentials()
    assert set(before) == {"auth.json", "cursor.json"}
    for name, fault in FAULTS.items():
        network.fault = fault
        assert "6543" in device.chat("cursor").ask(PORT_QUESTION), name
        device.queue(f"Said during {name}")
        with pytest.raises(Unavailable):
            device.sync()
        assert device.credentials() == before, name
        assert not device.outbox.postponed() and not device.outbox.refusals(), name
        network.fault = None
        device.sync_loop.away = False
        device.sync()
    assert texts(ada) == sorted([PORT_NOTE, *(f"Said during {name}" for name in FAULTS)])
    assert not device.outbox.backlog()
    assert {f"http://{request.url.netloc.decode()}" for request in network.seen} == {network.url}
    assert {request.headers["User-Agent"] for request in network.seen} == {f"atlaso-py/{__version__}"}
    assert not any("staging" in str(request.url) for request in network.seen)


@pytest.mark.parametrize("fault", [*FAULTS.values(), answer(404, MARKED | {"X-Atlaso-Error": "not_found"})])
def test_a_tool_that_cannot_mint_names_itself_on_the_shared_token(device, network, ada, fault):
    network.fault = only(EXCHANGE, fault)
    device.queue("Sent without a token of its own")
    device.sync()
    (sent,) = network.to(BATCH)
    assert (sent.headers["Authorization"], sent.headers["X-Atlaso-Tool"]) == (f"Bearer {device.token()}", "cursor")
    assert list(device.credentials()) == ["auth.json"] and len(texts(ada)) == 1


def test_pauses_double_up_to_a_limit_and_end_with_the_outage(device, network, clock, ada):
    device.queue("Waits")
    network.fault = OFFLINE
    for longest in (1, 2, 4, 8, 16, 32, 64, 120, 120):
        pause = device.sync_loop.step()
        assert 0.75 * longest <= pause <= longest
        network.seen.clear()
        clock.now += pause / 2
        assert device.sync_loop.step() == pytest.approx(pause / 2) and not network.seen
        clock.now += pause
    network.fault = None
    assert device.sync_loop.step() is None and texts(ada) == ["Waits"]
    network.fault = OFFLINE
    assert device.sync_loop.step() <= 1


def test_retry_after_is_obeyed_even_when_a_hook_was_the_one_to_hear_it(device, network, clock):
    device.sync_loop.step()
    network.fault = answer(429, MARKED | {"Retry-After": "300"}, json={})
    assert device.sync_loop.step() == 300
    clock.now += 300
    network.fault = None
    device.sync_loop.step()
    network.fault = answer(503, {"Retry-After": "200"})
    device.chat().ask(PORT_QUESTION)
    assert device.sync_loop.step() == 200


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), (" 7 ", 7), ("", 0), ("soon", 0), ("-5", 0), ("9" * 30, 3600), ("Thu, 01 Jan 1970 00:00:00 GMT", 0)],
)
def test_retry_after_is_read_within_bounds(header, seconds):
    assert replies.retry_after(httpx.Response(429, headers={"Retry-After": header})) == seconds


def test_retry_after_may_be_a_date():
    header = formatdate(time.time() + 1000, usegmt=True)
    assert 900 < replies.retry_after(httpx.Response(429, headers={"Retry-After": header})) <= 1000


def test_after_a_timeout_hooks_skip_the_brain_until_a_round_succeeds(device, network):
    device.sync_loop.step()
    network.fault = FAULTS["hanging"]
    for _ in range(3):
        device.chat().ask(PORT_QUESTION)
    assert len(network.to("/v1/recall")) <= 1 and device.sync_loop.away
    network.fault = None
    device.sync_loop.step()
    assert not device.sync_loop.away


def test_a_lasting_outage_gives_one_notice_and_a_blip_none(device, network, clock):
    network.fault = FAULTS["proxy 403"]
    notices = []
    for _ in range(6):
        clock.now += device.sync_loop.step() + 1
        notices.append(device.notice())
    assert [bool(notice) for notice in notices] == [False, False, True, False, False, False]
    assert "something other than a brain" in notices[2] and "403" in notices[2] and "check the network" in notices[2]
    network.fault = None
    device.sync_loop.step()
    assert not device.store.journal.faults()


def test_a_signed_out_device_works_locally_and_says_so_once(device, network, clock, ada):
    device.queue(PORT_NOTE)
    device.sync()
    sign_out_on_brain(ada, device)
    device.queue("Kept for later")
    assert device.sync_loop.step() is None
    assert "no longer accepts this device; run `atlaso connect`" in device.notice()
    assert not device.notice() and device.outcome.status == ipc.DONE
    assert "6543" in device.chat().ask(PORT_QUESTION)
    device.connect(ada).sync()
    assert texts(ada) == [PORT_NOTE, "Kept for later"] and not device.store.journal.faults()


def test_an_invalid_item_is_set_aside_with_its_reason_and_99_arrive(device, ada):
    bad = device.queue(" ")
    for number in range(99):
        device.queue(f"Note {number}")
    device.sync()
    (refusal,) = device.outbox.refusals()
    assert refusal["id"] == bad and "text" in refusal["reason"]
    assert len(texts(ada)) == 99 and not device.outbox.backlog()


@pytest.mark.parametrize("fault", [answer(500, MARKED, json={}), FAULTS["proxy 403"], FAULTS["proxy 413"]])
def test_an_item_that_fails_its_whole_batch_is_found_and_the_rest_go(device, network, ada, fault):
    network.fault = refuse_batches_holding("DROP TABLE", fault)
    for number in range(8):
        device.queue("Never run DROP TABLE here" if number == 2 else f"Note {number}")
    for _ in range(outbox.MAX_ATTEMPTS):
        device.outbox.retry_now()
        device.sync()
        assert len(texts(ada)) == 7
    (refusal,) = device.outbox.refusals()
    assert "answered HTTP" in refusal["reason"]
    network.fault = None
    device.ask("sync", retry=True)
    assert len(texts(ada)) == 8 and not device.outbox.refusals()


def test_a_route_that_always_fails_is_blamed_on_no_item(device, network):
    network.fault = only(BATCH, answer(500, MARKED, json={}))
    device.queue("Innocent")
    with pytest.raises(Unavailable):
        device.sync()
    assert device.outbox.backlog() == {"cursor": 1} and not device.outbox.postponed()


def test_a_200_that_stores_nothing_loses_nothing_and_is_noticed(device, network, ada, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_SET_ASIDE", 1)
    network.fault = only(BATCH, answer(200, MARKED, json={"results": []}))
    for number in range(3):
        device.queue(f"Note {number}")
    device.sync_loop.step()
    assert "has not taken some memories" in device.notice()
    for _ in range(outbox.MAX_ATTEMPTS):
        device.outbox.retry_now()
        device.sync()
    network.fault = None
    device.queue(" ")
    device.sync()
    assert len(device.outbox.refusals()) == 4
    device.ask("sync", retry=True)
    assert len(texts(ada)) == 3 and not device.store.journal.faults()


def test_a_revision_queued_while_the_first_is_in_flight_is_sent_too(device, network, ada):
    def revise(request, forward):
        network.fault = None
        (sent,) = json.loads(request.content)["items"]
        device.outbox.add(sent | {"text": "With the late reply", "revision": 2}, "cursor")
        return forward(request)

    device.queue("Without it")
    network.fault = only(BATCH, revise)
    device.sync()
    assert texts(ada) == ["With the late reply"]


def test_batches_are_bounded_in_items_and_bytes_and_an_oversized_item_still_goes(device, network, ada, monkeypatch):
    for number in range(101):
        device.queue(f"Note {number}")
    device.sync()
    monkeypatch.setattr(outbox, "BATCH_BYTES", 500)
    for text in ("a" * 100, "b" * 100, "c" * 1000):
        device.queue(text)
    device.sync()
    assert [len(json.loads(request.content)["items"]) for request in network.to(BATCH)] == [100, 1, 2, 1]


def test_a_full_outbox_drops_observations_first_and_counts_them(device, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_WAITING", 150)
    for number in range(200):
        device.queue(f"Item {number}", kind="note" if number < 120 else "observation")
    kinds = [record["kind"] for record in device.outbox.records()]
    assert (kinds.count("note"), len(kinds), device.store.journal.marks()["dropped"]) == (120, 150, 50)


def test_a_proxy_is_not_used_for_loopback(monkeypatch, served, dead_url):
    monkeypatch.setenv("HTTP_PROXY", dead_url)
    for name in ("NO_PROXY", "no_proxy", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    with replies.http_client(served.url) as http:
        assert http.get("/livez").is_success


@pytest.mark.parametrize(
    ("name", "value"), [("SSL_CERT_FILE", "/no/such.pem"), ("ALL_PROXY", "gopher://me:hush@p.test")]
)
def test_a_broken_network_setting_is_named(monkeypatch, name, value):
    monkeypatch.delenv(name.lower(), raising=False)
    monkeypatch.setenv(name, value)
    with pytest.raises(Unavailable, match=name) as raised:
        replies.http_client("https://brain.example.test")
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(("tool", "event"), [("claude-code", "UserPromptSubmit"), ("cursor", "beforeSubmitPrompt")])
def test_a_prompt_that_comes_after_its_reply_was_sent_revises_that_record(device, ada, tool, event):
    chat = device.chat(tool, ATLASO_CAPTURE="full")
    for number in range(2):
        chat.turn_id = f"turn-{number}"
        chat.reply(f"Reply {number}")
        device.sync()
        chat.send(event, prompt=f"Prompt {number}")
        device.sync()
    assert texts(ada) == [f"User: Prompt {number}\nAgent: Reply {number}" for number in range(2)]


def test_a_reply_that_drips_without_end_is_passing_trouble(respx_mock, monkeypatch):
    monkeypatch.setattr(replies, "BODY_SECONDS", 0.05)
    respx_mock.get("https://slow.example.test/v1/health").side_effect = lambda _: httpx.Response(
        200, content=repeat(b" ")
    )
    with replies.http_client("https://slow.example.test") as http, pytest.raises(Unavailable, match="in time"):
        replies.request(http, "GET", "/v1/health")
