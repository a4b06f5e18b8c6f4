"""Seeded walks over turns, mints, revocations, sign-ins, faults and crashes, checked after every step."""

import json
import random
from collections import Counter
from contextlib import suppress

import pytest

from atlaso.auth import device_flow
from atlaso.errors import AtlasoError
from atlaso.store import revocations
from atlaso.system import files
from tests.sync.rig import BATCH, FAULTS, PORT_NOTE, PORT_QUESTION, revoke_on_brain, sign_out_on_brain, texts

TOOLS = ("cursor", "claude-code")
STEPS = 150


class Crash(BaseException):
    """The process dies here: nothing catches it, and nothing in memory is used again."""


class Walk:
    def __init__(self, device, user, seed):
        self.device, self.user, self.random = device, user, random.Random(seed)
        self.folder, self.network = str(device.folder), device.network
        self.network.fault = self.carry
        self.fault = None
        self.fuse = 0  # requests and writes until a crash
        self.said = []
        self.unaware = set()  # said by a tool that the brain had revoked; discarded unless it is restored unnoticed
        self.revoked_on_brain = set()
        self.heard_verdict = False
        self.happened = Counter()

    def carry(self, request, forward):
        def deliver(request):
            response = forward(request)
            self.heard_verdict |= response.status_code in (401, 403)
            if request.url.path == BATCH and response.is_success:
                senders = {item["tool"] for item in json.loads(request.content)["items"]}
                assert not senders & (self.revoked_on_brain | self.revoked_here()), "a revoked tool wrote"
            return response

        self.burn()
        faulty = self.fault and self.random.random() < 0.5
        self.happened["fault"] += bool(faulty)
        response = self.fault(request, deliver) if faulty else deliver(request)
        self.burn()
        return response

    def burn(self):
        self.fuse -= 1
        if self.fuse == 0:
            raise Crash

    def revoked_here(self):
        return set(revocations.revoked_tools(self.folder))

    def take_turn(self, tool):
        text = f"Turn number {self.happened['take_turn']}."
        if tool not in self.revoked_here() and self.device.account.ended != "disconnected":
            (self.unaware.add if tool in self.revoked_on_brain else self.said.append)(text)
        self.device.chat(tool, ATLASO_CAPTURE="full", ATLASO_AUTO_RECALL="0").turn(text)

    def sync(self, _):
        self.device.brains.connection().allow_minting()
        self.device.outbox.retry_now()
        self.device.sync()

    def end_tool_token(self, tool):
        if f"{tool}.json" in self.device.credentials():
            with self.network.brain.client() as http:
                device_flow.revoke(http, self.device.token(tool))

    def revoke_here(self, tool):
        revocations.record(self.folder, tool, None)
        self.device.signer().drop_tool_token(tool)

    def revoke_there(self, tool):
        revoke_on_brain(self.user, self.device, tool)
        self.revoked_on_brain.add(tool)

    def sign_out_there(self, _):
        sign_out_on_brain(self.user, self.device)

    def disconnect(self, _):
        self.device.signer().end(self.device.account)
        self.device.restart()

    def connect(self, _):
        self.device.connect(self.user, sleep=lambda _: None)

    def restore(self, tool):
        self.revoked_on_brain.discard(tool)
        self.device.connect(self.user, tool)

    def step(self):
        weights = {self.take_turn: 10, self.sync: 12, self.end_tool_token: 2, self.connect: 3, self.restore: 5}
        weights |= {self.revoke_here: 1, self.revoke_there: 1, self.sign_out_there: 0.5, self.disconnect: 0.5}
        (action,), tool = self.random.choices(list(weights), list(weights.values())), self.random.choice(TOOLS)
        self.fault = self.random.choice([None] * 20 + list(FAULTS.values()))
        self.fuse = self.random.randint(1, 8) if self.random.random() < 0.3 else 0
        before, revoked, self.heard_verdict = self.device.credentials(), self.revoked_here(), False
        self.happened[action.__name__] += 1
        try:
            with suppress(AtlasoError):
                action(tool)
        except Crash:
            self.happened["crash"] += 1
            self.device.restart()
        self.fault, self.fuse = None, 0
        self.happened["verdict"] += self.heard_verdict
        if not self.heard_verdict and action not in (self.connect, self.restore, self.disconnect, self.revoke_here):
            tokens = {name: content for name, content in before.items() if name.endswith(".json")}
            assert tokens.items() <= self.device.credentials().items(), "a credential went without a verdict"
        assert revoked - ({tool} if action == self.restore else set()) <= self.revoked_here(), "a revocation ended"
        if tool in self.revoked_here():
            assert "port 6543" not in self.device.chat(tool).ask(PORT_QUESTION), "a revoked tool read"


@pytest.mark.parametrize("seed", range(4))
def test_no_turn_is_lost_or_doubled_no_credential_goes_unasked_and_no_revoked_tool_returns(
    device, ada, monkeypatch, seed
):
    ada.add(PORT_NOTE)
    device.sync()
    walk, account = Walk(device, ada, seed), device.account

    def mortal(write):
        def wrapper(*arguments):
            walk.burn()
            write(*arguments)
            walk.burn()

        return wrapper

    for name in ("write", "remove"):
        monkeypatch.setattr(files, name, mortal(getattr(files, name)))
    for _ in range(STEPS):
        walk.step()
    for tool in TOOLS:
        walk.restore(tool)
    walk.sync(None)
    turns = [text.partition("\n")[0].removeprefix("User: ") for text in texts(ada) if text != PORT_NOTE]
    assert sorted(set(turns) - walk.unaware) == sorted(walk.said) and len(set(turns)) == len(turns)
    assert device.account == account
    assert not device.outbox.backlog() and not device.outbox.refusals()
    assert sorted(r["id"] for r in device.copy.records()) == sorted(r["id"] for r in ada.everything())
    assert len(walk.said) > 5 and all(walk.happened[name] for name in ("crash", "fault", "verdict"))
