import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from sqlalchemy import select

from atlaso.brain.accounts import codes, limits, tables
from atlaso.brain.config import Config
from atlaso.brain.run.embedded import EmbeddedBrain
from atlaso.errors import NotFound
from tests.support.brain import LocalBrain
from tests.support.signin import GRANT, ask_for_code, poll, sign_in, verdict


def test_a_code_is_pending_then_approved_then_spent(brain, ada):
    client = brain.client()
    asked = ask_for_code(client, label="laptop")
    assert re.fullmatch(r"[A-Z]{4}-[A-Z]{4}", asked["user_code"])
    assert asked["verification_uri_complete"] == f"http://127.0.0.1/device?user_code={asked['user_code']}"
    assert verdict(poll(client, asked)) == (400, "authorization_pending")

    codes.decide(brain.database, f" {asked['user_code'].lower().replace('-', ' ')}\r\n", ada.user_id, approved=True)
    reply = poll(client, asked)
    granted = reply.json()
    assert reply.headers["Cache-Control"] == "no-store"
    me = brain.client(granted["access_token"]).get("/v1/me").json()
    assert me == {"user_id": ada.user_id, "device_id": granted["device_id"], "name": "ada"}
    assert granted["user_id"] == ada.user_id
    assert granted["user_name"] == ada.read("/v1/health")["user_name"] == "ada"
    assert verdict(poll(client, asked)) == (400, "invalid_grant")


def test_each_early_poll_adds_five_seconds(brain, later):
    client = brain.client()
    asked = ask_for_code(client)
    answers = []
    for wait in (0, 0, asked["interval"], asked["interval"] + 10):
        later(wait)
        answers.append(poll(client, asked).json()["error"])
    assert answers == ["authorization_pending", "slow_down", "slow_down", "authorization_pending"]


def test_a_denial_stands(brain, ada):
    asked = ask_for_code(brain.client())
    codes.decide(brain.database, asked["user_code"], ada.user_id, approved=False)
    with pytest.raises(NotFound):
        codes.decide(brain.database, asked["user_code"], ada.user_id, approved=True)
    assert verdict(poll(brain.client(), asked)) == (400, "access_denied")


def test_an_expired_code_is_neither_approved_nor_redeemed_and_is_swept(brain, ada, later):
    waiting, approved = ask_for_code(brain.client()), ask_for_code(brain.client())
    codes.decide(brain.database, approved["user_code"], ada.user_id, approved=True)
    later(waiting["expires_in"] + 1)
    with pytest.raises(NotFound):
        codes.decide(brain.database, waiting["user_code"], ada.user_id, approved=True)
    assert verdict(poll(brain.client(), approved)) == (400, "expired_token")

    later(2 * 86_400)
    fresh = ask_for_code(brain.client())
    with brain.database.read() as conn:
        assert conn.scalars(select(tables.device_codes.c.user_code)).all() == [fresh["user_code"]]


def test_of_racing_polls_on_two_brains_one_gets_a_token(brain, ada, database_url, monkeypatch):
    asked = ask_for_code(brain.client())
    codes.decide(brain.database, asked["user_code"], ada.user_id, approved=True)
    all_validated, redeem = threading.Barrier(6, timeout=30), codes.redeem
    monkeypatch.setattr(codes, "redeem", lambda *given: (all_validated.wait(), redeem(*given))[1])
    with closing(LocalBrain(database_url)) as other, ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda one: poll(one.client(), asked), [brain, other] * 3))
    assert sorted(reply.json().get("error", "") for reply in replies) == ["", *["invalid_grant"] * 5]
    assert len(ada.read("/v1/devices")["devices"]) == 2


def test_code_requests_are_limited_across_brains_until_the_window_ends(brain, database_url, later):
    with closing(LocalBrain(database_url)) as other:
        for _ in range(limits.CODE_REQUESTS.most):
            ask_for_code(other.client())
    refused = brain.client().post("/oauth/device", data={"client_id": "atlaso"})
    assert verdict(refused) == (429, "rate_limited")
    later(int(refused.headers["Retry-After"]))
    assert ask_for_code(brain.client())["user_code"]


def test_bad_requests_are_refused_by_name(brain):
    for path, body, expected in [
        ("/oauth/device", "", (400, "invalid_client")),
        ("/oauth/device", "client_id=other", (400, "invalid_client")),
        ("/oauth/device", "client_id=atlaso&tool=%3Cb%3E", (400, "invalid_request")),
        ("/oauth/device", "client_id=atlaso&label=a&label=b", (400, "invalid_request")),
        ("/oauth/device", "client_id=atlaso&label=" + "x" * 5000, (413, "too_large")),
        ("/oauth/token", "client_id=atlaso&grant_type=password", (400, "unsupported_grant_type")),
        ("/oauth/token", "client_id=atlaso&grant_type=%22%00%FF", (400, "unsupported_grant_type")),
        ("/oauth/token", f"client_id=atlaso&grant_type={GRANT}", (400, "invalid_request")),
        ("/oauth/token", f"client_id=atlaso&grant_type={GRANT}&device_code=%00%FF", (400, "invalid_grant")),
        ("/oauth/revoke", "client_id=atlaso", (400, "invalid_request")),
    ]:
        assert verdict(brain.client().post(path, content=body)) == expected, body


def test_a_label_is_one_short_visible_line(brain, ada):
    granted = sign_in(brain, ada.user_id, label="\x1b[2Jmy\0\n\u202elaptop " + "x" * 500, device_id="\0")
    label = next(one["label"] for one in ada.read("/v1/devices")["devices"] if one["id"] == granted["device_id"])
    assert label == ("[2Jmy laptop " + "x" * 500)[:100]


def test_metadata_names_the_public_address_else_the_one_asked(tmp_path):
    path, headers = "/.well-known/oauth-authorization-server", {"Host": "inner:8420"}
    with closing(LocalBrain(str(tmp_path / "b.db"))) as plain:
        assert plain.client().get(path, headers=headers).json()["token_endpoint"] == "http://inner:8420/oauth/token"
        refused = plain.client().post("/oauth/device", data={"client_id": "atlaso"}, headers=headers)
        assert verdict(refused) == (400, "insecure_transport")
    with closing(LocalBrain(str(tmp_path / "b.db"), Config(public_url="https://brain.test"))) as proxied:
        client = proxied.client()
        client.headers.update(headers)
        described = client.get(path).json()
        assert described["issuer"] == "https://brain.test"
        assert described["revocation_endpoint"] == "https://brain.test/oauth/revoke"
        assert ask_for_code(client)["verification_uri"] == "https://brain.test/device"


def test_the_embedded_brain_approves_its_own_process_and_never_its_port(tmp_path):
    with closing(EmbeddedBrain(str(tmp_path), "none", list)) as embedded:
        inside = httpx.Client(transport=embedded.transport, base_url="http://127.0.0.1")
        first, second = ask_for_code(inside), ask_for_code(inside)
        assert first["interval"] == 0
        with httpx.Client(base_url=embedded.viewer_link().partition("/open")[0], trust_env=False) as outside:
            assert verdict(outside.post("/oauth/device", data={"client_id": "atlaso"})) == (403, "forbidden")
            assert verdict(poll(outside, first)) == (403, "forbidden")
        assert poll(inside, first).json()["user_id"] == poll(inside, second).json()["user_id"]
