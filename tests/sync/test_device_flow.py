"""The client's half of RFC 8628, on a clock that only sleeping moves."""

from urllib.parse import parse_qs

import httpx
import pytest
import respx

from atlaso.auth import device_flow, replies
from atlaso.errors import AuthError, Unavailable
from tests.sync.rig import MARKED

GRANTED = {"access_token": "a-token", "token_type": "Bearer", "user_id": "u1", "device_id": "d1"}


def reply(status, **body):
    return httpx.Response(status, headers=MARKED, json=body)


def refusal(error):
    return reply(400, error=error)


class Flow:
    def __init__(self, router, http):
        self.router, self.http, self.slept = router, http, []
        self.describe("https://brain.example.test")
        self.offer()

    def describe(self, issuer, **endpoints):
        paths = {"device_authorization_endpoint": "device", "token_endpoint": "token", "revocation_endpoint": "revoke"}
        metadata = {"issuer": issuer, **{name: f"{issuer}/oauth/{path}" for name, path in paths.items()}, **endpoints}
        self.router.get("/.well-known/oauth-authorization-server").mock(reply(200, **metadata))

    def offer(self, **fields):
        code = {"device_code": "secret", "user_code": "ABCD-EFGH", "verification_uri": "https://brain.example.test/d"}
        self.asked = self.router.post("/oauth/device").mock(reply(200, **code | {"expires_in": 600} | fields))

    def run(self, polls):
        self.polled = self.router.post("/oauth/token").mock(side_effect=polls)
        code = device_flow.ask(self.http, "laptop")
        return device_flow.wait(self.http, code, self.slept.append, lambda: sum(self.slept))

    @property
    def intervals(self):
        return [round(seconds / device_flow.CLOCK_MARGIN) for seconds in self.slept]


@pytest.fixture
def flow(dead_url):
    with respx.mock(base_url=dead_url, assert_all_called=False) as router, replies.http_client(dead_url) as http:
        yield Flow(router, http)


def test_it_waits_before_the_first_poll_and_longer_than_it_was_told(flow):
    flow.offer(interval=3)
    assert flow.run([reply(200, **GRANTED)]) == ("a-token", "u1", "d1")
    assert flow.intervals == [3] and flow.slept[0] > 3


def test_each_slow_down_adds_five_seconds_for_good(flow):
    pending, slow = "authorization_pending", "slow_down"
    flow.run([*map(refusal, (pending, slow, pending, slow, pending)), reply(200, **GRANTED)])
    assert flow.intervals == [5, 5, 10, 10, 15, 15]


def test_trouble_slows_the_polling_but_does_not_end_it(flow):
    busy = httpx.Response(429, headers=MARKED | {"Retry-After": "45"})
    flow.run([httpx.ConnectError, httpx.Response(502), busy, refusal("authorization_pending"), reply(200, **GRANTED)])
    assert flow.intervals == [5, 10, 20, 45, 5]


@pytest.mark.parametrize(
    ("error", "said"), [("access_denied", "denied"), ("expired_token", "expired"), ("invalid_grant", "invalid_grant")]
)
def test_a_refusal_ends_it_with_cause_and_remedy(flow, error, said):
    with pytest.raises(AuthError, match=f"{said}.*atlaso connect"):
        flow.run([refusal("authorization_pending"), refusal(error)])


def test_it_gives_up_by_itself_but_not_before_the_code_has_expired(flow):
    flow.offer(expires_in=60)
    with pytest.raises(AuthError, match="expired"):
        flow.run(lambda _: refusal("authorization_pending"))
    assert 60 < sum(flow.slept) < 90


def test_an_outage_that_outlasts_the_code_is_named_as_the_cause(flow):
    with pytest.raises(Unavailable, match="cannot reach"):
        flow.run(httpx.ConnectError)


def test_a_token_from_something_other_than_the_brain_is_not_taken(flow):
    forged = httpx.Response(200, json=GRANTED | {"access_token": "forged"})
    garbled = reply(200, **GRANTED | {"access_token": "two\nlines"})
    assert flow.run([forged, garbled, reply(200, **GRANTED)]).token == "a-token"


@pytest.mark.parametrize(
    "fields", [{"interval": "inf"}, {"interval": -1}, {"expires_in": "soon"}, {"verification_uri": "file:///tmp/page"}]
)
def test_an_unusable_code_is_refused(flow, fields):
    flow.offer(**fields)
    with pytest.raises(Unavailable, match="not what this version expects"):
        device_flow.ask(flow.http, "laptop")


def test_metadata_cannot_send_the_code_to_another_host(flow):
    flow.describe("https://brain.example.test", token_endpoint="https://elsewhere.example.test/token")
    with pytest.raises(Unavailable):
        device_flow.ask(flow.http, "laptop")
    assert not flow.asked.called


def test_a_refused_request_for_a_code_gives_the_brains_reason(flow):
    body = {"error": "insecure_transport", "error_description": "OAuth 2 must use https."}
    flow.asked.mock(httpx.Response(400, headers=MARKED | {"X-Atlaso-Error": body["error"]}, json=body))
    with pytest.raises(Unavailable, match="must use https"):
        device_flow.ask(flow.http, "laptop")


def test_only_a_restore_asks_to_lift_a_revocation(flow):
    device_flow.ask(flow.http, "laptop", "d1")
    device_flow.ask(flow.http, "laptop", "d1", "codex")
    plain, restoring = (parse_qs(call.request.content.decode()) for call in flow.asked.calls)
    assert plain == {"client_id": ["atlaso"], "label": ["laptop"], "device_id": ["d1"]}
    assert restoring["restore_tool"] == ["codex"]
