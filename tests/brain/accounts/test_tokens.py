import random
import time

import pytest
from sqlalchemy import event, select

from atlaso.brain.accounts import devices
from atlaso.brain.db.schema import metadata
from atlaso.brain.refusal import Refusal
from tests.support.brain import item
from tests.support.signin import ask_for_code, sign_in, verdict

OK, DEAD, REVOKED, FORBIDDEN = (200, None), (401, "invalid_token"), (403, "tool_revoked"), (403, "forbidden")


class Device:
    def __init__(self, brain, user_id):
        self.brain, self.user_id, self.id = brain, user_id, ""
        self.connect()

    def connect(self, **fields):
        granted = sign_in(self.brain, self.user_id, device_id=self.id, **fields)
        self.id, self.shared = granted["device_id"], granted["access_token"]

    def exchange(self, tool, token=None):
        return self.brain.client(token or self.shared).post("/v1/device/exchange", json={"tool": tool})

    def mint(self, tool):
        return self.exchange(tool).json()["token"]

    def revoke(self, tool):
        return self.brain.client(self.shared).delete(f"/v1/devices/{self.id}/tools/{tool}")

    def end(self, token):
        return self.brain.client().post("/oauth/revoke", data={"client_id": "atlaso", "token": token})

    def use(self, token, tool=""):
        return verdict(self.brain.client(token).get("/v1/memories", headers={"X-Atlaso-Tool": tool}))


@pytest.fixture
def device(brain, ada):
    return Device(brain, ada.user_id)


def test_only_a_known_bearer_token_is_accepted(brain, device):
    for header in ("", "Bearer", "Bearer nonsense", f"Basic {device.shared}", b"Bearer \xff"):
        assert verdict(brain.client().get("/v1/memories", headers={"Authorization": header})) == DEAD
    assert verdict(brain.client().get("/v1/memories", headers={"Authorization": f"bearer  {device.shared}"})) == OK


def test_a_tools_token_cannot_mint_list_or_revoke(brain, device):
    own = device.mint("cursor")
    client = brain.client(own)
    assert verdict(device.exchange("codex", own)) == FORBIDDEN
    assert verdict(client.get("/v1/devices")) == FORBIDDEN
    assert verdict(client.delete(f"/v1/devices/{device.id}")) == FORBIDDEN
    assert verdict(client.delete(f"/v1/devices/{device.id}/tools/codex")) == FORBIDDEN


def test_the_shared_token_acts_as_the_tool_it_names_but_a_tools_token_as_no_other(brain, ada, device):
    for token, text in ((device.shared, "shared"), (device.mint("cursor"), "own")):
        batch = {"items": [item(text)]}
        brain.client(token).post("/v1/memories/batch", json=batch, headers={"X-Atlaso-Tool": "Codex"})
    assert {record["text"]: record["tool"] for record in ada.everything()} == {"shared": "codex", "own": "cursor"}


def test_revoking_a_tool_that_never_minted_holds_on_that_device_alone(ada, device):
    assert device.revoke("CURSOR").json() == {"revoked": True}
    assert verdict(device.exchange("cursor")) == device.use(device.shared, "cursor") == REVOKED
    assert device.use(device.shared, "codex") == device.use(ada.token, "cursor") == OK


def test_connecting_again_keeps_tokens_and_revocations_until_restore_tool(device):
    first_id, first_shared, codex, cursor = device.id, device.shared, device.mint("codex"), device.mint("cursor")
    device.revoke("cursor")
    device.connect(tool="cursor")
    assert device.id == first_id
    assert [device.use(token) for token in (first_shared, cursor, codex)] == [DEAD, DEAD, OK]
    assert verdict(device.exchange("cursor")) == REVOKED

    device.end(device.shared)
    assert device.use(device.shared) == device.use(codex) == DEAD
    device.connect()
    assert (device.id, verdict(device.exchange("cursor"))) == (first_id, REVOKED)

    device.connect(restore_tool="cursor")
    assert (device.use(cursor), device.use(device.mint("cursor"))) == (DEAD, OK)


def test_another_user_can_neither_take_over_nor_revoke_a_device(brain, device):
    bo = brain.user("bo")
    device.revoke("cursor")
    assert sign_in(brain, bo.user_id, device_id=device.id, restore_tool="cursor")["device_id"] != device.id
    for path in (device.id, f"{device.id}/tools/codex", "%00/tools/codex"):
        assert verdict(bo.delete(f"/v1/devices/{path}")) == (404, "not_found")
    assert device.id not in str(bo.read("/v1/devices"))
    assert (device.use(device.shared, "codex"), device.use(device.shared, "cursor")) == (OK, REVOKED)


def test_a_mint_that_loses_the_race_with_a_sign_out_is_refused(brain, ada, device):
    assert ada.delete(f"/v1/devices/{device.id}").json() == {"signed_out": True}
    with pytest.raises(Refusal, match="unknown, replaced or revoked"):
        devices.mint(brain.database, ada.user_id, device.id, device.shared, "cursor")


def test_tool_names_are_checked_and_counted(brain, device):
    for name in ("", "a b", "x" * 41, "\0", 7, None):
        assert verdict(device.exchange(name)) == (400, "invalid_request")
    for number in range(devices.MAX_TOOLS):
        device.mint(f"tool-{number}")
    assert verdict(device.exchange("one-more")) == (400, "invalid_request")
    assert verdict(device.exchange("tool-0")) == OK


def test_no_secret_is_stored_in_the_clear(brain, device):
    secrets = [device.shared, device.mint("cursor"), ask_for_code(brain.client())["device_code"]]
    with brain.database.read() as conn:
        stored = str([conn.execute(select(metadata.tables[name])).all() for name in ("connections", "device_codes")])
    assert device.id in stored
    assert not any(secret[-20:] in stored for secret in secrets)


def test_use_and_capture_are_recorded_without_a_write_for_each_request(brain, ada, device):
    client = brain.client(device.mint("cursor"))
    client.post("/v1/memories/batch", json={"items": [item("We deploy on Tuesdays.")]})
    deadline = time.monotonic() + 20
    while True:
        listed = next(one for one in devices.listing(brain.database, ada.user_id) if one["id"] == device.id)
        if listed["tools"][0]["last_used_at"] and listed["tools"][0]["last_capture_at"]:
            break
        assert time.monotonic() < deadline, listed
        time.sleep(0.02)

    statements = []
    event.listen(brain.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    for _ in range(5):
        client.get("/v1/me")
    assert [statement for statement in statements if not statement.startswith("SELECT")] == []


def test_any_sequence_of_changes_leaves_exactly_the_expected_tokens_alive(device):
    dice, issued, alive, revoked = random.Random(5), [device.shared], {"": device.shared}, set()
    for _ in range(60):
        tool = dice.choice(["cursor", "codex"])
        match dice.choice(["mint", "mint", "revoke", "connect", "restore", "end"]):
            case "mint":
                reply = device.exchange(tool)
                assert verdict(reply) == (DEAD if "" not in alive else REVOKED if tool in revoked else OK)
                if reply.is_success:
                    alive[tool] = reply.json()["token"]
            case "revoke" if "" in alive:
                device.revoke(tool)
                revoked.add(tool)
                alive.pop(tool, None)
            case "connect" | "restore" as step:
                device.connect(restore_tool=tool if step == "restore" else "")
                revoked -= {tool} if step == "restore" else set()
                alive[""] = device.shared
            case "end":
                ended = dice.choice(issued[-3:])
                assert device.end(ended).status_code == 200
                alive = {} if ended == alive.get("") else {name: one for name, one in alive.items() if one != ended}
        issued += [token for token in alive.values() if token not in issued]
        for token in {*issued[-3:], *alive.values()}:
            assert device.use(token) == (OK if token in alive.values() else DEAD)
