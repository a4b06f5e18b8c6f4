"""A brain of another protocol takes nothing and changes nothing here, and the user hears which side to upgrade."""

import json

import httpx
import pytest

from atlaso.auth.replies import ProtocolMismatch
from atlaso.errors import SignedOut
from atlaso.language import terms
from atlaso.records import PROTOCOL, PROTOCOL_HEADER
from atlaso.store import revocations
from tests.sync.rig import (
    MARKED,
    PORT_NOTE,
    PORT_QUESTION,
    PROJECT,
    answer,
    revoke_on_brain,
    revoked_on_brain,
    sign_out_on_brain,
    texts,
)

UNNUMBERED = {"X-Atlaso-Response": "1"}


def unnumbered(request, forward):
    """A brain from before the number, which does whatever it is asked."""
    reply = forward(request)
    del reply.headers[PROTOCOL_HEADER]
    return reply


def refusing(number):
    return answer(400, MARKED | {PROTOCOL_HEADER: str(number), "X-Atlaso-Error": "protocol_mismatch"}, json={})


@pytest.fixture
def device(device):
    device.queue(PORT_NOTE)
    device.sync()
    return device


@pytest.mark.parametrize(
    ("brain", "remedy"),
    [
        (unnumbered, "upgrade the brain"),
        (refusing(PROTOCOL - 1), "upgrade the brain"),
        (refusing(PROTOCOL + 1), "upgrade this client"),
    ],
    ids=["no number", "lower", "higher"],
)
def test_all_is_kept_until_the_right_side_is_upgraded(device, network, ada, brain, remedy):
    secret, gone_there = ada.add("The word is kumquat"), ada.add("Forgotten on the brain")
    device.sync()
    credentials = device.credentials()
    ada.delete(f"/v1/memories/{gone_there}")
    network.fault = brain
    device.queue("Waits")
    assert not device.forget(secret)["sent"]
    with pytest.raises(ProtocolMismatch, match=remedy):
        device.ask("sync")
    with pytest.raises(ProtocolMismatch, match=remedy):
        device.brains.connection().api().edit(secret, text="Edited")

    assert texts(ada) == [PORT_NOTE, "The word is kumquat"] and device.copy.get([gone_there])
    assert device.credentials() == credentials and not device.outbox.postponed() and not device.outbox.refusals()
    assert remedy in device.notice() and not device.notice()
    status = device.ask("status")
    assert sum(remedy in problem for problem in status["problems"]) == 1 and status["held_back"] == 1
    assert "6543" in device.chat().ask(PORT_QUESTION)

    network.fault = None
    device.ask("sync")
    assert texts(ada) == [PORT_NOTE, "Waits"] and not device.copy.get([gone_there])
    assert not device.store.journal.faults()
    assert {request.headers[PROTOCOL_HEADER] for request in network.seen} == {str(PROTOCOL)}


@pytest.mark.parametrize(
    "brain",
    [
        answer(200, UNNUMBERED, json={"deposits": [], "tombstones": [], "next_cursor": 0, "epoch": "another"}),
        answer(400, UNNUMBERED | {"X-Atlaso-Error": "invalid_request"}, json={}),
        answer(404, UNNUMBERED | {"X-Atlaso-Error": "not_found"}, json={}),
    ],
    ids=["an empty feed", "a refusal", "an unknown route"],
)
def test_no_reply_of_an_old_brain_is_acted_on(device, network, brain):
    network.fault, edition = brain, device.copy.state("edition")
    for _ in range(2):
        with pytest.raises(ProtocolMismatch):
            device.sync()
        device.outbox.request_forget({"ids": ["0" * 12]})
    assert len(device.outbox.forget_requests()) == 2 and not device.outbox.backlog()
    assert (device.copy.count(), device.copy.state("edition")) == (1, edition)


@pytest.mark.parametrize("status", [403, 429, 500, 503])
def test_passing_trouble_with_no_number_asks_for_no_upgrade(device, network, status):
    network.fault = answer(status, UNNUMBERED, json={})
    device.sync_loop.step()
    assert device.sync_loop.away and not device.notice()


def test_an_old_brains_verdicts_hold_and_it_hears_of_a_revocation(device, network, ada):
    assert "6543" in device.chat("cursor").ask(PORT_QUESTION)
    network.fault = unnumbered
    revoke_on_brain(ada, device, "cursor")
    revocations.record(str(device.folder), "codex", None)
    device.sync_loop.step()
    assert "6543" not in device.chat("cursor").ask(PORT_QUESTION)
    assert sorted(revoked_on_brain(ada, device)) == ["codex", "cursor"]
    sign_out_on_brain(ada, device)
    with pytest.raises(SignedOut):
        device.sync()


def test_signing_in_to_an_old_brain_saves_nothing(new_device, network, ada):
    network.fault, device = unnumbered, new_device()
    with pytest.raises(ProtocolMismatch, match="upgrade the brain"):
        device.connect(ada)
    assert not device.credentials()


def test_disconnecting_from_an_old_brain_ends_the_tokens_and_keeps_the_copy(device, network):
    token, network.fault = device.token(), unnumbered
    assert device.signer().end(device.account) and device.copy.count() == 1
    assert network.brain.client(token).get("/v1/me").status_code == 401


def test_a_copy_that_an_old_client_filled_gets_the_episodes_that_it_was_not_sent(device, network, ada):
    def without_episodes(request, forward):
        page = json.loads(forward(request).read())
        page["deposits"] = [record for record in page["deposits"] if record["kind"] != "episode"]
        return httpx.Response(200, headers=MARKED, json=page)

    episode = ada.add("User: add VAT", kind="episode", project=PROJECT)
    network.fault = without_episodes
    device.sync()
    assert not device.copy.get([episode])
    device.copy.set_state("edition", f"{device.copy.state('edition').split()[0]} {terms.VERSION}")
    network.fault = None
    device.sync()
    assert device.copy.get([episode]) and not device.notice()
